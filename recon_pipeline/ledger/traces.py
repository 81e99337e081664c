"""Fetching whole traces out of the spans."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import pyarrow as pa

from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.ledger.reader import Reader, Row
from recon_pipeline.records import parse_json
from recon_pipeline.scoring.mapping import Evidence
from recon_pipeline.scoring.trace import Trace

# A patch does not repeat its run's type, so one without a type may belong to a retriever or a tool.
IS_EVIDENCE = "(is_root OR run_type IS NULL OR run_type IN ('retriever', 'tool'))"


def load_traces(reader: Reader, trace_ids: Iterable[str]) -> dict[str, list[str]]:
    """The stored spans that judges read, as JSON and oldest first. An erased trace is left out."""
    with reader.given("wanted", pa.table({"trace_id": pa.array(set(trace_ids), pa.string())})):
        reader.execute(
            f"""CREATE OR REPLACE TEMP TABLE wanted_spans AS
            SELECT trace_id, content_hash AS hash, batch FROM spans SEMI JOIN wanted USING (trace_id)
            WHERE {IS_EVIDENCE}"""
        )
    # A span's content is in its own batch; naming the batches spares decompressing all the others.
    batches = reader.column("SELECT DISTINCT batch FROM wanted_spans") or [0]
    found = reader.arrow(
        f"""SELECT trace_id, body, batch, hash FROM wanted_spans JOIN content c USING (hash, batch)
        WHERE c.kind = 'span' AND c.batch IN ({", ".join(map(str, batches))})"""
    ).sort_by([("batch", "ascending"), ("hash", "ascending")])
    traces = defaultdict(list)
    for trace_id, body in zip(found["trace_id"].to_pylist(), found["body"].to_pylist(), strict=True):
        traces[trace_id].append(body)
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
