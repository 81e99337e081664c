"""Fetching whole traces out of the spans."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from math import ceil

import pyarrow as pa

from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.ledger.database import ROW_GROUP
from recon_pipeline.ledger.reader import Reader, Row, in_batches
from recon_pipeline.records import parse_json
from recon_pipeline.scoring.mapping import Evidence
from recon_pipeline.scoring.trace import Trace

# A patch does not repeat its run's type, so one without a type may belong to a retriever or a tool.
IS_EVIDENCE = "(is_root OR run_type IS NULL OR run_type IN ('retriever', 'tool'))"
MOST_ROWS = 2 * ROW_GROUP
MOST_BYTES = 64 * 2**20
"""Of spans in memory at a time."""


@dataclass(frozen=True)
class Chunk:
    runs: pa.Table
    batches: set[int]
    """Those that hold spans of its traces."""

    def traces(self, reader: Reader) -> dict[str, list[str]]:
        return load_traces(reader, self.runs["trace_id"].to_pylist(), self.batches)


def in_chunks(reader: Reader, runs: pa.Table) -> list[Chunk]:
    """Rows with `trace_id` and `trace_batch`, in their order, cut so that the traces of each chunk fit in memory.

    Cuts fall between batches where they can, so that no batch is unpacked for two chunks.
    """
    if not len(runs):
        return []
    with reader.given("runs", runs.select(["trace_id", "trace_batch"])):
        stored = reader.pairs(
            "SELECT trace_batch, (sum(size), list(DISTINCT batch)) FROM runs JOIN spans USING (trace_id) GROUP BY 1"
        )
    bounds, position, rows, size = [0], 0, 0, 0
    order = runs["trace_batch"].to_pylist()
    for batch, alike in groupby(order):
        count, more = len(list(alike)), stored[batch][0]
        pieces = max(ceil(count / MOST_ROWS), ceil(more / (2 * MOST_BYTES)))
        if rows and (rows + count > MOST_ROWS or size + more > MOST_BYTES):
            bounds, rows, size = [*bounds, position], 0, 0
        bounds += [position + count * piece // pieces for piece in range(1, pieces)]
        position, rows, size = position + count, rows + count, size + more
    return [
        Chunk(runs.slice(start, end - start), {held for batch in set(order[start:end]) for held in stored[batch][1]})
        for start, end in pairwise([*bounds, position])
        if end > start
    ]


def load_traces(reader: Reader, trace_ids: Iterable[str], within: Iterable[int] = ()) -> dict[str, list[str]]:
    """The stored spans that judges read, as JSON and oldest first. An erased trace is left out.

    Naming the batches that they lie `within` spares a scan of all the others.
    """
    with reader.given("wanted", pa.table({"trace_id": pa.array(set(trace_ids), pa.string())})):
        reader.execute(
            f"""CREATE OR REPLACE TEMP TABLE wanted_spans AS
            SELECT trace_id, content_hash AS hash, batch FROM spans SEMI JOIN wanted USING (trace_id)
            WHERE {IS_EVIDENCE} AND {in_batches(within)}"""
        )
    # A span's content is in its own batch.
    batches = reader.column("SELECT DISTINCT batch FROM wanted_spans") or [0]
    found = reader.arrow(
        f"""SELECT trace_id, batch, hash, body
        FROM wanted_spans JOIN (FROM content WHERE kind = 'span' AND {in_batches(batches)}) USING (hash, batch)"""
    )
    order = found.select(["batch", "hash"]).append_column("position", pa.arange(0, len(found)))
    owners, bodies, traces = found["trace_id"].to_pylist(), found["body"].to_pylist(), defaultdict(list)
    for position in order.sort_by([("batch", "ascending"), ("hash", "ascending")])["position"].to_pylist():
        traces[owners[position]].append(bodies[position])
    return dict(traces)


def load_evidence(reader: Reader, runs: Sequence[Row], snapshots: Mapping[str, Snapshot]) -> dict[str, Evidence]:
    """By run id, for rows with `run_id`, `trace_id` and the `contract_hash` whose `map` applies."""
    traces = load_traces(reader, (run["trace_id"] for run in runs))
    return {
        run["run_id"]: Evidence(
            Trace.assemble(map(parse_json, traces[run["trace_id"]]), run["run_id"]),
            snapshots[run["contract_hash"]].terms.map,
        )
        for run in runs
        if run["trace_id"] in traces
    }
