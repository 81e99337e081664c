"""What reviewers said, as rows of the ledger."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from recon_pipeline.core.records import Json, JsonObject, Problem, as_reference, digest, hash_json, is_blank
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.judged_runs import load_evidence
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.engine.pleasantries import is_courtesy
from recon_pipeline.formats.traces.spans import parse_run_json
from recon_pipeline.ledger import Batch, Contents
from recon_pipeline.ledger.reader import texts
from recon_pipeline.review.cells import fields_left_out
from recon_pipeline.review.placing import Placed, Review, place

CORRECTOR = "{} (correction)"


def record_reviews(
    batch: Batch,
    provider: str,
    origin: str,
    reviews: Sequence[Review],
    covered: Collection[tuple[str, str]],
    only_of: str | None = None,
) -> tuple[int, list[Problem]]:
    """`reviews` are all that `origin` now says of the `covered` runs and contracts; the rest is withdrawn.

    With `only_of`, they are all that this one reviewer now says, wherever the rest was said.
    """
    run_ids = sorted({run_id for run_id, _ in covered})
    standing = batch.rows(
        """SELECT *, batch = max(batch) OVER (PARTITION BY run_id, contract, reviewer) AS is_current FROM reviews
        WHERE run_id IN (SELECT unnest($runs::VARCHAR[])) AND batch NOT IN (FROM retracted) ORDER BY batch""",
        runs=run_ids,
    )
    # Only what this origin itself says anew counts: saving a sheet again must not undo a later one.
    said_here = [row for row in standing if row["origin"] == origin]
    if only_of is not None:
        names = {digest(name.casefold()) for name in (only_of, CORRECTOR.format(only_of))}
        said_here = [row for row in standing if str(row["reviewer"]) in names]
    own = {(row["run_id"], row["contract"], str(row["reviewer"])): row for row in said_here}
    contents, rows, warnings = Contents(), {}, []
    conversations = _conversations_of(batch, run_ids)
    subjects = _subjects(batch, [review for review in reviews if not is_blank(review.correction)], conversations)
    for review in reviews:
        run = review.run_id, review.contract
        subject, placed, reference, inputs_hash = subjects.get(run), Placed(review.run_id), None, None
        if review.is_right is None and not review.points_at_a_fault:
            continue
        try:
            if run in conversations or review.wrong_turn is not None or review.judgement:
                placed = place(batch, review, subject if isinstance(subject, Conversation) else None)
        except ValueError as error:
            warnings.append(Problem(review.place, f"rejected: {error}"))
            covered = {one for one in covered if conversations.get(one, one) != conversations.get(run, run)}
            continue
        try:
            reference, inputs_hash = _corrected(review, subject, placed)
        except ValueError as error:
            warnings.append(Problem(review.place, f"the corrected answer is not used: {error}"))
        for reviewer, is_right, about in _statements(batch, review, placed, is_of_conversation=run in conversations):
            value = None if is_right else reference
            content = {"run_id": about.run_id, "reviewer": reviewer, "value": value, "correction": review.correction}
            if review.judgement:
                content |= {"judgement": review.judgement, "is_of_turn": about.judgement is None}
            rows[about.run_id, review.contract, digest(reviewer.casefold())] = {
                "is_right": is_right,
                "correction": digest(value) if value else None,
                "observed_at": review.observed_at,
                "content_hash": contents.add(content),
                "judgement": about.judgement,
                "inputs_hash": inputs_hash if value else None,
            }
    for key, row in own.items():
        if key not in rows and key[:2] in covered and row["is_current"]:
            rows[key] = {
                "is_right": None,
                "correction": None,
                "observed_at": batch.now,
                "content_hash": row["content_hash"],
                "judgement": None,
                "inputs_hash": None,
            }
    changed = [
        dict(zip(("run_id", "contract", "reviewer"), key, strict=True)) | row | {"provider": provider, "origin": origin}
        for key, row in rows.items()
        if any(row[name] != own.get(key, {}).get(name) for name in ("is_right", "content_hash"))
    ]
    if not batch.append("reviews", changed):
        return 0, warnings
    erased = batch.withhold(
        f"SELECT content_hash FROM reviews SEMI JOIN erasures USING (run_id) WHERE batch = {batch.number}"
    )
    new = contents.keys() & {row["content_hash"] for row in changed} - set(erased)
    batch.store("review", {content_hash: contents[content_hash] for content_hash in new})
    return len(changed), warnings


def _statements(
    batch: Batch, review: Review, placed: Placed, *, is_of_conversation: bool
) -> list[tuple[str, bool, Placed]]:
    """Who says right or wrong of what. A correction beside "right" is a conflict, like that between two reviewers."""
    if not (review.is_right and review.points_at_a_fault):
        return [(review.reviewer, bool(review.is_right), placed)]
    # "Right" is said of the whole conversation, whichever turn the rest is about.
    whole = place(batch, replace(review, wrong_turn=None, correction=None), None) if is_of_conversation else placed
    return [(review.reviewer, True, whole), (CORRECTOR.format(review.reviewer), False, placed)]


def _conversations_of(batch: Batch, run_ids: Sequence[str]) -> dict[tuple[str, str], str]:
    """By run id and contract, for those that are turns: the conversation's run id."""
    query = "SELECT (turn_id, contract), run_id FROM current_turns WHERE turn_id IN (FROM $runs)"
    return batch.pairs(query, runs=texts("run_id", run_ids))


def _subjects(
    batch: Batch, reviews: Sequence[Review], conversations: Mapping[tuple[str, str], str]
) -> dict[tuple[str, str], Evidence]:
    wanted = {key: conversations.get(key, key[0]) for key in ((one.run_id, one.contract) for one in reviews)}
    found = {
        contract: load_evidence(batch, contract, (run_id for key, run_id in wanted.items() if key[1] == contract))
        for contract in {review.contract for review in reviews}
    }
    return {key: found[key[1]][run_id] for key, run_id in wanted.items() if run_id in found[key[1]]}


def _corrected(review: Review, subject: Evidence | None, placed: Placed) -> tuple[JsonObject | None, str | None]:
    """The reference, and for a turn the hash of the history up to it."""
    if review.unusable:
        raise ValueError(review.unusable)
    correction = review.correction
    if not isinstance(subject, Conversation):
        return _reference(correction, subject and subject.answer), None
    if placed.judgement or (position := subject.position_of(placed.run_id)) is None:
        raise ValueError("the conversation has several answers, so name the turn that it corrects")
    if isinstance(correction, str) and is_courtesy(correction):
        raise ValueError("a pleasantry is no reference. Correct the turn that went wrong")
    return _reference(correction, subject.parts[position].answer), hash_json(subject.inputs_up_to(position))


def _reference(correction: Json, answer: Json) -> JsonObject | None:
    if is_blank(correction):
        return None
    if isinstance(correction, str) and correction.lstrip().startswith("{"):
        correction = parse_run_json(correction)
    elif isinstance(correction, str) and isinstance(answer, list) and correction.lstrip().startswith("["):
        correction = parse_run_json(f'{{"answer": {correction}}}')["answer"]
    if isinstance(answer, dict) and "answer" not in answer and not isinstance(correction, dict):
        raise ValueError("the answer is a JSON object, so its correction must be one too")
    # Copying them from the answer would make truth of what nobody vouched for.
    if left_out := fields_left_out(answer, correction):
        raise ValueError(
            f"it leaves out {left_out} of the answer's fields, which an example would then not test. "
            "Give the whole answer, with null for a field that should be empty"
        )
    return as_reference(correction) or None
