"""`recon check`: what the contracts would make of a sample. It pins nothing, writes nothing and calls no model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from recon_pipeline.config.settings import RUNS_FOLDER, Project, Settings
from recon_pipeline.config.strict_yaml import to_timedelta
from recon_pipeline.contracts.loading import load_contracts
from recon_pipeline.contracts.snapshot import COMPARE, Snapshot
from recon_pipeline.core.buckets import Unreachable
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.folders import Folders
from recon_pipeline.core.records import Json, OutcomeRow, Problem, Report, canonical, hash_fraction, is_blank
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.engine import Engine
from recon_pipeline.engine.mapping import Evidence, selects
from recon_pipeline.engine.model_client import REPLY_TOKENS, estimate_tokens
from recon_pipeline.engine.subjects import with_turns
from recon_pipeline.engine.tasks import Score, Task
from recon_pipeline.formats.receipt_files import is_receipt
from recon_pipeline.formats.traces.trace import Trace
from recon_pipeline.onboarding.conversation_preview import (
    GroupingPreview,
    preview_grouping,
    suggest_conversation,
    truth_of,
)
from recon_pipeline.onboarding.key_preview import KeyPreview, preview_keys, read_sources
from recon_pipeline.onboarding.samples import Sample

RUNS_TRIED = 100


@dataclass
class SlotPreview:
    slot: str
    path: str
    found: int
    example: Json


@dataclass
class CheckPreview:
    name: str
    needs: list[str]
    results: Counter[str]
    first_failure: str | None
    calls_each: float
    tokens_each: float


@dataclass
class ContractPreview:
    snapshot: Snapshot
    selected: int
    """Runs. Where there is a `grouping`, all other counts are of conversations."""
    subjects: int = 0
    tried: int = 0
    subjects_per_day: float = 0
    grouping: GroupingPreview | None = None
    slots: list[SlotPreview] = field(default_factory=list)
    checks: list[CheckPreview] = field(default_factory=list)
    keys: list[KeyPreview] = field(default_factory=list)

    @property
    def unit(self) -> str:
        return "conversation" if self.grouping else "run"


@dataclass
class DryRun:
    settings: Settings
    runs: int
    is_partial: bool
    contracts: list[ContractPreview]
    report: Report


def dry_run(project: Project) -> DryRun:
    settings = project.load_settings()
    contracts = load_contracts(project.root, settings.sources)
    report = Report(problems=list(contracts.refused.values()))
    with Folders() as folders:
        sample = _take_sample(project, folders, settings, report)
        rows = read_sources(project, folders, settings.sources, report)
    traces = sample.traces()
    with Engine({snapshot.hash: snapshot for snapshot in contracts.snapshots.values()}, None) as engine:
        previews = [
            _preview(snapshot, traces, sample, settings, rows, engine, report)
            for snapshot in contracts.snapshots.values()
        ]
    if not contracts.snapshots and not contracts.refused:
        report.warnings.append(Problem("contracts", "there is no NAME.yaml here, so no run would be judged"))
    return DryRun(settings, len(traces), sample.is_partial, previews, report)


def _take_sample(project: Project, folders: Folders, settings: Settings, report: Report) -> Sample:
    sample = Sample()
    try:
        files = folders.listing(project.inbox / RUNS_FOLDER).files
    except Unreachable as error:
        files = {}
        report.problems.append(Problem(f"inbox/{RUNS_FOLDER}", str(error)))
    for name, entry in reversed(files.items()):
        place = f"inbox/{RUNS_FOLDER}/{name}"
        try:
            if not is_receipt(path := folders.path(entry)) and (rejections := sample.add_export(path)):
                report.warnings.append(Problem(place, rejections))
        except (ReconError, OSError) as error:
            report.problems.append(Problem(place, str(error)))
        if sample.is_partial:
            break
    for name in settings.projects if settings.langsmith else ():
        assert settings.langsmith
        try:
            sample.add_project(name, to_timedelta(settings.langsmith.look_back))
        except ReconError as error:
            report.problems.append(Problem(f"project {name}", str(error)))
    return sample


def _preview(
    snapshot: Snapshot,
    traces: Sequence[Trace],
    sample: Sample,
    settings: Settings,
    rows: dict[str, list[OutcomeRow]],
    engine: Engine,
    report: Report,
) -> ContractPreview:
    terms = snapshot.terms
    selected = [trace for trace in traces if selects(terms.runs, trace.root)]
    preview = ContractPreview(snapshot, len(selected))
    for outcome in terms.outcomes:
        if written_by_model := [path for path in outcome.key if "outputs" in path.replace("(", ".").split(".")[:2]]:
            cause = (
                f"the key for {outcome.source} comes from the model's own output ({written_by_model[0]}). A run that "
                "gets it wrong finds no row, so the worst runs go unmatched. Put the key in the run's metadata."
            )
            report.warnings.append(Problem(terms.name, cause))
    if not selected:
        names = ", ".join(str(name) for name, _ in Counter(trace.root.get("name") for trace in traces).most_common(5))
        cause = (
            f"`runs` selects none of the sample, whose commonest names are: {names}"
            if traces
            else "no run to try it on"
        )
        report.warnings.append(Problem(terms.name, cause))
        return preview

    truths = [truth_of(outcome, settings.sources, rows) for outcome in terms.outcomes]
    if terms.conversation:
        groups, preview.grouping = preview_grouping(terms, selected, truths, report)
    else:
        groups = [[trace] for trace in selected]
        suggest_conversation(terms, selected, truths, report)
    groups.sort(key=lambda turns: hash_fraction(["try", turns[0].root["id"]]))
    subjects = {
        turns[0].root["id"]: Conversation(turns, terms.map) if terms.conversation else Evidence(turns[0], terms.map)
        for turns in groups
    }
    runs, tried = list(subjects.values()), list(subjects)[:RUNS_TRIED]
    preview.subjects, preview.tried = len(runs), len(tried)
    preview.subjects_per_day = len(runs) / _days_of(selected)

    def task(run_id: str, **more: Json) -> Task:
        spans = {root["id"]: sample.stored_form(root["id"]) for root in subjects[run_id].roots}
        alone = Task(run_id, spans[run_id], [snapshot.hash], **more)
        return with_turns(alone, spans) if terms.conversation else alone

    def summaries(names: list[str], tasks: list[Task]) -> list[CheckPreview]:
        results = zip(tasks, engine.run(tasks), strict=True)
        done = [(subjects[one.run_id], result.scores) for one, result in results if result]
        return [_summary(snapshot, name, [(run, scores[name]) for run, scores in done]) for name in names if done]

    preview.slots = _slots(snapshot, runs[:RUNS_TRIED])
    preview.checks = summaries(list(terms.checks), [task(run_id, only=list(terms.checks)) for run_id in tried])
    preview.keys = [
        preview_keys(one, settings.sources[one.source], runs, rows.get(one.source)) for one in terms.outcomes
    ]
    report.warnings += [Problem(keys.source, str(keys.early)) for keys in preview.keys if keys.early]
    values = [pair for keys in preview.keys for pair in keys.values.items()][:RUNS_TRIED]
    preview.checks += summaries([COMPARE], [task(run_id, reference=canonical(value)) for run_id, value in values])
    return preview


def _days_of(traces: Sequence[Trace]) -> float:
    starts = [datetime.fromisoformat(trace.root["start_time"]) for trace in traces]
    return max(1 / 24, (max(starts) - min(starts)) / timedelta(days=1))


def _slots(snapshot: Snapshot, runs: Sequence[Evidence]) -> list[SlotPreview]:
    found: dict[str, list[Json]] = {
        **{slot: [getattr(run, slot) for run in runs] for slot in ("question", "answer", "context", "tool_calls")},
        "inputs": [run.example_inputs for run in runs],
        **{slot: [run.label(slot) for run in runs] for slot in ("case", "release") if slot in snapshot.terms.map},
    }
    filled = {slot: [value for value in values if not is_blank(value)] for slot, values in found.items()}
    return [
        SlotPreview(
            slot, ", ".join(snapshot.terms.map.get(slot, ["(default)"])), len(values), values[0] if values else None
        )
        for slot, values in filled.items()
    ]


def _summary(snapshot: Snapshot, name: str, scored: Sequence[tuple[Evidence, Score]]) -> CheckPreview:
    evaluator = snapshot.terms.compare if name == COMPARE else snapshot.terms.checks[name]
    scores = [score for _, score in scored]
    # A check of each turn stops at its first request, which stands for those of the other turns.
    requests = [
        score.awaits
        for run, score in scored
        if score.awaits
        for _ in (run.each_turn() if evaluator.each_turn and isinstance(run, Conversation) else [run])
    ]
    results = Counter(map(_result, scores))
    share = evaluator.sample / len(scores)
    return CheckPreview(
        name,
        [need for need in evaluator.needs if need != "llm"],
        results,
        next((one.comment for passed in (False, None) for one in scores if one.passed is passed and one.comment), None),
        len(requests) * share,
        sum(estimate_tokens(request) + REPLY_TOKENS for request in requests) * share,
    )


def _result(score: Score) -> str:
    if score.passed is not None:
        return "pass" if score.passed else "fail"
    return "would ask the model" if score.awaits else f"unscored ({score.reason})"
