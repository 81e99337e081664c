"""Choosing a draft for a sample: the first reading of its outcomes that settles it soundly, and the checks that fit."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import takewhile

from recon_pipeline.core.records import JsonObject, State, hash_fraction
from recon_pipeline.core.times import utc_now
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.formats.tables.outcomes import named_columns
from recon_pipeline.formats.traces.trace import Trace
from recon_pipeline.ledger import Row
from recon_pipeline.onboarding.columns import Columns, spoken
from recon_pipeline.onboarding.contract_parts import case_path, checks_to_try, release_paths
from recon_pipeline.onboarding.conversations import Truth, notice
from recon_pipeline.onboarding.draft import Draft, Outcomes, as_name
from recon_pipeline.onboarding.joining import Join, find_join
from recon_pipeline.onboarding.meanings import Kind, is_of_tickets
from recon_pipeline.onboarding.readings import Reading, find_readings
from recon_pipeline.onboarding.rehearsal import Rehearsal, Rehearsed, rehearsal
from recon_pipeline.onboarding.samples import Sample
from recon_pipeline.onboarding.values import answer_among_turns
from recon_pipeline.reporting.judge_health import MAX_UNSCORED

RUNS_SETTLED, KEYS_WITH_ROWS = 2_000, 50
READINGS_TRIED, OFFERS = 6, 4
MAX_FALSE_ALARMS, MIN_RIGHT_RUNS = 0.1, 10


def choose_draft(sample: Sample, outcomes: Outcomes | None, fallback_name: str) -> Draft:
    """`fallback_name` is for runs that have none."""
    traces = sample.traces()
    join = find_join([trace.root for trace in traces], outcomes.columns if outcomes else Columns({}))
    named = Counter(root.get("name") for root in [root for root, _ in join.matches] or join.roots)
    names = [name for name, _ in named.most_common(None if join.matches else 1) if name]
    selected = [trace for trace in traces if not names or trace.root.get("name") in names]
    join = Join(join.key, [trace.root for trace in selected], join.columns)
    contract = {"runs": {"name": names} if names else {}}
    draft = Draft(_contract_name(names or [fallback_name]), len(traces), contract, None, outcomes, join)
    readings = (
        find_readings(join, outcomes.file_name or outcomes.source, outcomes.settings, utc_now())
        if outcomes and join.key
        else []
    )

    with rehearsal(sample.spans_of(_runs_to_settle(selected, join))) as stage:
        for reading in readings:
            if reading.doubt:
                draft.passed_over.append((reading, reading.doubt))
            elif stage.tries < READINGS_TRIED:
                _fill_contract(draft, selected, reading)
                if not (fault := _fault(result := _settle(stage, draft, reading), reading, join)):
                    draft.reading = reading
                    break
                draft.passed_over.append((reading, fault))
        if not draft.reading:
            _fill_contract(draft, selected, None)
            result = _settle(stage, draft, None)
        if _turn_off_unfit_checks(draft, result):
            result = _settle(stage, draft, draft.reading)
    draft.states, draft.offers = result.states, _offers(draft, readings)
    return draft


def _contract_name(run_names: Sequence[str]) -> str:
    """The words with which they all begin, else the commonest."""
    words = [as_name(name).split("_") for name in run_names]
    shared = takewhile(lambda alike: len(set(alike)) == 1, zip(*words, strict=False))
    return as_name("_".join(alike[0] for alike in shared) or run_names[0])


def _runs_to_settle(traces: Sequence[Trace], join: Join) -> list[str]:
    """Runs with one key or thread stay together, and some that have rows are among them however few do."""
    together, with_rows = defaultdict(list), {root["id"] for root, _ in join.matches}
    for root in (trace.root for trace in traces):
        key = join.key_of(root) if "id" not in join.key.values() else ()
        together[str(key if key and all(key) else root["thread_id"] or root["id"])].append(root["id"])
    groups = [together[name][:RUNS_SETTLED] for name in sorted(together, key=hash_fraction)]
    chosen: dict[str, None] = {}
    for group in [one for one in groups if with_rows.intersection(one)][:KEYS_WITH_ROWS] + groups:
        if len(chosen) < RUNS_SETTLED:
            chosen |= dict.fromkeys(group)
    return list(chosen)


def _fill_contract(draft: Draft, traces: Sequence[Trace], reading: Reading | None) -> None:
    join, answer = draft.join, reading.meaning.answer if reading else None
    matched = {root["id"] for root, _ in join.matches}
    truth = Truth(list(join.key.values()), bool(answer), lambda root: root["id"] in matched)
    draft.noticed = notice(traces, [truth] if join.key else [])
    contract: JsonObject = {"runs": draft.contract["runs"]}
    runs: list[Evidence] = [Evidence(one) for one in traces[:200]]
    firsts = join.roots
    if (turns := draft.noticed) and not turns.is_truth_per_turn:
        contract["conversation"] = {"by": turns.setting.by, "idle": turns.setting.idle}
        runs, firsts = (
            [Conversation(one) for one in turns.conversations[-50:]],
            [one[0].root for one in turns.conversations],
        )
        answer = answer_among_turns(reading.meaning, join) if reading else None
    paths = {"answer": answer, "case": case_path(firsts, join.key.values()), "release": release_paths(join.roots)}
    contract["map"] = {slot: path for slot, path in paths.items() if path}
    contract["checks"] = {name: {"use": use} for name, use in checks_to_try(runs, has_fields=bool(answer)).items()}
    draft.contract = contract


def _settle(stage: Rehearsal, draft: Draft, reading: Reading | None) -> Rehearsed:
    contract = draft.contract | {"outcomes": [draft.expectation("", reading)]}
    if not reading or not draft.outcomes:
        return stage.settle(contract, None)
    join, source = draft.join, reading.source
    return stage.settle(
        contract, (source, join.columns.table(named_columns(source)), draft.outcomes.file_name or "rows")
    )


def _fault(result: Rehearsed, reading: Reading, join: Join) -> str | None:
    if result.problems:
        return result.problems[0].cause
    right, wrong, waiting = (result.states[state] for state in (State.CONFIRMED, State.DISAGREED, State.PENDING))
    if not result.rows["matched"]:
        return "none of its rows reaches a run"
    if not right and not wrong and not (reading.source.so_far and waiting):
        return "it settles no run of the sample"
    if result.confirmed_in_window and is_of_tickets(join):
        return f"it confirms {result.confirmed_in_window:,} runs whose tickets could still change"
    if reading.meaning.kind == Kind.VALUE and not right and wrong >= MIN_RIGHT_RUNS:
        return f"it calls all {wrong:,} runs that it settles wrong"
    return None


def _turn_off_unfit_checks(draft: Draft, result: Rehearsed) -> bool:
    for name, check in list(draft.contract["checks"].items()):
        if reason := _why_unfit(result.checks.get(name)):
            draft.checks_off[name] = check["use"], reason
            del draft.contract["checks"][name]
    return bool(draft.checks_off)


def _why_unfit(counts: Row | None) -> str | None:
    if not counts:
        return "no run of the sample has an answer to check"
    if counts["unscored"] > MAX_UNSCORED * counts["runs"]:
        return f"it cannot score {counts['unscored']:,} of {counts['runs']:,} runs"
    failed, runs, which = counts["right_failed"], counts["right_runs"], "confirmed runs"
    if runs < MIN_RIGHT_RUNS:
        failed, runs, which = failed + counts["open_failed"], runs + counts["open_runs"], "runs not known to be wrong"
    return f"it fails {failed:,} of {runs:,} {which}" if failed > MAX_FALSE_ALARMS * runs else None


def _offers(draft: Draft, readings: Sequence[Reading]) -> dict[str, Reading]:
    if not draft.reading or not draft.outcomes:
        return {}
    used = draft.reading.meaning
    tried = {reading.meaning.column for reading, _ in draft.passed_over} | {used.column}
    offers: dict[str, Reading] = {}
    for reading in readings:
        meaning = reading.meaning
        # A second column on reopenings or merges tells the same again.
        is_same_news = meaning.kind == used.kind and meaning.kind in (Kind.REOPENING, Kind.MERGE)
        if not (reading.doubt or is_same_news or meaning.column in tried or (meaning.answer and used.may_turn)):
            offers.setdefault(as_name(f"{draft.outcomes.source} {spoken(meaning.column)}"), reading.bad_news_only())
    return dict(list(offers.items())[:OFFERS])
