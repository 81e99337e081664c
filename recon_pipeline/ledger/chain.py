"""The hash chain: each batch's hash covers its rows, its time and the hash before it."""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from recon_pipeline.core.records import JsonObject, hash_json
from recon_pipeline.ledger.reader import Reader, parsed

GENESIS = "sha256:" + "0" * 64


def column_types(reader: Reader, table: str) -> dict[str, str]:
    described = reader.db.sql(parsed(f"FROM {table}")[0])
    return dict(zip(described.columns, map(str, described.types), strict=True))


def line_sql(columns: Sequence[str], types: Mapping[str, str]) -> str:
    """A row as a line of JSON that does not depend on the session's time zone."""
    cells = (f'epoch_us("{name}")' if "TIMESTAMP" in types[name] else f'"{name}"' for name in columns)
    return f"json_array({', '.join(cells)})::VARCHAR || chr(10)"


def digest_lines(sorted_lines: pa.ChunkedArray) -> str:
    """Hashed here and not in SQL, whose SHA-256 takes five times as long."""
    digest = hashlib.sha256()
    for chunk in filter(len, sorted_lines.chunks):
        _, offsets, text = chunk.buffers()
        starts = memoryview(offsets).cast("i")
        digest.update(text[starts[chunk.offset] : starts[chunk.offset + len(chunk)]])
    return digest.hexdigest()


def digests_by_batch(reader: Reader, table: str, line: str, first: int, last: int) -> dict[int, tuple[int, str]]:
    """The number of rows and their digest, for each batch in the range that has any. `line` is from `line_sql`."""
    order = "json_line" if first == last else "batch, json_line"
    rows = f"{table} WHERE batch BETWEEN {first} AND {last}"
    found = reader.arrow(f"SELECT batch, {line} AS json_line FROM {rows} ORDER BY {order}")
    batches, starts, counts = (one.tolist() for one in np.unique(found["batch"], return_index=True, return_counts=True))
    return {
        batch: (count, digest_lines(found["json_line"].slice(start, count)))
        for batch, start, count in zip(batches, starts, counts, strict=True)
    }


def describe_parts(reader: Reader, table: str, first: int, last: int) -> dict[int, JsonObject]:
    """By batch. The columns are named so that a later format can add one without breaking the chain."""
    types = column_types(reader, table)
    columns = [name for name in types if name != "batch"]
    digests = digests_by_batch(reader, table, line_sql(columns, types), first, last)
    return {batch: {"columns": columns, "rows": rows, "digest": digest} for batch, (rows, digest) in digests.items()}


def batch_hash(batch: int, recorded_at: datetime, step: str, parts: str, previous_hash: str) -> str:
    time = recorded_at.astimezone(UTC).isoformat(timespec="microseconds")
    return hash_json([batch, time, step, parts, previous_hash])
