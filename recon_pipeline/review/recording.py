"""What reviewers said, as rows of the ledger."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from recon_pipeline.core.records import Json, JsonObject, Problem, as_reference, digest, is_blank
from recon_pipeline.engine.judged_runs import load_evidence
from recon_pipeline.formats.traces.spans import parse_run_json
from recon_pipeline.ledger import Batch, Contents


@dataclass(frozen=True)
class Review:
    run_id: str
    contract: str
    reviewer: str
    is_right: bool | None
    correction: Json
    observed_at: datetime
    place: str
    """Where a person would look for it."""


def record_reviews(
    batch: Batch, provider: str, origin: str, reviews: Sequence[Review], covered: Collection[tuple[str, str]]
) -> tuple[int, list[Problem]]:
    """`reviews` are all that `origin` now says of the `covered` runs and contracts; the rest is withdrawn."""
    run_ids = sorted({run_id for run_id, _ in covered})
    standing = batch.rows(
        """SELECT *, batch = max(batch) OVER (PARTITION BY run_id, contract, reviewer) AS is_current FROM reviews
        WHERE run_id IN (SELECT unnest($runs::VARCHAR[])) AND batch NOT IN (FROM retracted) ORDER BY batch""",
        runs=run_ids,
    )
    # Only what this origin itself says anew counts: saving a sheet again must not undo a later one.
    own = {(row["run_id"], row["contract"], str(row["reviewer"])): row for row in standing if row["origin"] == origin}
    contents, rows, warnings = Contents(), {}, []
    answers = _answers(batch, [review for review in reviews if not is_blank(review.correction)])
    for review in reviews:
        reference = None
        try:
            reference = _reference(review.correction, answers.get((review.run_id, review.contract)))
        except ValueError as error:
            warnings.append(Problem(review.place, f"the corrected answer is not used: {error}"))
        said = [(review.reviewer, review.is_right)] if review.is_right is not None else []
        # A correction says wrong. Beside "right" it is a conflict, like that between two reviewers.
        if not is_blank(review.correction) and review.is_right is not False:
            said.append((f"{review.reviewer} (correction)" if said else review.reviewer, False))
        for reviewer, is_right in said:
            value = None if is_right else reference
            content = {
                "run_id": review.run_id,
                "reviewer": reviewer,
                "value": value,
                "correction": review.correction,
            }
            rows[review.run_id, review.contract, digest(reviewer.casefold())] = {
                "is_right": is_right,
                "correction": digest(value) if value else None,
                "observed_at": review.observed_at,
                "content_hash": contents.add(content),
            }
    for key, row in own.items():
        if key not in rows and key[:2] in covered and row["is_current"]:
            rows[key] = {
                "is_right": None,
                "correction": None,
                "observed_at": batch.now,
                "content_hash": row["content_hash"],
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


def _answers(batch: Batch, reviews: Sequence[Review]) -> dict[tuple[str, str], Json]:
    return {
        (run_id, contract): run.answer
        for contract in {review.contract for review in reviews}
        for run_id, run in load_evidence(batch, contract, (review.run_id for review in reviews)).items()
    }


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
    if left_out := _fields_left_out(answer, correction):
        raise ValueError(
            f"it leaves out {left_out} of the answer's fields, which an example would then not test. "
            "Give the whole answer, with null for a field that should be empty"
        )
    return as_reference(correction) or None


def _fields_left_out(answer: Json, correction: Json) -> int:
    if isinstance(answer, dict) and isinstance(correction, dict):
        return sum(_fields_left_out(answer[name], correction[name]) if name in correction else 1 for name in answer)
    if isinstance(answer, list) and isinstance(correction, list) and answer:
        # Items may be added, dropped or reordered, so each is measured against the one that it is most like.
        return sum(min(_fields_left_out(given, item) for given in answer) for item in correction)
    return 0
