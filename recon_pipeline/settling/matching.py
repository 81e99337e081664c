"""Matching outcome rows with runs, and what can be read off a match."""

from collections.abc import Sequence

import pyarrow as pa

from recon_pipeline.ledger import Reader, Table, sql_file, tables
from recon_pipeline.ledger.reader import texts

_ALL = {
    "keys": Table("keys_by_source"),
    "rows": Table("delivered_rows"),
    "judgements": Table("current_judgements"),
    "crowded": Table("crowded_keys"),
}


def match(reader: Reader, through: int | None, **narrowed: Table) -> dict[str, Table]:
    """The tables that match.sql makes, and the `rows` that it saw. `narrowed` replaces some of its inputs."""
    inputs = _ALL | narrowed
    reader.execute(sql_file(__package__, "match"), through=2**62 if through is None else through, **inputs)
    made = ("readings", "expectations", "misread_values", "statements", "key_matches", "claims", "event_candidates")
    return {"rows": inputs["rows"], **tables(*made, "revised_in_queries")}


def with_keys(reader: Reader, folded_keys: Sequence[str]) -> dict[str, Table]:
    """Inputs for `match`. Matching never reaches across keys, so they give the same result as the whole ledger."""
    query = "CREATE OR REPLACE TEMP TABLE wanted_keys AS SELECT key::UUID AS folded_key FROM $keys"
    reader.execute(query, keys=texts("key", folded_keys))
    return {name: Table(f"(FROM {_ALL[name]} SEMI JOIN wanted_keys USING (folded_key))") for name in ("keys", "rows")}


def outcome_rows(reader: Reader, folded_keys: Sequence[str] | None = None) -> pa.Table:
    """Every row, or those with some keys, each with its status."""
    narrowed = {} if folded_keys is None else with_keys(reader, folded_keys)
    return reader.arrow(sql_file(__package__, "row_statuses"), **match(reader, None, **narrowed))
