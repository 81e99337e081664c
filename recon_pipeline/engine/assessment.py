"""Applying a snapshot to one run or conversation."""

from collections.abc import Callable, Mapping

from recon_pipeline.contracts.snapshot import COMPARE, COMPLETED, Evaluator, Snapshot
from recon_pipeline.core.keys import key_digests, loose_digest, thread_text
from recon_pipeline.core.records import JsonObject, Reason, canonical, digest, hash_fraction, hash_json, parse_json
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.evaluation import calls_a_model, evaluate_on, evaluate_turns
from recon_pipeline.engine.mapping import ANSWER_CHANGED, Evidence, selects
from recon_pipeline.engine.pleasantries import is_courtesy
from recon_pipeline.engine.subjects import evidence_of, traces_of
from recon_pipeline.engine.tasks import Assessment, Digests, Score, Task, unscored
from recon_pipeline.engine.turns import UNFINISHED, Turn


def _evaluators_of(snapshot: Snapshot, task: Task) -> Mapping[str, Evaluator]:
    if task.reference is not None:
        return {COMPARE: snapshot.terms.compare}
    checks = snapshot.terms.checks
    return checks if task.only is None else {name: checks[name] for name in task.only}


def assess(task: Task, snapshots: Mapping[str, Snapshot], watch: Callable[[str, float], None]) -> Assessment | None:
    """None if no candidate selects the run. `watch` hears of each evaluator that starts, and its time limit."""
    traces = traces_of(task)
    candidates = (snapshots[contract_hash] for contract_hash in task.candidates)
    snapshot = next((one for one in candidates if task.bound or selects(one.terms.runs, traces[0].root)), None)
    if snapshot is None:
        return None
    evidence = evidence_of(task, snapshot.terms, traces)
    reference = None if task.reference is None else parse_json(task.reference)

    scores = {}
    for name, evaluator in _evaluators_of(snapshot, task).items():
        if task.settled and name in task.settled:
            scores[name] = task.settled[name]
        elif evaluator.sample < 1 and task.only is None and hash_fraction(task.run_id) >= evaluator.sample:
            scores[name] = Score("not_sampled", code=Reason.NOT_SAMPLED, reason="not sampled")
        elif not evidence.can_be_checked:
            scores[name] = unscored(*UNFINISHED)
        elif evidence.answer_changed:
            scores[name] = unscored(Reason.ANSWER_CHANGED, ANSWER_CHANGED)
        elif task.is_ongoing and calls_a_model(evaluator):
            scores[name] = Score("deferred", code=Reason.WAITS_FOR_IDLE, reason="the conversation may go on")
        else:
            replies = task.replies.get(name, ()) if task.replies else ()
            if evaluator.each_turn and isinstance(evidence, Conversation):
                scores[name] = evaluate_turns(name, evaluator, evidence, replies, watch)
            else:
                scores[name] = evaluate_on(name, evaluator, evidence, reference, replies, watch)
    if reference is not None:
        return Assessment(snapshot.hash, scores, evidence.can_be_checked, canonical(_remarks(task.run_id, scores)))
    assessment = _summarise(task, snapshot, evidence, scores)
    if isinstance(evidence, Conversation):
        _add_turns(assessment, snapshot, evidence)
    return assessment


def _remarks(run_id: str, scores: dict[str, Score]) -> JsonObject:
    remarks: JsonObject = {"run_id": run_id, "comments": {}}
    for name, score in scores.items():
        if score.comment:
            remarks["comments"][name] = score.comment
        if score.calls:
            remarks.setdefault("calls", {})[name] = score.calls
        if score.differs:
            remarks.setdefault("differs", []).extend(score.differs)
    return remarks


def _summarise(task: Task, snapshot: Snapshot, evidence: Evidence, scores: dict[str, Score]) -> Assessment:
    root, terms, case = evidence.roots[0], snapshot.terms, evidence.label("case")
    keys = {outcome.source: evidence.key(outcome.key) for outcome in terms.outcomes}
    needs = terms.compare.needs + terms.compare.optional if terms.outcomes else []
    unread = task.judged if evidence.answer_changed else None
    mapped = None if unread else evidence.to_store(needs)
    thread = thread_text(root["thread_id"])
    return Assessment(
        contract_hash=snapshot.hash,
        scores=scores,
        finished=evidence.is_finished,
        details=canonical(_remarks(root["id"], scores) | {"case": case, "keys": keys, "mapped": mapped}),
        inputs_hash=hash_json({} if _is_pleasantry(evidence, snapshot) else evidence.example_inputs),
        outputs_hash=unread.outputs_hash if unread else hash_json(evidence.answer),
        release=evidence.label("release"),
        self_contained=not unread and not evidence.needs_trace(needs),
        group_key=case and digest(case),
        thread=thread and digest(thread),
        keys=[_digests(key) for key in keys.values()],
        completed=scores[COMPLETED].passed if COMPLETED in scores else None,
    )


def _is_pleasantry(evidence: Evidence, snapshot: Snapshot) -> bool:
    """Then there is nothing to put to the application again, so it makes no example."""
    is_polite = isinstance(evidence.answer, str) and is_courtesy(evidence.answer)
    return is_polite and Turn(evidence.trace, snapshot.terms.map).is_closing


def _digests(key: list[str] | None) -> Digests:
    return *key_digests(key), loose_digest(key)


def _add_turns(assessment: Assessment, snapshot: Snapshot, conversation: Conversation) -> None:
    if assessment.completed is False:
        assessment.completed = conversation.has_answer
    assessment.closing_turns = [turn.is_closing for turn in conversation.parts]
    assessment.later_keys = [
        (position, _digests(key))
        for position, outcome in enumerate(snapshot.terms.outcomes)
        for key in conversation.keys(outcome.key)[1:]
    ]
