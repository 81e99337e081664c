"""Judged runs read back with the answer that they were judged on, whatever this release would map."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest

import pyarrow as pa

from recon_pipeline.contracts.pinned import load_snapshots
from recon_pipeline.core.records import parse_json
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.engine.subjects import evidence_of, with_turns
from recon_pipeline.engine.tasks import Judged, Task
from recon_pipeline.formats.traces.trace import Trace
from recon_pipeline.ledger import Reader
from recon_pipeline.ledger.reader import texts
from recon_pipeline.ledger.traces import Chunk, in_chunks, load_traces, turns_of

COLUMNS = "run_id, trace_id, contract_hash, outputs_hash, content_hash, batch"
"""Of `judgements`."""


def bound_tasks(reader: Reader, judgements: pa.Table, within: Iterable[int] = ()) -> list[Task | None]:
    """For rows with COLUMNS; None for an erased run. The trace of one that is `self_contained` is not loaded."""
    columns = [judgements[name].to_pylist() for name in COLUMNS.split(", ")]
    is_whole = judgements["self_contained"].to_pylist() if "self_contained" in judgements.column_names else []
    needed = {trace_id for trace_id, whole in zip_longest(columns[1], is_whole) if not whole}
    turns = turns_of(reader, judgements) if needed else {}
    needed |= {trace_id for own in turns.values() if own[0][1] in needed for _, trace_id in own}
    traces, details = load_traces(reader, needed, within), reader.bodies("judgement", columns[4], columns[5])

    def task(run_id: str, trace_id: str, contract_hash: str, outputs_hash: str, stored: str, batch: int) -> Task | None:
        if stored not in details or (trace_id in needed and trace_id not in traces):
            return None
        judged = Judged(outputs_hash, details[stored])
        bound = Task(run_id, traces.get(trace_id, []), [contract_hash], True, judged=judged)
        if trace_id in needed and (own := turns.get((run_id, batch))):
            return with_turns(bound, {turn: traces[its] for turn, its in own if its in traces})
        return bound

    return [task(*row) for row in zip(*columns, strict=True)]


def current_tasks(reader: Reader, contract: str, run_ids: Iterable[str]) -> dict[str, Task]:
    """By run id. An erased run is left out."""
    query = f"SELECT {COLUMNS} FROM current_judgements SEMI JOIN $runs USING (run_id) WHERE contract = $contract"
    judgements = reader.arrow(query, runs=texts("run_id", run_ids), contract=contract)
    return {task.run_id: task for task in bound_tasks(reader, judgements) if task}


def load_evidence(reader: Reader, contract: str, run_ids: Iterable[str]) -> dict[str, Evidence]:
    snapshots = load_snapshots(reader)
    return {
        run_id: evidence_of(task, snapshots[task.candidates[0]].terms)
        for run_id, task in current_tasks(reader, contract, run_ids).items()
    }


def judged_chunks(reader: Reader, contract: str, run_ids: pa.Table) -> list[Chunk]:
    """For reading more runs than fit in memory at once."""
    query = f"""SELECT {COLUMNS}, trace_batch FROM current_judgements SEMI JOIN $runs USING (run_id)
    WHERE contract = $contract ORDER BY trace_batch"""
    return in_chunks(reader, reader.arrow(query, runs=run_ids, contract=contract))


def evidence_in(reader: Reader, chunk: Chunk) -> Iterator[tuple[str, Evidence]]:
    """With each run's id. The ledger is read at once, and may be closed before they are taken."""
    snapshots, tasks = load_snapshots(reader), bound_tasks(reader, chunk.runs, chunk.batches)
    return ((task.run_id, evidence_of(task, snapshots[task.candidates[0]].terms)) for task in tasks if task)


def traces_by_run(reader: Reader, trace_ids: Mapping[str, str]) -> dict[str, Trace]:
    """`trace_ids` are by the id of a root, judged or not. An erased one is left out."""
    spans = load_traces(reader, trace_ids.values())
    return {run: Trace.assemble(map(parse_json, spans[one]), run) for run, one in trace_ids.items() if one in spans}
