"""Applying a snapshot to one trace."""

from collections.abc import Callable, Mapping

from recon_pipeline.contracts.snapshot import COMPARE, Evaluator, Snapshot
from recon_pipeline.core.keys import is_blank_key, key_digests, key_text, loose_digest
from recon_pipeline.core.records import JsonObject, Reason, canonical, digest, hash_fraction, hash_json, parse_json
from recon_pipeline.engine.evaluation import evaluate, gather
from recon_pipeline.engine.mapping import ANSWER_CHANGED, Evidence, find_key, selects, trace_of
from recon_pipeline.engine.tasks import Assessment, Score, Task, unscored


def _evaluators_of(snapshot: Snapshot, task: Task) -> Mapping[str, Evaluator]:
    if task.reference is not None:
        return {COMPARE: snapshot.terms.compare}
    checks = snapshot.terms.checks
    return checks if task.only is None else {name: checks[name] for name in task.only}


def assess(task: Task, snapshots: Mapping[str, Snapshot], watch: Callable[[str, float], None]) -> Assessment | None:
    """None if no candidate selects the run. `watch` hears of each evaluator that starts, and its time limit."""
    trace = trace_of(task)
    candidates = (snapshots[contract_hash] for contract_hash in task.candidates)
    snapshot = next((one for one in candidates if task.bound or selects(one.terms.runs, trace.root)), None)
    if snapshot is None:
        return None
    evidence = Evidence.of(task, trace, snapshot.terms)
    reference = None if task.reference is None else parse_json(task.reference)

    scores, no_answer = {}, evidence.why_no_answer
    for name, evaluator in _evaluators_of(snapshot, task).items():
        if task.settled and name in task.settled:
            scores[name] = task.settled[name]
        elif evaluator.sample < 1 and task.only is None and hash_fraction(task.run_id) >= evaluator.sample:
            scores[name] = Score("not_sampled", code=Reason.NOT_SAMPLED, reason="not sampled")
        elif not trace.root["finished"]:
            scores[name] = unscored(Reason.UNFINISHED, "the run has not finished")
        elif evidence.answer_changed:
            scores[name] = unscored(Reason.ANSWER_CHANGED, ANSWER_CHANGED)
        elif no_answer and "answer" in evaluator.needs + evaluator.optional:
            scores[name] = unscored(*no_answer)
        else:
            replies = task.replies.get(name, ()) if task.replies else ()
            scores[name] = evaluate(name, evaluator, gather(evaluator, evidence, reference), replies, watch)
    if reference is not None:
        return Assessment(snapshot.hash, scores, trace.root["finished"], canonical(_remarks(task.run_id, scores)))
    return _summarise(task, snapshot, evidence, scores)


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
    root, terms, case = evidence.trace.root, snapshot.terms, evidence.label("case")
    keys = {outcome.source: find_key(outcome.key, root) for outcome in terms.outcomes}
    needs = terms.compare.needs + terms.compare.optional if terms.outcomes else []
    unread = task.judged if evidence.answer_changed else None
    mapped = None if unread else evidence.to_store(needs)
    thread = key_text(root["thread_id"])
    return Assessment(
        contract_hash=snapshot.hash,
        scores=scores,
        finished=root["finished"] and not evidence.is_paused,
        details=canonical(_remarks(root["id"], scores) | {"case": case, "keys": keys, "mapped": mapped}),
        inputs_hash=hash_json(evidence.example_inputs),
        outputs_hash=unread.outputs_hash if unread else hash_json(evidence.answer),
        release=evidence.label("release"),
        self_contained=not unread and not evidence.needs_trace(needs),
        group_key=case and digest(case),
        thread=digest(thread) if thread and not is_blank_key([thread]) else None,
        keys=[(*key_digests(key), loose_digest(key)) for key in keys.values()],
    )
