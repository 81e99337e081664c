"""The time that the reads of SQL sources cover."""

import pyarrow as pa

from recon_pipeline.ledger.reader import Reader, sql_file

TIME = pa.timestamp("us", "UTC")
_NONE = pa.schema(
    {
        "source": pa.string(),
        "kind": pa.string(),
        "silence_is_right": pa.bool_(),
        "batch": pa.int64(),
        "covered_from": TIME,
        "covered_until": TIME,
    }
).empty_table()


def has_queries(reader: Reader) -> bool:
    """Most projects have none, and are spared the time that planning their SQL takes."""
    return bool(reader.value("SELECT EXISTS (FROM sql_reads)"))


def query_coverage(reader: Reader, through: int = 2**62) -> pa.Table:
    return reader.arrow(sql_file(__package__, "query_coverage"), through=through) if has_queries(reader) else _NONE
