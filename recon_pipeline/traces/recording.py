"""Appending the spans that the ledger does not have yet."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from recon_pipeline.errors import ReconError
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.traces import MOST_BYTES, MOST_ROWS
from recon_pipeline.overlap import overlapped
from recon_pipeline.records import canonical, hash_bytes
from recon_pipeline.run_shapes import Span

_SCHEMA = pa.schema(
    {
        "run_id": pa.string(),
        "trace_id": pa.string(),
        "is_root": pa.bool_(),
        "name": pa.string(),
        "run_type": pa.string(),
        "started_at": pa.string(),
        "finished": pa.bool_(),
        "project_id": pa.string(),
        "size": pa.int64(),
        "content_hash": pa.string(),
        "body": pa.string(),
    }
)


def record_spans(ledger: Ledger, spans: Iterable[Span]) -> Iterator[int]:
    """Yields how many root runs were new in each batch. If `spans` fails, what it gave is kept."""
    return overlapped(partial(_record, ledger), _tables(spans))


def _record(ledger: Ledger, table: pa.Table) -> int:
    with ledger.write("spans") as batch, batch.given("arrived", table):
        batch.execute(
            """CREATE TEMP TABLE known AS
            SELECT run_id, content_hash, project_id FROM spans SEMI JOIN arrived USING (run_id)"""
        )
        # The same copy may come again with the project, which write-back needs and a file did not name.
        added = batch.append_query(
            "spans",
            """SELECT * EXCLUDE (body) FROM arrived a ANTI JOIN known k
                ON a.content_hash = k.content_hash AND (a.project_id IS NULL OR a.project_id = k.project_id)
            WHERE trace_id NOT IN (SELECT trace_id FROM erasures) AND run_id NOT IN (SELECT run_id FROM erasures)""",
        )
        appended = f"(FROM spans WHERE batch = {batch.number})"
        only_those = "" if added == len(table) else f"SEMI JOIN {appended} USING (content_hash)"
        batch.append_query("content", f"SELECT content_hash AS hash, 'span' AS kind, body FROM arrived {only_those}")
        new = f"SELECT count(DISTINCT run_id) FROM {appended} ANTI JOIN known USING (run_id) WHERE is_root"
        return int(batch.value(new))


def _tables(spans: Iterable[Span]) -> Iterator[pa.Table]:
    rows: dict[str, tuple[Any, ...]] = {}
    size, failure = 0, None
    try:
        for run_id, trace_id, is_root, name, run_type, _, finished, project_id, payload in spans:
            body = canonical(payload)
            content_hash = hash_bytes(body)
            facts = (run_id, trace_id, is_root, name, run_type, payload.get("start_time"), finished, project_id)
            rows[content_hash] = (*facts, len(body), content_hash, body)
            size += len(body)
            if size > MOST_BYTES or len(rows) == MOST_ROWS:
                yield _table(rows)
                rows, size = {}, 0
    except ReconError as error:
        failure = error
    if rows:
        yield _table(rows)
    if failure:
        raise failure


def _table(rows: dict[str, tuple[Any, ...]]) -> pa.Table:
    table = pa.table(list(zip(*rows.values(), strict=True)), schema=_SCHEMA)
    position = _SCHEMA.get_field_index("started_at")
    # Arrow reads ISO text many times as fast as it converts Python's times.
    return table.set_column(position, "started_at", table["started_at"].cast(pa.timestamp("us", "UTC")))
