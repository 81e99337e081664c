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
    current = {
        (row["run_id"], row["contract"], str(row["reviewer"])): row
        for row in batch.rows("FROM current_reviews WHERE run_id IN (SELECT unnest($runs::VARCHAR[]))", runs=run_ids)
    }
    contents, rows, warnings = Contents(), {}, []
    object_answers = _runs_with_object_answers(batch, [review for review in reviews if not is_blank(review.correction)])
    for review in reviews:
        reference = None
        try:
            reference = _reference(review.correction, (review.run_id, review.contract) in object_answers)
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
    for key, row in current.items():
        if key not in rows and key[:2] in covered and row["origin"] == origin:
            rows[key] = {
                "is_right": None,
                "correction": None,
                "observed_at": batch.now,
                "content_hash": row["content_hash"],
            }
    changed = [
        dict(zip(("run_id", "contract", "reviewer"), key, strict=True)) | row | {"provider": provider, "origin": origin}
        for key, row in rows.items()
        if any(row[name] != current.get(key, {}).get(name) for name in ("is_right", "content_hash"))
    ]
    if not batch.append("reviews", changed):
        return 0, warnings
    erased = batch.withhold(
        f"SELECT content_hash FROM reviews SEMI JOIN erasures USING (run_id) WHERE batch = {batch.number}"
    )
    new = contents.keys() & {row["content_hash"] for row in changed} - set(erased)
    batch.store("review", {content_hash: contents[content_hash] for content_hash in new})
    return len(changed), warnings


def _runs_with_object_answers(batch: Batch, reviews: Sequence[Review]) -> set[tuple[str, str]]:
    return {
        (run_id, contract)
        for contract in {review.contract for review in reviews}
        for run_id, run in load_evidence(batch, contract, (review.run_id for review in reviews)).items()
        if isinstance(run.answer, dict) and "answer" not in run.answer
    }


def _reference(correction: Json, answer_is_object: bool) -> JsonObject | None:
    if is_blank(correction):
        return None
    if isinstance(correction, str) and correction.lstrip().startswith("{"):
        correction = parse_run_json(correction)
    if answer_is_object and not isinstance(correction, dict):
        raise ValueError("the answer is a JSON object, so its correction must be one too")
    return as_reference(correction) or None
