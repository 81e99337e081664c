"""Applying one snapshot's checks and `compare` to what both sides answered."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from recon_pipeline.config.settings import JudgeSettings
from recon_pipeline.contracts.snapshot import COMPARE, COMPLETED, Evaluator, Snapshot, Terms
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.portions import portions
from recon_pipeline.core.records import JsonObject, Reason, Report, canonical
from recon_pipeline.core.times import utc_now
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.engine import Engine
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.engine.model_client import Call, ModelClient
from recon_pipeline.engine.tasks import Reply, Score, Task
from recon_pipeline.formats.receipts import Attempt, Example, Grade, Mark, Result, runs_of
from recon_pipeline.formats.traces.spans import pulled_spans
from recon_pipeline.formats.traces.trace import Trace
from recon_pipeline.gate.free_text import Reference, missing_from

FROM_CHILDREN = frozenset({"context", "documents", "tool_calls"})
OF_CONVERSATIONS = "it judges a whole conversation, and a case is one turn"
Marks = dict[str, Mark]


@dataclass(frozen=True)
class Answered:
    example: Example
    reference: Reference
    root: JsonObject
    candidate: Attempt
    baseline: Attempt | None


class MemoryCallLog:
    """There may be no ledger, so the daily cap applies to each gate run by itself."""

    def __init__(self) -> None:
        self._calls: dict[str, Call] = {}

    def now(self) -> datetime:
        return utc_now()

    def replies(self, request_hashes: Collection[str]) -> dict[str, Reply]:
        return {key: self._calls[key].reply() for key in request_hashes if key in self._calls}

    def spent_today(self) -> tuple[int, int]:
        return len(self._calls), sum(call.input_tokens + call.output_tokens for call in self._calls.values())

    def keep(self, call: Call) -> None:
        self._calls[call.request_hash] = call

    def flush(self) -> None:
        """Nothing outlives the run."""


def needs_children(terms: Terms) -> bool:
    return any({"run", *FROM_CHILDREN}.intersection((*one.needs, *one.optional)) for one in terms.evaluators)


def grade(
    cases: Sequence[Answered], snapshot: Snapshot, limits: JudgeSettings
) -> tuple[list[tuple[Grade, Grade | None]], Report]:
    """The candidate's grade and the baseline's, for each case."""
    # A case's tasks stand together, so that a cap on model calls falls on both sides alike.
    tasks = ((case, [_tasks(case, attempt, snapshot) for attempt in _sides(case)]) for case in cases)
    cut = portions(tasks, lambda one: sum(len(span) for side in one[1] for span in side[0].spans))
    with Engine({snapshot.hash: snapshot}, ModelClient(limits, MemoryCallLog())) as engine:
        return [one for some in cut for one in _grades(some, engine, snapshot)], engine.report()


def _grades(
    cases: list[tuple[Answered, list[list[Task]]]], engine: Engine, snapshot: Snapshot
) -> list[tuple[Grade, Grade | None]]:
    results = iter(engine.run([task for _, sides in cases for side in sides for task in side]))

    def marks_of(side: list[Task]) -> Marks:
        found = [next(results) for _ in side]
        return {name: _mark(score) for one in found if one for name, score in one.scores.items()}

    grades = []
    for case, sides in cases:
        marks = list(map(marks_of, sides))
        _skip_checks_without_input(marks, _sides(case), snapshot.terms)
        for side, attempt in zip(marks, _sides(case), strict=True):
            _require_free_text(side, case, attempt, snapshot.terms)
        candidate, *baseline = (Grade(_result(side, case.reference), side) for side in marks)
        grades.append((candidate, baseline[0] if baseline else None))
    return grades


def _sides(case: Answered) -> list[Attempt]:
    return [case.candidate, case.baseline] if case.baseline else [case.candidate]


def _tasks(case: Answered, attempt: Attempt, snapshot: Snapshot) -> list[Task]:
    """Both sides run under the case's id, so that a sampled check picks the same cases on both."""
    case_id, reference = case.example.case_id, case.reference.compared
    try:
        runs = runs_of(case_id, utc_now(), case.root, attempt)
        spans = [canonical(span.payload).decode() for run in runs for span in pulled_spans(run)]
    except ValueError as error:
        raise ReconError(f"{case.example.id}: {error}") from None
    tasks = [checking_task(case_id, spans, snapshot)]
    if reference and not attempt.error:
        tasks.append(Task(case_id, spans, [snapshot.hash], bound=True, reference=canonical(reference)))
    return tasks


def checking_task(run_id: str, spans: list[str], snapshot: Snapshot) -> Task:
    """A case is one turn. Its history is not the target's work, and the conversation need not end with it."""
    left_out = Score("not_sampled", code=Reason.NOT_SAMPLED, reason=OF_CONVERSATIONS)
    return Task(run_id, spans, [snapshot.hash], bound=True, settled=dict.fromkeys(_of_whole(snapshot.terms), left_out))


def _of_whole(terms: Terms) -> list[str]:
    """The checks that judge a conversation's transcript, and not an answer."""
    return [
        name
        for name, one in terms.checks.items()
        if terms.conversation
        and not one.each_turn
        and "messages" in (*one.needs, *one.optional)
        and {"answer", "outputs"}.isdisjoint(one.needs)
    ]


def _mark(score: Score) -> Mark:
    status = "unscored" if score.status == "deferred" else score.status
    return Mark(status, score.score, score.passed, score.code, score.reason, score.comment, score.differs or [])


def _skip_checks_without_input(sides: list[Marks], attempts: list[Attempt], terms: Terms) -> None:
    """A check that neither side gives its input cannot tell them apart. If one side does, the other must."""
    answered = [(marks, attempt) for marks, attempt in zip(sides, attempts, strict=True) if marks[COMPLETED].passed]
    of_whole = _of_whole(terms)
    for name, evaluator in terms.checks.items():
        if name in of_whole or all(_lacks_input(marks[name], evaluator, attempt) for marks, attempt in answered):
            for marks, _ in answered:
                marks[name] = replace(marks[name], status="skipped")


def _lacks_input(mark: Mark, evaluator: Evaluator, attempt: Attempt) -> bool:
    reads_children = not FROM_CHILDREN.isdisjoint(evaluator.optional)
    return mark.code == Reason.NO_INPUT or (mark.code == Reason.CANNOT_TELL and reads_children and not attempt.children)


def _require_free_text(marks: Marks, case: Answered, attempt: Attempt, terms: Terms) -> None:
    if not case.reference.left_out or not case.example.reference or COMPARE not in marks or not marks[COMPARE].passed:
        return
    run_id = case.example.case_id
    spans = (span.payload for run in runs_of(run_id, utc_now(), case.root, attempt) for span in pulled_spans(run))
    trace = Trace.assemble(spans, run_id)
    evidence = Conversation([trace], terms.map) if terms.conversation else Evidence(trace, terms.map)
    answer = evidence.answer_to_compare(case.example.reference)
    if missing := missing_from(answer, case.reference.left_out):
        marks[COMPARE] = Mark("scored", 0, False, comment="A field of free text is missing or empty.", differs=missing)


def _result(marks: Marks, reference: Reference) -> Result:
    has_failed = any(mark.passed is False for mark in marks.values())
    if not reference.compared:
        return "failed" if has_failed else "pending"
    if has_failed:
        return "wrong"
    is_unscored = COMPARE not in marks or any(mark.status == "unscored" for mark in marks.values())
    return "unscored" if is_unscored else "right"
