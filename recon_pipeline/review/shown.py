"""Runs as a reviewer is shown them, on a sheet or in a form."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import pyarrow as pa

from recon_pipeline.contracts.pinned import load_snapshots
from recon_pipeline.core.keys import shown_keys
from recon_pipeline.core.records import is_blank, parse_json
from recon_pipeline.engine.judged_runs import COLUMNS, bound_tasks
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.engine.subjects import evidence_of
from recon_pipeline.ledger import Reader, Row
from recon_pipeline.review.fields import Edit, Fields, fields_of
from recon_pipeline.review.placing import Review
from recon_pipeline.review.usual_fields import usual_fields

Judgement = tuple[str, str, int]
"""A run's id, its contract, and the batch that judged it."""


@dataclass(frozen=True)
class Shown:
    run: Evidence
    keys: list[str]
    fields: Fields
    outputs_hash: str


def open_picks(reader: Reader, contract: str | None) -> list[Row]:
    """In an order that says nothing of why they were picked."""
    return reader.rows(
        """SELECT run_id, contract, why, j.batch, if(basis IS NULL, '', reason) AS outcome,
            contract || '/' || md5(run_id) AS place
        FROM unanswered_picks JOIN current_judgements j USING (run_id, contract)
        LEFT JOIN current_states USING (run_id, contract)
        WHERE expires_at > $now AND contract = coalesce($contract, contract) ORDER BY place""",
        contract=contract,
    )


def as_shown(reader: Reader, judgements: Collection[Judgement]) -> dict[Judgement, Shown]:
    """Each with the answer of that judgement, even if a later one has another. Without those that cannot be shown."""
    if not judgements:
        return {}
    wanted = pa.table(list(zip(*judgements, strict=True)), ["run_id", "contract", "batch"])
    query = f"SELECT {COLUMNS}, contract FROM judgements SEMI JOIN $wanted USING (run_id, contract, batch)"
    found, snapshots, shown = reader.arrow(query, wanted=wanted), load_snapshots(reader), {}
    usual = {contract: usual_fields(reader, contract) for contract in set(found["contract"].to_pylist())}
    for row, task in zip(found.to_pylist(), bound_tasks(reader, found), strict=True):
        if (
            task
            and task.judged
            and not (run := evidence_of(task, snapshots[row["contract_hash"]].terms)).answer_changed
        ):
            keys = shown_keys(parse_json(task.judged.details)["keys"])
            fields = fields_of(run, usual[row["contract"]])
            shown[row["run_id"], row["contract"], row["batch"]] = Shown(run, keys, fields, row["outputs_hash"])
    return shown


def with_edit(review: Review, fields: Fields, edit: Edit, labels: Mapping[str, str]) -> Review:
    """The review with the changed fields as its correction. `labels` say where each unclear field is."""
    if not edit.changed:
        return review
    causes = [f"{labels[name]} {cause}" for name, cause in edit.unclear.items()]
    if not is_blank(review.correction):
        causes = ["both fields and a whole answer were given. Give one of the two"]
    elif fields.turn and review.wrong_turn not in (None, fields.turn):
        causes = [f"the fields are those of turn {fields.turn}, and it names another turn"]
    if causes:
        typed = edit.changed if is_blank(review.correction) else review.correction
        return replace(review, correction=typed, unusable="; ".join(causes))
    return replace(review, correction=edit.correction, wrong_turn=review.wrong_turn or fields.turn)
