"""Reading a table from the ledger."""

from collections.abc import Callable, Iterator

import pyarrow as pa

from recon_pipeline.contracts.masking import mask_example
from recon_pipeline.contracts.todays_masks import Masks
from recon_pipeline.core.portions import portions
from recon_pipeline.core.records import canonical, parse_json
from recon_pipeline.ledger import Reader, Row, Table, sql_file
from recon_pipeline.ledger.views.examples import example_groups, live_examples
from recon_pipeline.reporting.field_names import masked_names

JSON_COLUMNS = ("keys", "key", "cells", "inputs", "outputs", "metadata", "correction", "differs", "answer", "truth")
"""Columns that hold JSON text, and are objects or lists in JSONL and in a DataFrame."""


def _from_file(name: str) -> Callable[[Reader, Masks], pa.Table]:
    return lambda reader, _: reader.arrow(sql_file(__package__, name))


def _runs(reader: Reader, _: Masks) -> pa.Table:
    states, judgements, content = map(Table, ("current_states", "current_judgements", "content"))
    return reader.arrow(sql_file(__package__, "runs"), states=states, judgements=judgements, content=content)


def _examples(reader: Reader, masks: Masks) -> pa.Table:
    """Not taken apart in SQL, which would round integers past 64 bits."""
    names = ("id", "dataset", "run_id", "contract", "contract_hash", "origin", "split", "inputs", "outputs", "metadata")
    schema = pa.schema({**dict.fromkeys(names, pa.string()), "corrected": pa.bool_(), "group": pa.string()})
    groups = example_groups(reader)
    examples = (
        mask_example(example, masks.get(example["contract"]))
        for dataset in reader.column("SELECT DISTINCT dataset FROM examples ORDER BY 1")
        for example in live_examples(reader, dataset, groups)
    )
    rows = (
        {name: canonical(value) if name in JSON_COLUMNS else value for name, value in example.items()}
        for example in examples
    )
    cut = portions(rows, lambda row: len(row["inputs"]) + len(row["outputs"]))
    return pa.concat_tables([schema.empty_table(), *(pa.Table.from_pylist(some, schema) for some in cut)])


def _investigations(reader: Reader, masks: Masks) -> pa.Table:
    table = reader.arrow(sql_file(__package__, "investigations"))
    rows = [
        ((row["contract"], row["run_id"]), row["differs"])
        for row in table.select(["contract", "run_id", "differs"]).to_pylist()
    ]
    shown = masked_names(reader, masks, {run: parse_json(names) for run, names in rows if names})
    differs = pa.array([names and canonical(shown[run]).decode() for run, names in rows], pa.string())
    return table.set_column(table.column_names.index("differs"), "differs", differs)


MASKED_TABLES = {"examples": _examples, "investigations": _investigations}
"""Made to be passed on. The others are the ledger's own record, as `recon explain` is."""
TABLES = MASKED_TABLES | {"runs": _runs} | {name: _from_file(name) for name in ("scores", "reviews", "outbox")}


def plain_rows(table: pa.Table) -> Iterator[Row]:
    nested = [name for name in table.column_names if name in JSON_COLUMNS]
    for batch in table.to_batches(10_000):
        for row in batch.to_pylist():
            yield row | {name: parse_json(row[name]) for name in nested if row[name] is not None}
