"""Appending the spans that the ledger does not have yet."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.overlap import overlapped
from recon_pipeline.core.portions import PORTION_BYTES
from recon_pipeline.core.records import Span, canonical, digest, hash_bytes
from recon_pipeline.ledger.connection import Ledger
from recon_pipeline.ledger.reader import table_of
from recon_pipeline.ledger.strays import adopt, placed
from recon_pipeline.ledger.traces import MAX_ROWS

_SCHEMA = pa.schema(
    {
        "run_id": pa.string(),
        "trace_id": pa.string(),
        "is_root": pa.bool_(),
        "name": pa.string(),
        "run_type": pa.string(),
        "started_at": pa.string(),
        "finished": pa.bool_(),
        "is_read": pa.bool_(),
        "project_id": pa.string(),
        "thread": pa.string(),
        "tracer": pa.string(),
        "trace_guessed": pa.bool_(),
        "size": pa.int64(),
        "body": pa.string(),
    }
)


def record_spans(ledger: Ledger, spans: Iterable[Span]) -> Iterator[int]:
    """Yields how many root runs were new in each batch. If `spans` fails, what it gave is kept."""
    return overlapped(partial(_record, ledger), _tables(spans))


def _record(ledger: Ledger, arrived: pa.Table) -> int:
    with ledger.write("spans") as batch:
        arrived = placed(batch, arrived)
        batch.execute(
            """CREATE TEMP TABLE known AS
            SELECT run_id, content_hash, project_id FROM spans SEMI JOIN $arrived USING (run_id)""",
            arrived=arrived,
        )
        # The same copy may come again with the project, which write-back needs and a file did not name.
        added = batch.append_query(
            "spans",
            """SELECT * EXCLUDE (body) FROM $arrived a ANTI JOIN known k
                ON a.content_hash = k.content_hash AND (a.project_id IS NULL OR a.project_id = k.project_id)
            WHERE trace_id NOT IN (SELECT trace_id FROM erasures) AND run_id NOT IN (SELECT run_id FROM erasures)""",
            arrived=arrived,
        )
        appended = f"(FROM spans WHERE batch = {batch.number})"
        bodies = arrived.select(["content_hash", "body"]).rename_columns(["hash", "body"])
        if added < len(arrived):
            new = set(batch.column(f"SELECT content_hash FROM {appended}"))
            bodies = bodies.filter([content_hash in new for content_hash in bodies["hash"].to_pylist()])
        batch.store("span", bodies)
        adopt(batch, arrived)
        roots = f"SELECT count(DISTINCT run_id) FROM {appended} ANTI JOIN known USING (run_id) WHERE is_root"
        return int(batch.value(roots))


def _tables(spans: Iterable[Span]) -> Iterator[pa.Table]:
    rows: list[tuple[Any, ...]] = []
    size, failure = 0, None
    try:
        for span in spans:
            run_id, trace_id, is_root, name, kind, _, finished, project, thread, payload, tracer, guess, read = span
            facts = (run_id, trace_id, is_root, name, kind, payload.get("start_time"), finished, read, project)
            rows.append((*facts, thread and digest(thread), tracer, guess, len(body := canonical(payload)), body))
            size += len(body)
            if size > PORTION_BYTES or len(rows) == MAX_ROWS:
                yield _table(rows)
                rows, size = [], 0
    except ReconError as error:
        failure = error
    if rows:
        yield _table(rows)
    if failure:
        raise failure


def _table(rows: list[tuple[Any, ...]]) -> pa.Table:
    # All at once: hashing lets go of Python's lock, and doing that for each run would starve the thread that records.
    distinct = {hash_bytes(row[-1]): row for row in rows}
    table = table_of(list(distinct.values()), _SCHEMA).append_column("content_hash", [list(distinct)])
    position = _SCHEMA.get_field_index("started_at")
    # Arrow reads ISO text many times as fast as it converts Python's times.
    return table.set_column(position, "started_at", table["started_at"].cast(pa.timestamp("us", "UTC")))
