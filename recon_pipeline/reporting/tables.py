"""The tables that `recon export` and `read_table` give."""

from collections.abc import Callable, Iterator
from datetime import datetime

import pyarrow as pa

from recon_pipeline.errors import ReconError, suggest
from recon_pipeline.ledger import Ledger, Reader, Row
from recon_pipeline.ledger.examples import live_examples
from recon_pipeline.records import canonical, parse_json
from recon_pipeline.reporting.investigations import CURRENT

JSON_COLUMNS = ("keys", "key", "cells", "inputs", "outputs", "metadata", "correction", "differs")
"""Columns that hold JSON text, and are objects or lists in JSONL and in a DataFrame."""


def _query(sql: str, derived_from: tuple[str, ...] = ()) -> Callable[[Reader], pa.Table]:
    def read(reader: Reader) -> pa.Table:
        reader.derive(*derived_from)
        return reader.arrow(sql)

    return read


def _examples(reader: Reader) -> pa.Table:
    """Not taken apart in SQL, which would round integers past 64 bits."""
    texts = (
        "id",
        "dataset",
        "run_id",
        "contract",
        "contract_hash",
        "origin",
        "split",
        "inputs",
        "outputs",
        "metadata",
    )
    rows = [
        {name: canonical(value).decode() if name in JSON_COLUMNS else value for name, value in example.items()}
        for example in live_examples(reader)
    ]
    return pa.Table.from_pylist(rows, pa.schema({**dict.fromkeys(texts, pa.string()), "corrected": pa.bool_()}))


TABLES: dict[str, Callable[[Reader], pa.Table]] = {
    "runs": _query(
        """SELECT s.run_id, s.contract, s.contract_hash, s.verdict, s.state, s.reason, j.started_at, j.release,
            d.body ->> 'case' AS "case", (d.body -> 'keys')::VARCHAR AS keys, s.basis, s.source, f.name AS file,
            s.outcome_line AS line, s.observed_at, s.closes_at, s.replaced, j.inputs_hash, j.outputs_hash,
            j.receipt_id, b.recorded_at
        FROM current_states s
        JOIN current_judgements j USING (run_id, contract)
        JOIN batches b ON b.batch = s.batch
        LEFT JOIN stored('judgement') d ON d.hash = j.content_hash
        LEFT JOIN outcome_files f ON f.batch = s.outcome_batch
        ORDER BY j.started_at, s.run_id, s.contract"""
    ),
    "scores": _query(
        """SELECT run_id, contract, contract_hash, "check", score, passed,
            json_extract_string(d.body, '/comments/' || "check") AS comment, reason, status
        FROM current_judgements j JOIN scores USING (run_id, contract, batch)
        LEFT JOIN stored('judgement') d ON d.hash = j.content_hash
        ORDER BY started_at, run_id, contract, "check" """
    ),
    "outcomes": _query(
        """SELECT source, file, line, status, reason, (body -> 'key')::VARCHAR AS key, observed_at, first_read_at,
            (body -> 'cells')::VARCHAR AS cells
        FROM row_statuses LEFT JOIN stored('outcome') ON hash = content_hash ORDER BY batch, line""",
        derived_from=("match", "row_statuses"),
    ),
    "examples": _examples,
    "investigations": _query(
        f"""SELECT run_id, contract, kind, finding, contract_hash, release, (body -> 'differs')::VARCHAR AS differs,
            failed_checks, gate_commit, recorded_at AS opened_at
        FROM {CURRENT} JOIN batches USING (batch) LEFT JOIN stored('comparison') c ON c.hash = comparison_hash
        WHERE status = 'open' ORDER BY opened_at, contract, finding, run_id"""
    ),
    "reviews": _query(
        """SELECT run_id, contract, why, probability, recorded_at AS picked_at, body ->> 'reviewer' AS reviewer,
            is_right, (body -> 'value')::VARCHAR AS correction, observed_at, origin
        FROM (FROM current_picks JOIN batches USING (batch))
        FULL JOIN (FROM current_reviews WHERE is_right IS NOT NULL) r USING (run_id, contract)
        LEFT JOIN stored('review') c ON c.hash = r.content_hash ORDER BY picked_at, run_id, contract, reviewer"""
    ),
    "outbox": _query(
        """SELECT channel, place, item_id::VARCHAR AS id, run_id, contract, status, reason, recorded_at
        FROM current_deliveries JOIN batches USING (batch) ORDER BY channel, run_id, place"""
    ),
}


def read_table(ledger: Ledger, name: str, as_of: datetime | None = None) -> pa.Table:
    if name not in TABLES:
        raise ReconError(f"no table `{name}`. {suggest(name, TABLES)}")
    with ledger.read(as_of) as reader:
        return TABLES[name](reader)


def plain_rows(table: pa.Table) -> Iterator[Row]:
    nested = [name for name in table.column_names if name in JSON_COLUMNS]
    for batch in table.to_batches(10_000):
        for row in batch.to_pylist():
            yield row | {name: parse_json(row[name]) for name in nested if row[name] is not None}
