"""Reading a table from the ledger."""

from collections.abc import Callable, Iterator

import pyarrow as pa

from recon_pipeline.core.records import canonical, parse_json
from recon_pipeline.ledger import Reader, Row, sql_file
from recon_pipeline.ledger.views.examples import live_examples

JSON_COLUMNS = ("keys", "key", "cells", "inputs", "outputs", "metadata", "correction", "differs")
"""Columns that hold JSON text, and are objects or lists in JSONL and in a DataFrame."""


def _from_file(name: str) -> Callable[[Reader], pa.Table]:
    return lambda reader: reader.arrow(sql_file(__package__, name))


def _examples(reader: Reader) -> pa.Table:
    """Not taken apart in SQL, which would round integers past 64 bits."""
    names = ("id", "dataset", "run_id", "contract", "contract_hash", "origin", "split", "inputs", "outputs", "metadata")
    rows = [
        {name: canonical(value).decode() if name in JSON_COLUMNS else value for name, value in example.items()}
        for example in live_examples(reader)
    ]
    return pa.Table.from_pylist(rows, pa.schema({**dict.fromkeys(names, pa.string()), "corrected": pa.bool_()}))


TABLES = {"examples": _examples} | {
    name: _from_file(name) for name in ("runs", "scores", "investigations", "reviews", "outbox")
}


def plain_rows(table: pa.Table) -> Iterator[Row]:
    nested = [name for name in table.column_names if name in JSON_COLUMNS]
    for batch in table.to_batches(10_000):
        for row in batch.to_pylist():
            yield row | {name: parse_json(row[name]) for name in nested if row[name] is not None}
