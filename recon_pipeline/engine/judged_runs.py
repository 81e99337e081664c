"""Judged runs read back with the answer that they were judged on, whatever this release would map."""

from collections.abc import Iterable
from itertools import zip_longest

import pyarrow as pa

from recon_pipeline.contracts.pinned import load_snapshots
from recon_pipeline.engine.mapping import Evidence, trace_of
from recon_pipeline.engine.tasks import Judged, Task
from recon_pipeline.ledger import Reader
from recon_pipeline.ledger.reader import texts
from recon_pipeline.ledger.traces import load_traces

COLUMNS = "run_id, trace_id, contract_hash, outputs_hash, content_hash, batch"
"""Of `judgements`."""


def bound_tasks(reader: Reader, judgements: pa.Table, within: Iterable[int] = ()) -> list[Task | None]:
    """For rows with COLUMNS; None for an erased run. The trace of one that is `self_contained` is not loaded."""
    columns = [judgements[name].to_pylist() for name in COLUMNS.split(", ")]
    is_whole = judgements["self_contained"].to_pylist() if "self_contained" in judgements.column_names else []
    needed = {trace_id for trace_id, whole in zip_longest(columns[1], is_whole) if not whole}
    traces, details = load_traces(reader, needed, within), reader.bodies("judgement", columns[4], columns[5])
    return [
        Task(run_id, traces.get(trace_id, []), [contract_hash], True, judged=Judged(outputs_hash, details[stored]))
        if stored in details and (trace_id in traces or trace_id not in needed)
        else None
        for run_id, trace_id, contract_hash, outputs_hash, stored, _ in zip(*columns, strict=True)
    ]


def current_tasks(reader: Reader, contract: str, run_ids: Iterable[str]) -> dict[str, Task]:
    """By run id. An erased run is left out."""
    query = f"SELECT {COLUMNS} FROM current_judgements SEMI JOIN $runs USING (run_id) WHERE contract = $contract"
    judgements = reader.arrow(query, runs=texts("run_id", run_ids), contract=contract)
    return {task.run_id: task for task in bound_tasks(reader, judgements) if task}


def load_evidence(reader: Reader, contract: str, run_ids: Iterable[str]) -> dict[str, Evidence]:
    snapshots = load_snapshots(reader)
    return {
        run_id: Evidence.of(task, trace_of(task), snapshots[task.candidates[0]].terms)
        for run_id, task in current_tasks(reader, contract, run_ids).items()
    }
