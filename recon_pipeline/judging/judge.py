"""Judging whatever the ledger says is still to be judged."""

import logging
from collections.abc import Callable, Collection

import pyarrow as pa

from recon_pipeline.core.errors import suggest
from recon_pipeline.core.overlap import overlapped
from recon_pipeline.core.records import Problem, Report
from recon_pipeline.engine.engine import Engine
from recon_pipeline.engine.recording import Judgements
from recon_pipeline.engine.tasks import Assessment, Task
from recon_pipeline.judging.binding import (
    History,
    pin_histories,
    runs_on_older_snapshots,
    runs_to_judge,
    runs_to_rejudge,
    swept_through,
)
from recon_pipeline.judging.retries import retry_tasks
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.traces import Chunk, in_chunks, load_traces

log = logging.getLogger(__name__)


def judge_runs(ledger: Ledger, engine: Engine, rejudge: Collection[str] = ()) -> Report:
    """`rejudge` names contracts whose runs move to the current snapshot."""
    report = Report()
    with ledger.read() as reader:
        # A snapshot pinned since the engine was made waits for the next job.
        histories = [h for h in pin_histories(reader) if {*h.hashes} <= {*engine.snapshots, None}]
    active = [history.contract for history in histories if history.hashes[-1]]
    for name in set(rejudge) - set(active):
        report.problems.append(Problem("rejudge", f"no contract `{name}` is active. {suggest(name, active)}"))
    for history in histories:
        report.counts["runs"] += _sweep(ledger, engine, history)
        if history.contract in rejudge and history.hashes[-1]:
            report.counts["rejudged"] += _rejudge(ledger, engine, history.contract, history.hashes[-1])
    with ledger.read() as reader:
        for contract, count in runs_on_older_snapshots(reader).items():
            why = ", as today's does not select them, or their value is erased."
            advice = why if contract in rejudge else f". `recon rejudge {contract}` moves them to today's."
            report.notes.append(f"{contract}: {count:,} runs stay on older snapshots{advice}")
    return report


def _sweep(ledger: Ledger, engine: Engine, history: History) -> int:
    with ledger.read() as reader:
        since = swept_through(reader, history)
        through = reader.value("SELECT coalesce(max(batch), 0) FROM spans")
        if through == since and not reader.value("SELECT bool_or(deferred) FROM judgements"):
            return 0
        due = in_chunks(reader, runs_to_judge(reader, history.contract, since))
    judged = _judge(ledger, engine, history.contract, due, history.candidates)
    if through > since:
        with ledger.write("sweeps") as batch:
            batch.append("sweeps", [{"contract": history.contract, "pin": history.last_pin, "through": through}])
    return judged


def _rejudge(ledger: Ledger, engine: Engine, contract: str, contract_hash: str) -> int:
    with ledger.read() as reader:
        due = in_chunks(reader, runs_to_rejudge(reader, contract, contract_hash))
    checks = list(engine.snapshots[contract_hash].terms.checks)
    return _judge(ledger, engine, contract, due, lambda _: [contract_hash], ask_again=checks)


def _judge(
    ledger: Ledger,
    engine: Engine,
    contract: str,
    chunks: list[Chunk],
    candidates: Callable[[int], list[str]],
    ask_again: list[str] | None = None,
) -> int:
    def load(chunk: Chunk) -> tuple[pa.Table, list[Task]]:
        runs = chunk.runs
        run_ids, trace_ids, bound_to = (runs[name].to_pylist() for name in ("run_id", "trace_id", "contract_hash"))
        starts = runs["started_at"].cast(pa.int64()).to_pylist()
        with ledger.read() as reader:
            traces = load_traces(reader, trace_ids, chunk.batches)
            deferred = runs["run_id"].filter(runs["keeps_answer"]).to_pylist()
            retries = retry_tasks(reader, engine.snapshots, contract, deferred) if deferred else {}
        tasks = [
            retries.get(run_id)
            or Task(run_id, traces[trace_id], [bound] if bound else candidates(start), bool(bound), ask_again=ask_again)
            for run_id, trace_id, bound, start in zip(run_ids, trace_ids, bound_to, starts, strict=True)
            if trace_id in traces
        ]
        return runs.filter([trace_id in traces for trace_id in trace_ids]), tasks

    def record(done: tuple[pa.Table, list[Assessment | None]]) -> int:
        judgements = Judgements.of(*done, engine.snapshots)
        with ledger.write("judgements") as batch:
            return judgements.record(batch)

    assessed = ((runs, engine.run(tasks)) for runs, tasks in overlapped(load, chunks))
    judged, looked_at, total = 0, 0, sum(len(chunk.runs) for chunk in chunks)
    for chunk, new in zip(chunks, overlapped(record, assessed), strict=True):
        judged, looked_at = judged + new, looked_at + len(chunk.runs)
        if len(chunks) > 1:
            log.info("%s: %s of %s runs looked at", contract, f"{looked_at:,}", f"{total:,}")
    return judged
