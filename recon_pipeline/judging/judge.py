"""Judging whatever the ledger says is still to be judged."""

import logging
from collections.abc import Callable, Collection

import pyarrow as pa

from recon_pipeline.errors import suggest
from recon_pipeline.judging.binding import (
    History,
    pin_histories,
    runs_on_older_snapshots,
    runs_to_judge,
    runs_to_rejudge,
    swept_through,
)
from recon_pipeline.judging.gate_cases import judge_gate_cases
from recon_pipeline.judging.probing import probe_judges
from recon_pipeline.judging.recording import Judgements
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.model_calls import judging_engine
from recon_pipeline.ledger.traces import Chunk, in_chunks
from recon_pipeline.overlap import overlapped
from recon_pipeline.records import Problem, Report
from recon_pipeline.scoring.cluster import Cluster, WorkersDown
from recon_pipeline.scoring.engine import Engine
from recon_pipeline.scoring.tasks import Assessment, Task
from recon_pipeline.settings import JudgeSettings

log = logging.getLogger(__name__)


def judge_runs(
    ledger: Ledger, limits: JudgeSettings, rejudge: Collection[str] = (), cluster: Cluster | None = None
) -> Report:
    """`rejudge` names contracts whose runs move to the snapshot now in force."""
    report = Report()
    with judging_engine(ledger, limits, cluster) as engine:
        with ledger.read() as reader:
            # A snapshot pinned since the engine was made waits for the next job.
            histories = [h for h in pin_histories(reader) if {*h.hashes} <= {*engine.snapshots, None}]
        in_force = [history.contract for history in histories if history.hashes[-1]]
        for name in set(rejudge) - set(in_force):
            report.problems.append(Problem("rejudge", f"no contract `{name}` is in force. {suggest(name, in_force)}"))
        try:
            for history in histories:
                report.counts["runs"] += _sweep(ledger, engine, history)
                if history.contract in rejudge and history.hashes[-1]:
                    report.counts["rejudged"] += _rejudge(ledger, engine, history.contract, history.hashes[-1])
            report += judge_gate_cases(ledger, engine) + probe_judges(ledger, engine)
        except WorkersDown as error:
            report.problems.append(Problem("workers", str(error)))
        report += engine.report()
    with ledger.read() as reader:
        for contract, count in runs_on_older_snapshots(reader).items():
            report.notes.append(
                f"{contract}: {count:,} runs stay on older snapshots"
                + (
                    ", as today's does not select them, or their value is erased."
                    if contract in rejudge
                    else f". `recon rejudge {contract}` moves them to today's."
                )
            )
    return report


def _sweep(ledger: Ledger, engine: Engine, history: History) -> int:
    with ledger.read() as reader:
        since = swept_through(reader, history)
        through = reader.value("SELECT coalesce(max(batch), 0) FROM spans")
        due = in_chunks(reader, runs_to_judge(reader, history.contract, since))
    judged = _judge(ledger, engine, history.contract, due, history.candidates)
    if through > since:
        with ledger.write("sweeps") as batch:
            batch.append("sweeps", [{"contract": history.contract, "pin": history.last_pin, "through": through}])
    return judged


def _rejudge(ledger: Ledger, engine: Engine, contract: str, contract_hash: str) -> int:
    with ledger.read() as reader:
        due = in_chunks(reader, runs_to_rejudge(reader, contract, contract_hash))
    return _judge(ledger, engine, contract, due, lambda _: [contract_hash])


def _judge(
    ledger: Ledger, engine: Engine, contract: str, chunks: list[Chunk], candidates: Callable[[int], list[str]]
) -> int:
    def load(chunk: Chunk) -> tuple[pa.Table, list[Task]]:
        runs = chunk.runs
        run_ids, trace_ids, bound_to = (runs[name].to_pylist() for name in ("run_id", "trace_id", "contract_hash"))
        starts = runs["started_at"].cast(pa.int64()).to_pylist()
        with ledger.read() as reader:
            traces = chunk.traces(reader)
        tasks = [
            Task(run_id, traces[trace_id], [contract_hash] if contract_hash else candidates(start), bool(contract_hash))
            for run_id, trace_id, contract_hash, start in zip(run_ids, trace_ids, bound_to, starts, strict=True)
            if trace_id in traces
        ]
        return runs.filter([trace_id in traces for trace_id in trace_ids]), tasks

    def record(done: tuple[pa.Table, list[Assessment | None]]) -> int:
        judgements = Judgements.of(*done, engine.snapshots)
        with ledger.write("judgements") as batch:
            return judgements.record(batch)

    assessed = ((runs, engine.run(tasks)) for runs, tasks in overlapped(load, chunks))
    judged, looked_at, total = 0, 0, sum(len(chunk.runs) for chunk in chunks)
    for chunk, news in zip(chunks, overlapped(record, assessed), strict=True):
        judged, looked_at = judged + news, looked_at + len(chunk.runs)
        if len(chunks) > 1:
            log.info("%s: %s of %s runs looked at", contract, f"{looked_at:,}", f"{total:,}")
    return judged
