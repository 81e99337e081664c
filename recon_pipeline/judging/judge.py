"""Judging whatever the ledger says is still to be judged."""

import logging
from collections.abc import Callable, Collection

import pyarrow as pa

from recon_pipeline.core.errors import ReconError, suggest
from recon_pipeline.core.overlap import overlapped
from recon_pipeline.core.records import Report
from recon_pipeline.engine.engine import Engine
from recon_pipeline.engine.recording import Judgements
from recon_pipeline.engine.subjects import with_turns
from recon_pipeline.engine.tasks import Assessment, Task
from recon_pipeline.judging.binding import (
    History,
    pin_histories,
    runs_on_older_snapshots,
    runs_to_judge,
    runs_to_rejudge,
    swept_through,
)
from recon_pipeline.judging.grouping import Grouping
from recon_pipeline.judging.retries import retry_tasks
from recon_pipeline.ledger import Ledger, Reader, Row
from recon_pipeline.ledger.traces import Chunk, in_chunks, load_traces

log = logging.getLogger(__name__)

_LAST_SPANS = "SELECT coalesce(max(batch), 0) FROM spans"


def judge_runs(ledger: Ledger, engine: Engine, rejudge: Collection[str] = ()) -> Report:
    """`rejudge` names contracts whose runs move to the current snapshot."""
    report = Report()
    with ledger.read() as reader:
        # A snapshot pinned since the engine was made waits for the next job.
        histories = [h for h in pin_histories(reader) if {*h.hashes} <= {*engine.snapshots, None}]
        busy = _may_have_work(reader, engine, histories)
    active = [history.contract for history in histories if history.hashes[-1]]
    if (name := min(set(rejudge) - set(active), default=None)) is not None:
        raise ReconError(f"cannot rejudge `{name}`: no such contract is active. {suggest(name, active)}")
    for history in histories:
        report.counts["runs"] += (judged := _sweep(ledger, engine, history) if history.contract in busy else 0)
        report.done += [f"judged {judged:,} {history.contract} run{'s' * (judged != 1)}"] * bool(judged)
        if history.contract in rejudge and history.hashes[-1]:
            report.counts["rejudged"] += (judged := _rejudge(ledger, engine, history, history.hashes[-1]))
            report.done.append(f"rejudged {judged:,} {history.contract} run{'s' * (judged != 1)}")
    with ledger.read() as reader:
        for contract, count in runs_on_older_snapshots(reader).items():
            why = ", as today's does not select them, or their value is erased."
            advice = why if contract in rejudge else f". `recon rejudge {contract}` moves them to today's."
            report.notes.append(f"{contract}: {count:,} runs stay on older snapshots{advice}")
    return report


def _may_have_work(reader: Reader, engine: Engine, histories: list[History]) -> set[str]:
    """In one look, so that an idle contract costs next to nothing."""
    through, swept = reader.value(_LAST_SPANS), swept_through(reader)
    waiting = reader.column("SELECT DISTINCT contract FROM judgements WHERE deferred")
    return {
        one.contract
        for one in histories
        if swept.get((one.contract, one.last_pin), 0) < through
        or one.contract in waiting
        or _has_conversations(engine, one)
    }


def _sweep(ledger: Ledger, engine: Engine, history: History) -> int:
    with ledger.read() as reader:
        since, through = swept_through(reader).get((history.contract, history.last_pin), 0), reader.value(_LAST_SPANS)
        due = runs_to_judge(reader, history.contract, since)
    judged = _judge(ledger, engine, history, due, history.candidates)
    if through > since:
        with ledger.write("sweeps") as batch:
            batch.append("sweeps", [{"contract": history.contract, "pin": history.last_pin, "through": through}])
    return judged


def _rejudge(ledger: Ledger, engine: Engine, history: History, contract_hash: str) -> int:
    with ledger.read() as reader:
        due = runs_to_rejudge(reader, history.contract, contract_hash)
    checks = list(engine.snapshots[contract_hash].terms.checks)
    return _judge(ledger, engine, history, due, lambda _: [contract_hash], ask_again=checks)


def _has_conversations(engine: Engine, history: History) -> bool:
    return any(engine.snapshots[one].terms.conversation for one in history.hashes if one)


def _judge(
    ledger: Ledger,
    engine: Engine,
    history: History,
    due: pa.Table,
    candidates: Callable[[int], list[str]],
    ask_again: list[str] | None = None,
) -> int:
    if not len(due):
        return 0
    contract, turns = history.contract, None
    if _has_conversations(engine, history):
        due = Grouping(ledger, engine.snapshots, contract, candidates).subjects(due)
    with ledger.read() as reader:
        if "turns" in due.column_names:
            turns = reader.arrow("SELECT run_id, unnest(turns).trace_id AS trace_id FROM $due", due=due)
        chunks = in_chunks(reader, due, turns)

    def load(chunk: Chunk) -> tuple[pa.Table, list[Task]]:
        runs = chunk.runs
        run_ids, trace_ids, bound_to = (runs[name].to_pylist() for name in ("run_id", "trace_id", "contract_hash"))
        starts = runs["started_at"].cast(pa.int64()).to_pylist()
        conversations = _conversations(runs)
        wanted = trace_ids + [turn["trace_id"] for one in conversations.values() for turn in one["turns"]]
        with ledger.read() as reader:
            traces = load_traces(reader, wanted, chunk.batches)
            deferred = runs["run_id"].filter(runs["keeps_answer"]).to_pylist()
            retries = retry_tasks(reader, engine.snapshots, contract, deferred) if deferred else {}
        tasks = [
            retries.get(run_id)
            or Task(run_id, traces[trace_id], [bound] if bound else candidates(start), bool(bound), ask_again=ask_again)
            for run_id, trace_id, bound, start in zip(run_ids, trace_ids, bound_to, starts, strict=True)
            if trace_id in traces
        ]
        for task in tasks if conversations else ():
            if one := conversations.get(task.run_id):
                task.is_ongoing = one["ongoing_until"] is not None
                with_turns(task, {turn["turn_id"]: traces[turn["trace_id"]] for turn in one["turns"]})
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


def _conversations(runs: pa.Table) -> dict[str, Row]:
    if "turns" not in runs.column_names:
        return {}
    return {row["run_id"]: row for row in runs.select(["run_id", "turns", "ongoing_until"]).to_pylist() if row["turns"]}
