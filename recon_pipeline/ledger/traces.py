"""Fetching whole traces out of the spans."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, pairwise
from math import ceil

import pyarrow as pa

from recon_pipeline.core.portions import PORTION_BYTES
from recon_pipeline.ledger.database import ROW_GROUP
from recon_pipeline.ledger.reader import Reader, Table, in_batches, texts

# A patch does not repeat its run's type, so one without a type may belong to a retriever or a tool.
# Another tracer's root is put together from all its spans.
_IS_EVIDENCE = """is_root OR is_read OR run_type IS NULL OR run_type IN ('retriever', 'tool') OR tracer IS NOT NULL
    OR (trace_guessed AND run_id = trace_id)"""
EVIDENCE = Table(f"(FROM spans WHERE {_IS_EVIDENCE})")
"""The spans whose arrival has a run judged again."""
_SIZES = f"""SELECT j.run_id, sum(size)::BIGINT AS size
FROM (FROM current_judgements WHERE contract = $contract) j LEFT JOIN turns t USING (run_id, contract, batch)
JOIN (FROM spans WHERE {_IS_EVIDENCE}) s ON s.trace_id = coalesce(t.trace_id, j.trace_id) GROUP BY 1"""
MAX_ROWS = 2 * ROW_GROUP
SAMPLE_BYTES = 300 * 2**20
"""Of the traces of a sample that is held whole."""


@dataclass(frozen=True)
class Chunk:
    runs: pa.Table
    batches: set[int]
    """Those that hold spans of its traces."""


def in_chunks(reader: Reader, runs: pa.Table, turns: pa.Table | None = None, times: int = 1) -> list[Chunk]:
    """Rows with `run_id`, `trace_id` and `trace_batch`, in order, cut so that the traces of each chunk fit in memory.

    Cuts fall between batches where they can, so that no batch is unpacked for two chunks.
    `turns` has the `run_id` and `trace_id` for each turn of conversations that are not recorded yet.
    Chunks are so many `times` as large as usual.
    """
    if not len(runs):
        return []
    stored = reader.pairs(
        """SELECT trace_batch, (sum(size), list(DISTINCT batch)) FROM (
            SELECT trace_batch, trace_id FROM $runs
            UNION ALL SELECT DISTINCT trace_batch, t.trace_id FROM $runs r JOIN $turns t USING (run_id)
            WHERE t.trace_id <> r.trace_id
        ) JOIN spans USING (trace_id) GROUP BY 1""",
        runs=runs.select(["run_id", "trace_id", "trace_batch"]),
        turns=Table("turns") if turns is None else turns,
    )
    bounds, position, rows, size = [0], 0, 0, 0
    most_rows, most_bytes = times * MAX_ROWS, times * PORTION_BYTES
    order = runs["trace_batch"].to_pylist()
    for batch, alike in groupby(order):
        count, more = len(list(alike)), stored[batch][0]
        pieces = max(ceil(count / most_rows), ceil(more / (2 * most_bytes)))
        if rows and (rows + count > most_rows or size + more > most_bytes):
            bounds, rows, size = [*bounds, position], 0, 0
        bounds += [position + count * piece // pieces for piece in range(1, pieces)]
        position, rows, size = position + count, rows + count, size + more
    return [
        Chunk(runs.slice(start, end - start), {held for batch in set(order[start:end]) for held in stored[batch][1]})
        for start, end in pairwise([*bounds, position])
        if end > start
    ]


def turns_of(reader: Reader, judgements: pa.Table) -> dict[tuple[str, int], list[tuple[str, str]]]:
    """By the run id and batch of each judgement of a conversation: its turns' run and trace ids."""
    return reader.pairs(
        """SELECT (run_id, batch), list((turn_id, trace_id) ORDER BY position)
        FROM turns SEMI JOIN $judgements USING (run_id, batch) GROUP BY run_id, batch""",
        judgements=judgements.select(["run_id", "batch"]),
    )


def load_traces(reader: Reader, trace_ids: Iterable[str], within: Iterable[int] = ()) -> dict[str, list[str]]:
    """The stored spans that judges read, as JSON and oldest first. An erased trace is left out.

    Naming the batches that they are `within` saves a scan of all the others.
    """
    if not len(wanted := texts("trace_id", trace_ids)):
        return {}
    reader.execute(
        f"""CREATE OR REPLACE TEMP TABLE wanted_spans AS
        WITH held AS (FROM spans SEMI JOIN $wanted USING (trace_id) WHERE {in_batches(within)})
        SELECT trace_id, content_hash AS hash, batch FROM held
        WHERE {_IS_EVIDENCE} OR run_id IN (SELECT run_id FROM held WHERE is_read)
            -- Format 1 did not record which children failed.
            OR (is_read IS NULL AND run_type = 'chain')""",
        wanted=wanted,
    )
    # A span's content is in its own batch.
    batches = reader.column("SELECT DISTINCT batch FROM wanted_spans") or [0]
    found = reader.arrow(
        f"""SELECT trace_id, batch, hash, body, whole_size
        FROM wanted_spans JOIN (FROM content WHERE kind = 'span' AND {in_batches(batches)}) USING (hash, batch)"""
    )
    owners, bodies = found["trace_id"].to_pylist(), found["body"].to_pylist()
    if large := {content_hash: body.decode() for content_hash, body in reader.put_together(found)}:
        bodies = list(map(large.get, found["hash"].to_pylist(), bodies))
    if len(traces := {owner: [body] for owner, body in zip(owners, bodies, strict=True)}) == len(bodies):
        return traces
    traces = {owner: [] for owner in traces}
    order = found.select(["batch", "hash"]).append_column("position", pa.arange(0, len(found)))
    for position in order.sort_by([("batch", "ascending"), ("hash", "ascending")])["position"].to_pylist():
        traces[owners[position]].append(bodies[position])
    return traces


def trace_sizes(reader: Reader, contract: str, run_ids: Iterable[str]) -> dict[str, int]:
    """In bytes, of judged runs and conversations."""
    query = f"SELECT run_id, size FROM ({_SIZES}) SEMI JOIN $runs USING (run_id)"
    return reader.pairs(query, contract=contract, runs=texts("run_id", run_ids))


def runs_that_fit(reader: Reader, contract: str) -> int:
    """How many of a contract's runs a sample may have."""
    return max(1, int(SAMPLE_BYTES / (reader.value(f"SELECT avg(size) FROM ({_SIZES})", contract=contract) or 1)))


def spans_holding(reader: Reader, wanted: pa.Table) -> pa.Table:
    """`wanted` has `run_id` and `text`. Gives each `run_id` with the `content_hash` of every span that has its text."""
    small = reader.arrow(
        "SELECT run_id, hash AS content_hash FROM content JOIN $wanted ON contains(body, text) WHERE kind = 'span'",
        wanted=wanted,
    )
    sought = [(row["run_id"], row["text"].encode()) for row in wanted.to_pylist()]
    large = reader.arrow("SELECT hash, batch, whole_size FROM content WHERE kind = 'span' AND whole_size > 0")
    found = [
        {"run_id": run_id, "content_hash": content_hash}
        for content_hash, body in (reader.put_together(large) if sought else ())
        for run_id, text in sought
        if text in body
    ]
    return pa.concat_tables([small, pa.Table.from_pylist(found, small.schema)])
