"""Storing a large body in pieces. DuckDB unpacks 2,048 rows at a time, however large they are."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter

import duckdb
import pyarrow as pa

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.portions import PORTION_BYTES, portions
from recon_pipeline.core.records import canonical, parse_json

CONTENT_TABLES = ("content", "content_pieces")
LARGE_BYTES, PIECE_BYTES = 16_000, 4_000
KINDS = ("span", "judgement", "example", "call", "gate_case")
"""Those that can hold what a run holds. SQL looks inside the others."""
_OUTLINES = pa.schema({"hash": pa.string(), "kind": pa.string(), "body": pa.string(), "whole_size": pa.int64()})
_PIECES = pa.schema({"hash": pa.string(), "position": pa.int32(), "piece": pa.binary()})
_ZSTD = pa.Codec("zstd")


class Damaged(ReconError):
    def __init__(self) -> None:
        super().__init__("content in the ledger is damaged; `recon verify` says where")


def outline(kind: str, body: bytes) -> bytes:
    """What SQL may read of a large body."""
    return canonical(parse_json(body) | {"mapped": None}) if kind == "judgement" else b"{}"


def content_rows(kind: str, bodies: pa.Table) -> dict[str, pa.Table]:
    """By table. `bodies` have `hash` and `body`."""
    from pyarrow import compute

    rows = bodies.append_column("kind", pa.repeat(kind, len(bodies)))
    is_large = compute.greater(compute.binary_length(bodies["body"]), LARGE_BYTES)
    if kind not in KINDS or not compute.any(is_large).as_py():
        return {"content": rows}
    large, outlines, pieces = bodies.filter(is_large), [], []
    for content_hash, body in zip(large["hash"].to_pylist(), large["body"].cast(pa.binary()).to_pylist(), strict=True):
        packed = _ZSTD.compress(body, asbytes=True)
        outlines.append((content_hash, kind, outline(kind, body), len(body)))
        starts = enumerate(range(0, len(packed), PIECE_BYTES))
        pieces += [(content_hash, position, packed[start : start + PIECE_BYTES]) for position, start in starts]
    kept = [rows.filter(compute.invert(is_large)), pa.table(list(zip(*outlines, strict=True)), schema=_OUTLINES)]
    return {
        "content": pa.concat_tables(kept, promote_options="default"),
        "content_pieces": pa.table(list(zip(*pieces, strict=True)), schema=_PIECES),
    }


def joined(pieces: Mapping[int, bytes], whole_size: int) -> bytes:
    try:
        return bytes(_ZSTD.decompress(b"".join(map(pieces.__getitem__, sorted(pieces))), whole_size, asbytes=True))
    except (OSError, pa.ArrowException):
        raise Damaged from None


def cut_format_1_content(db: duckdb.DuckDBPyConnection) -> None:
    """Into a new table, since a deleted row is still unpacked with its neighbours."""
    is_large = f"kind IN {KINDS} AND strlen(body) > {LARGE_BYTES}"
    with _memory_unlimited(db):
        sizes = db.execute(f"SELECT rowid, strlen(body) FROM content WHERE {is_large} ORDER BY 1").fetchall()
        if not sizes:
            return
        db.execute(
            f"""CREATE TABLE cut (
                hash VARCHAR NOT NULL, kind VARCHAR NOT NULL, body VARCHAR NOT NULL USING COMPRESSION zstd,
                batch BIGINT NOT NULL, whole_size BIGINT
            );
            INSERT INTO cut BY NAME FROM content WHERE NOT ({is_large})"""
        )
        for some in portions(sizes, itemgetter(1), 4 * PORTION_BYTES):
            among = f"rowid BETWEEN {some[0][0]} AND {some[-1][0]} AND {is_large}"
            stored = db.execute(f"SELECT kind, batch, hash, body FROM content WHERE {among}").fetchall()
            for (kind, batch), alike in groupby(stored, itemgetter(0, 1)):
                bodies = pa.Table.from_pylist([{"hash": row[2], "body": row[3]} for row in alike])
                for table, rows in zip(("cut", "content_pieces"), content_rows(kind, bodies).values(), strict=True):
                    insert = f"INSERT INTO {table} BY NAME SELECT *, {batch} AS batch FROM given"
                    db.register("given", rows).execute(insert).unregister("given")
        db.execute("DROP TABLE content; ALTER TABLE cut RENAME TO content")


@contextmanager
def _memory_unlimited(db: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """Whole bodies cannot be read within the usual limit."""
    [(limit,)] = db.execute("SELECT current_setting('memory_limit')").fetchall()
    db.execute("SET memory_limit = '-1'")
    yield
    db.execute(f"SET memory_limit = '{limit}'")
