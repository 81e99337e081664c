"""The hash chain: each batch's hash covers its rows, its time and the hash before it."""

from datetime import UTC, datetime

from recon_pipeline.ledger.reader import Reader
from recon_pipeline.records import JsonObject, hash_json

GENESIS = "sha256:" + "0" * 64


def column_types(reader: Reader, table: str) -> dict[str, str]:
    return reader.pairs(f"SELECT column_name, column_type FROM (DESCRIBE {table})")


def digest_sql(columns: list[str], types: dict[str, str]) -> str:
    """An aggregate over rows that depends neither on their order nor on the session's time zone."""
    cells = (f'epoch_us("{name}")' if "TIMESTAMP" in types[name] else f'"{name}"' for name in columns)
    row_hash = f"sha256(json_array({', '.join(cells)})::VARCHAR)"
    return f"sha256(array_to_string(list_sort(list({row_hash})), ''))"


def describe_part(reader: Reader, table: str, batch: int) -> JsonObject:
    """The columns are named so that a later format can add one without breaking the chain."""
    types = column_types(reader, table)
    columns = [name for name in types if name != "batch"]
    query = f"SELECT count(*) AS rows, {digest_sql(columns, types)} AS digest FROM {table} WHERE batch = {batch}"
    return {"columns": columns, **reader.rows(query)[0]}


def batch_hash(batch: int, recorded_at: datetime, step: str, parts: str, previous_hash: str) -> str:
    time = recorded_at.astimezone(UTC).isoformat(timespec="microseconds")
    return hash_json([batch, time, step, parts, previous_hash])
