"""Applying a snapshot to one trace."""

from collections.abc import Callable, Mapping

from recon_pipeline.contracts.snapshot import COMPARE, Evaluator, Snapshot
from recon_pipeline.records import JsonObject, canonical, hash_fraction, hash_json, key_digests, parse_json
from recon_pipeline.scoring.evaluation import evaluate, gather
from recon_pipeline.scoring.mapping import Evidence, find_key, selects
from recon_pipeline.scoring.tasks import Assessment, Score, Task
from recon_pipeline.scoring.trace import Trace

UNFINISHED = "the run has not finished"


def _evaluators_of(snapshot: Snapshot, task: Task) -> Mapping[str, Evaluator]:
    if task.reference is not None:
        return {COMPARE: snapshot.terms.compare}
    checks = snapshot.terms.checks
    return checks if task.only is None else {name: checks[name] for name in task.only}


def assess(task: Task, snapshots: Mapping[str, Snapshot], watch: Callable[[str, Evaluator], None]) -> Assessment | None:
    """None if no candidate selects the run. `watch` hears of each evaluator just before it runs."""
    trace = Trace.assemble(map(parse_json, task.spans), task.run_id)
    candidates = (snapshots[contract_hash] for contract_hash in task.candidates)
    snapshot = next((one for one in candidates if task.bound or selects(one.terms.runs, trace.root)), None)
    if snapshot is None:
        return None
    evidence = Evidence(trace, snapshot.terms.map)
    if task.answer is not None:
        evidence.answer = parse_json(task.answer)
    reference = None if task.reference is None else parse_json(task.reference)

    scores = {}
    for name, evaluator in _evaluators_of(snapshot, task).items():
        if task.settled and name in task.settled:
            scores[name] = task.settled[name]
        elif evaluator.sample < 1 and task.only is None and hash_fraction(task.run_id) >= evaluator.sample:
            scores[name] = Score("not_sampled", reason="not sampled")
        elif not trace.root["finished"]:
            scores[name] = Score("unscored", reason=UNFINISHED)
        else:
            arguments = gather(evaluator, evidence, reference)
            watch(name, evaluator)
            scores[name] = evaluate(evaluator, arguments, task.replies.get(name, ()) if task.replies else ())
    if reference is not None:
        return Assessment(snapshot.hash, scores, trace.root["finished"], canonical(_remarks(task.run_id, scores)))
    return _summarise(snapshot, evidence, scores)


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


def _summarise(snapshot: Snapshot, evidence: Evidence, scores: dict[str, Score]) -> Assessment:
    root = evidence.trace.root
    keys = {outcome.source: find_key(outcome.key, root) for outcome in snapshot.terms.outcomes}
    details = _remarks(root["id"], scores) | {"case": evidence.label("case"), "keys": keys}
    return Assessment(
        contract_hash=snapshot.hash,
        scores=scores,
        finished=root["finished"],
        inputs_hash=hash_json(evidence.example_inputs),
        outputs_hash=hash_json(evidence.answer),
        release=evidence.label("release"),
        keys=[key_digests(key) for key in keys.values()],
        details=canonical(details),
    )
