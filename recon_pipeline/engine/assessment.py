"""Applying a snapshot to one run or conversation."""

from collections.abc import Iterable, Mapping

from recon_pipeline.contracts.snapshot import COMPARE, COMPLETED, Snapshot, Terms
from recon_pipeline.core.keys import key_digests, loose_digest, thread_text
from recon_pipeline.core.records import JsonObject, Reason, canonical, digest, hash_fraction, hash_json, parse_json
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.evaluation import Caller, Watch, calls_a_model
from recon_pipeline.engine.mapping import ANSWER_CHANGED, Evidence, selects
from recon_pipeline.engine.pleasantries import is_courtesy
from recon_pipeline.engine.subjects import evidence_of, traces_of
from recon_pipeline.engine.tasks import Assessment, Digests, Score, Task, unscored
from recon_pipeline.engine.turns import UNFINISHED, Turn


class Plan:
    """A snapshot, made ready for any number of runs."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.hash, self.terms = snapshot.hash, (terms := snapshot.terms)
        self.checks = {name: Caller(name, evaluator) for name, evaluator in terms.checks.items()}
        self.compare = Caller(COMPARE, terms.compare)
        self.needs_to_compare = frozenset(terms.compare.needs + terms.compare.optional if terms.outcomes else ())


def assess(task: Task, plans: Mapping[str, Plan], watch: Watch) -> Assessment | None:
    """None if no candidate selects the run."""
    traces = traces_of(task)
    for contract_hash in task.candidates:
        if task.bound or selects(plans[contract_hash].terms.runs, traces[0].root):
            break
    else:
        return None
    plan = plans[contract_hash]
    evidence = evidence_of(task, plan.terms, traces)
    if task.reference is not None:
        scores = _scores(task, [plan.compare], evidence, parse_json(task.reference), watch)
        return Assessment(plan.hash, scores, evidence.can_be_checked, canonical(_remarks(task.run_id, scores)))
    callers = plan.checks.values() if task.only is None else [plan.checks[name] for name in task.only]
    assessment = _summarise(task, plan, evidence, _scores(task, callers, evidence, None, watch))
    if isinstance(evidence, Conversation):
        _add_turns(assessment, plan.terms, evidence)
    return assessment


def _scores(
    task: Task, callers: Iterable[Caller], evidence: Evidence, reference: JsonObject | None, watch: Watch
) -> dict[str, Score]:
    scores, can_be_checked = {}, evidence.can_be_checked
    for caller in callers:
        name, evaluator = caller.name, caller.evaluator
        if task.settled and name in task.settled:
            scores[name] = task.settled[name]
        elif evaluator.sample < 1 and task.only is None and hash_fraction(task.run_id) >= evaluator.sample:
            scores[name] = Score("not_sampled", code=Reason.NOT_SAMPLED, reason="not sampled")
        elif not can_be_checked:
            scores[name] = unscored(*UNFINISHED)
        elif evidence.answer_changed:
            scores[name] = unscored(Reason.ANSWER_CHANGED, ANSWER_CHANGED)
        elif task.is_ongoing and calls_a_model(evaluator):
            scores[name] = Score("deferred", code=Reason.WAITS_FOR_IDLE, reason="the conversation may go on")
        else:
            replies = task.replies.get(name, ()) if task.replies else ()
            if evaluator.each_turn and isinstance(evidence, Conversation):
                scores[name] = caller.on_turns(evidence, replies, watch)
            else:
                scores[name] = caller.on(evidence, reference, replies, watch)
    return scores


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


def _summarise(task: Task, plan: Plan, evidence: Evidence, scores: dict[str, Score]) -> Assessment:
    root, case = evidence.traces[0].root, evidence.label("case")
    keys, digests = {}, []
    for outcome in plan.terms.outcomes:
        keys[outcome.source] = key = evidence.key(outcome.key)
        digests.append(_digests(key))
    unread = task.judged if evidence.answer_changed else None
    details = _remarks(root["id"], scores)
    details.update(case=case, keys=keys, mapped=None if unread else evidence.to_store(plan.needs_to_compare))
    thread = None if root["thread_id"] is None else thread_text(root["thread_id"])
    return Assessment(
        contract_hash=plan.hash,
        scores=scores,
        finished=evidence.is_finished,
        details=canonical(details),
        inputs_hash=hash_json({} if _is_pleasantry(evidence, plan.terms) else evidence.example_inputs),
        outputs_hash=unread.outputs_hash if unread else hash_json(evidence.answer),
        release=evidence.label("release"),
        self_contained=not unread and not evidence.needs_trace(plan.needs_to_compare),
        group_key=case and digest(case),
        thread=thread and digest(thread),
        keys=digests,
        completed=scores[COMPLETED].passed if COMPLETED in scores else None,
    )


def _is_pleasantry(evidence: Evidence, terms: Terms) -> bool:
    """Then there is nothing to put to the application again, so it makes no example."""
    is_polite = isinstance(evidence.answer, str) and is_courtesy(evidence.answer)
    return is_polite and Turn(evidence.trace, terms.map).is_closing


def _digests(key: list[str] | None) -> Digests:
    return *key_digests(key), loose_digest(key)


def _add_turns(assessment: Assessment, terms: Terms, conversation: Conversation) -> None:
    if assessment.completed is False:
        assessment.completed = conversation.has_answer
    assessment.closing_turns = [turn.is_closing for turn in conversation.parts]
    assessment.later_keys = [
        (position, _digests(key))
        for position, outcome in enumerate(terms.outcomes)
        for key in conversation.keys(outcome.key)[1:]
    ]
