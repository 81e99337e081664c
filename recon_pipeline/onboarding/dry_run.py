"""`recon check`: what the contracts would make of a sample. It pins nothing, writes nothing and calls no model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from recon_pipeline.config.settings import RUNS_FOLDER, Project, Settings
from recon_pipeline.config.strict_yaml import to_timedelta
from recon_pipeline.contracts.loading import load_contracts
from recon_pipeline.contracts.snapshot import COMPARE, Snapshot
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.files import inbox_files
from recon_pipeline.core.records import Json, OutcomeRow, Problem, Report, canonical, hash_fraction, is_blank
from recon_pipeline.engine.engine import Engine
from recon_pipeline.engine.mapping import Evidence, selects
from recon_pipeline.engine.model_client import REPLY_TOKENS, estimate_tokens
from recon_pipeline.engine.tasks import Score, Task
from recon_pipeline.formats.receipts import is_receipt
from recon_pipeline.formats.traces.trace import Trace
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
    calls_per_run: float
    tokens_per_run: float


@dataclass
class ContractPreview:
    snapshot: Snapshot
    selected: int
    tried: int
    runs_per_day: float
    slots: list[SlotPreview] = field(default_factory=list)
    checks: list[CheckPreview] = field(default_factory=list)
    keys: list[KeyPreview] = field(default_factory=list)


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
    sample = _take_sample(project, settings, report)
    rows = read_sources(project.inbox, settings.sources, report)
    traces = sorted(sample.traces(), key=lambda trace: hash_fraction(["try", trace.root["id"]]))
    with Engine({snapshot.hash: snapshot for snapshot in contracts.snapshots.values()}, None) as engine:
        previews = [
            _preview(snapshot, traces, sample, settings, rows, engine, report)
            for snapshot in contracts.snapshots.values()
        ]
    if not contracts.snapshots and not contracts.refused:
        report.warnings.append(Problem("contracts", "there is no NAME.yaml here, so no run would be judged"))
    return DryRun(settings, len(traces), sample.is_partial, previews, report)


def _take_sample(project: Project, settings: Settings, report: Report) -> Sample:
    sample = Sample()
    for name, path in reversed(inbox_files(project.inbox / RUNS_FOLDER).items()):
        place = f"inbox/{RUNS_FOLDER}/{name}"
        try:
            if not is_receipt(path) and (rejections := sample.add_export(path)):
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
    tried = selected[:RUNS_TRIED]
    preview = ContractPreview(snapshot, len(selected), len(tried), _runs_per_day(selected))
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

    def task(run_id: str, **more: Json) -> Task:
        return Task(run_id, sample.stored_form(run_id), [snapshot.hash], **more)

    runs = [Evidence(trace, terms.map) for trace in selected]
    preview.slots = _slots(snapshot, runs[:RUNS_TRIED])
    judged = [result for result in engine.run([task(t.root["id"], only=list(terms.checks)) for t in tried]) if result]
    preview.checks = [_summary(snapshot, name, [result.scores[name] for result in judged]) for name in terms.checks]
    preview.keys = [
        preview_keys(one, settings.sources[one.source], runs, rows.get(one.source)) for one in terms.outcomes
    ]
    values = [pair for keys in preview.keys for pair in keys.values.items()][:RUNS_TRIED]
    if compared := engine.run([task(run_id, reference=canonical(value)) for run_id, value in values]):
        preview.checks.append(_summary(snapshot, COMPARE, [result.scores[COMPARE] for result in compared if result]))
    return preview


def _runs_per_day(traces: Sequence[Trace]) -> float:
    starts = [datetime.fromisoformat(trace.root["start_time"]) for trace in traces]
    return len(starts) / max(1 / 24, (max(starts) - min(starts)) / timedelta(days=1)) if starts else 0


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


def _summary(snapshot: Snapshot, name: str, scores: Sequence[Score]) -> CheckPreview:
    evaluator = snapshot.terms.compare if name == COMPARE else snapshot.terms.checks[name]
    requests = [score.awaits for score in scores if score.awaits]
    results = Counter(map(_result, scores))
    share = evaluator.sample / len(scores)
    return CheckPreview(
        name,
        [need for need in evaluator.needs if need != "llm"],
        results,
        next((score.comment for score in scores if not score.passed and score.comment), None),
        len(requests) * share,
        sum(estimate_tokens(request) + REPLY_TOKENS for request in requests) * share,
    )


def _result(score: Score) -> str:
    if score.passed is not None:
        return "pass" if score.passed else "fail"
    return "would ask the model" if score.awaits else f"unscored ({score.reason})"
