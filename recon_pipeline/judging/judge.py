"""Judging whatever the ledger says is still to be judged."""

import logging
from collections.abc import Callable, Collection
from datetime import datetime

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
from recon_pipeline.judging.recording import record_judgements
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.model_calls import judging_engine
from recon_pipeline.ledger.traces import load_traces
from recon_pipeline.records import Problem, Report
from recon_pipeline.scoring.engine import Engine
from recon_pipeline.scoring.tasks import Task
from recon_pipeline.settings import JudgeSettings

log = logging.getLogger(__name__)

CHUNK = 20_000


def judge_runs(ledger: Ledger, limits: JudgeSettings, rejudge: Collection[str] = ()) -> Report:
    """`rejudge` names contracts whose runs move to the snapshot now in force."""
    report = Report()
    with judging_engine(ledger, limits) as engine:
        with ledger.read() as reader:
            # A snapshot pinned since the engine was made waits for the next job.
            histories = [h for h in pin_histories(reader) if {*h.hashes} <= {*engine.snapshots, None}]
        in_force = [history.contract for history in histories if history.hashes[-1]]
        for name in set(rejudge) - set(in_force):
            report.problems.append(Problem("rejudge", f"no contract `{name}` is in force. {suggest(name, in_force)}"))
        for history in histories:
            report.counts["runs"] += _sweep(ledger, engine, history)
            if history.contract in rejudge and history.hashes[-1]:
                report.counts["rejudged"] += _rejudge(ledger, engine, history.contract, history.hashes[-1])
        report += judge_gate_cases(ledger, engine) + probe_judges(ledger, engine) + engine.report()
    with ledger.read() as reader:
        for contract, count in runs_on_older_snapshots(reader).items():
            report.notes.append(
                f"{contract}: {count:,} runs stay on older snapshots"
                + (
                    ", as today's does not select them."
                    if contract in rejudge
                    else f". `recon rejudge {contract}` moves them to today's."
                )
            )
    return report


def _sweep(ledger: Ledger, engine: Engine, history: History) -> int:
    with ledger.read() as reader:
        since = swept_through(reader, history)
        through = reader.value("SELECT coalesce(max(batch), 0) FROM spans")
        due = runs_to_judge(reader, history.contract, since)
    judged = _judge(ledger, engine, history.contract, due, history.candidates)
    if through > since:
        with ledger.write("sweeps") as batch:
            batch.append("sweeps", [{"contract": history.contract, "pin": history.last_pin, "through": through}])
    return judged


def _rejudge(ledger: Ledger, engine: Engine, contract: str, contract_hash: str) -> int:
    with ledger.read() as reader:
        due = runs_to_rejudge(reader, contract, contract_hash)
    return _judge(ledger, engine, contract, due, lambda _: [contract_hash])


def _judge(
    ledger: Ledger, engine: Engine, contract: str, due: pa.Table, candidates: Callable[[datetime], list[str]]
) -> int:
    judged = 0
    for start in range(0, len(due), CHUNK):
        runs = due.slice(start, CHUNK).to_pylist()
        with ledger.read() as reader:
            traces = load_traces(reader, (run["trace_id"] for run in runs))
        runs = [run for run in runs if run["trace_id"] in traces]
        tasks = [
            Task(run["run_id"], traces[run["trace_id"]], [run["contract_hash"]], bound=True)
            if run["contract_hash"]
            else Task(run["run_id"], traces[run["trace_id"]], candidates(run["started_at"]))
            for run in runs
        ]
        selected = [(run, result) for run, result in zip(runs, engine.run(tasks), strict=True) if result]
        with ledger.write("judgements") as batch:
            judged += record_judgements(batch, selected, engine.snapshots)
        if len(due) > CHUNK:
            log.info("%s: %s of %s runs looked at", contract, f"{min(start + CHUNK, len(due)):,}", f"{len(due):,}")
    return judged
