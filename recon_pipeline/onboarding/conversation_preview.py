"""What `recon check` says about how a contract groups its runs, or might."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low

from recon_pipeline.config.sources import Source
from recon_pipeline.contracts.snapshot import Expectation, Terms
from recon_pipeline.core.keys import key_digests
from recon_pipeline.core.records import OutcomeRow, Problem, Report
from recon_pipeline.engine.mapping import find_key
from recon_pipeline.formats.traces.trace import Trace
from recon_pipeline.onboarding.conversations import Truth, Turns, group, is_lumped, notice, with_several_keys


@dataclass
class GroupingPreview:
    by: list[str]
    idle: str
    median_turns: int
    most_turns: int
    without_value: int
    """Turns that stand alone for that reason."""


def truth_of(outcome: Expectation, sources: Mapping[str, Source], rows: Mapping[str, list[OutcomeRow]]) -> Truth:
    keys = {key_digests(row.key)[1] for row in rows.get(outcome.source, ())} - {None}
    is_value = sources[outcome.source].kind == "value"
    return Truth(outcome.key, is_value, lambda root: key_digests(find_key(outcome.key, root))[1] in keys)


def suggest_conversation(terms: Terms, traces: Sequence[Trace], truths: Sequence[Truth], report: Report) -> None:
    if not (noticed := notice(traces, truths)):
        return
    if noticed.is_truth_per_turn:
        report.notes.append(f"{terms.name}: {noticed}. Its truth is about single turns, so it needs no `conversation`.")
        return
    harm = ", and an outcome cannot tell them apart" if any("id" not in truth.key for truth in truths) else ""
    cause = f"{noticed}. Each is judged alone{harm}. To take each conversation as a whole, add `{noticed.line}`"
    report.warnings.append(Problem(terms.name, cause))


def preview_grouping(
    terms: Terms, traces: Sequence[Trace], truths: Sequence[Truth], report: Report
) -> tuple[list[Turns], GroupingPreview]:
    assert terms.conversation
    by, conversations = terms.conversation.by, group(traces, terms.conversation)
    sizes, without_value = list(map(len, conversations)), sum(not find_key(by, trace.root) for trace in traces)
    named, causes = f"`conversation.by` ({', '.join(by)})", []
    if without_value == len(traces):
        causes.append(f"{named} finds nothing in any run, so each turn stands alone")
    elif is_lumped(conversations, by):
        causes.append(f"{named} lumps runs together: far more share a value than one conversation has turns")
    elif max(sizes) == 1:
        causes.append(f"no two runs within {terms.conversation.idle} share a value at {named}")
    else:
        for outcome in terms.outcomes:
            if "id" not in outcome.key and (mixed := with_several_keys(conversations, outcome.key)):
                cause = f"{mixed:,} conversations have several keys for {outcome.source}, and only the first is matched"
                causes.append(cause)
    if causes and (better := notice(traces, truths)) and not better.is_truth_per_turn and better.setting.by != by:
        causes[-1] += f". Try `{better.line}`"
    report.warnings += [Problem(terms.name, cause) for cause in causes]
    return conversations, GroupingPreview(by, terms.conversation.idle, median_low(sizes), max(sizes), without_value)
