"""Appending the spans that the ledger does not have yet."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from recon_pipeline.errors import ReconError
from recon_pipeline.ledger import Ledger
from recon_pipeline.records import canonical, hash_bytes
from recon_pipeline.run_shapes import Span

BATCH_BYTES = 64 * 2**20
_SCHEMA = pa.schema(
    {
        "run_id": pa.string(),
        "trace_id": pa.string(),
        "is_root": pa.bool_(),
        "name": pa.string(),
        "run_type": pa.string(),
        "started_at": pa.timestamp("us", "UTC"),
        "finished": pa.bool_(),
        "project_id": pa.string(),
        "content_hash": pa.string(),
        "body": pa.string(),
    }
)


def record_spans(ledger: Ledger, spans: Iterable[Span]) -> Iterator[int]:
    """Yields how many root runs were new in each batch. If `spans` fails, what it gave is kept."""
    for table in _tables(spans):
        with ledger.write("spans") as batch, batch.given("arrived", table):
            batch.execute(
                """CREATE TEMP TABLE known AS
                SELECT run_id, content_hash, project_id FROM spans SEMI JOIN arrived USING (run_id)"""
            )
            # The same copy may come again with the project, which write-back needs and a file did not name.
            batch.append_query(
                "spans",
                """SELECT * EXCLUDE (body) FROM arrived a ANTI JOIN known k
                ON a.content_hash = k.content_hash AND (a.project_id IS NULL OR a.project_id = k.project_id)""",
            )
            batch.append_query(
                "content",
                f"""SELECT content_hash AS hash, 'span' AS kind, body FROM arrived
                SEMI JOIN (FROM spans WHERE batch = {batch.number}) USING (content_hash)""",
            )
            new = batch.value("SELECT count(DISTINCT run_id) FROM arrived ANTI JOIN known USING (run_id) WHERE is_root")
        yield new


def _tables(spans: Iterable[Span]) -> Iterator[pa.Table]:
    rows: dict[str, tuple[Any, ...]] = {}
    size, failure = 0, None
    try:
        for span in spans:
            body = canonical(span.payload)
            content_hash = hash_bytes(body)
            rows[content_hash] = (*span[:-1], content_hash, body)
            size += len(body) + 500
            if size > BATCH_BYTES:
                yield _table(rows)
                rows, size = {}, 0
    except ReconError as error:
        failure = error
    if rows:
        yield _table(rows)
    if failure:
        raise failure


def _table(rows: dict[str, tuple[Any, ...]]) -> pa.Table:
    return pa.table(list(zip(*rows.values(), strict=True)), schema=_SCHEMA)
