"""The record of calls to judge models."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime

import pyarrow as pa

from recon_pipeline.ledger.batch import Contents
from recon_pipeline.ledger.connection import Ledger
from recon_pipeline.ledger.libraries import record_libraries
from recon_pipeline.ledger.snapshots import load_snapshots
from recon_pipeline.scoring.cluster import Cluster, ClusterModelClient, ClusterPool
from recon_pipeline.scoring.engine import Engine
from recon_pipeline.scoring.journal import append_call, read_calls
from recon_pipeline.scoring.model_client import Call, ModelClient
from recon_pipeline.scoring.tasks import Reply
from recon_pipeline.settings import JudgeSettings

_COLUMNS = ("request_hash", "run_id", "called_at", "reported_model", "input_tokens", "output_tokens")


class LedgerCallLog:
    """Replies go to a journal the moment they come, since the ledger stays closed during network calls."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._journal = ledger.path.with_name("model-replies.journal")

    def now(self) -> datetime:
        return self._ledger.clock()

    def replies(self, request_hashes: Collection[str]) -> dict[str, Reply]:
        asked = pa.table({"request_hash": pa.array(request_hashes, pa.string())})
        with self._ledger.read() as reader, reader.given("asked", asked):
            stored = reader.column("SELECT content_hash FROM model_calls SEMI JOIN asked USING (request_hash)")
            calls = reader.content("call", stored).values()
        return {call["request_hash"]: Reply(call["request_hash"], call["text"], call["failure"]) for call in calls}

    def spent_today(self) -> tuple[int, int]:
        with self._ledger.read() as reader:
            [spent] = reader.rows(
                """SELECT count(*) AS calls, coalesce(sum(input_tokens + output_tokens), 0) AS tokens
                FROM model_calls WHERE called_at >= date_trunc('day', $now)""",
                now=reader.now,
            )
        return spent["calls"], spent["tokens"]

    def keep(self, call: Call) -> None:
        append_call(self._journal, call)

    def flush(self) -> None:
        contents = Contents()
        rows = [
            {name: getattr(call, name) for name in _COLUMNS}
            | {"model": call.request["model"], "content_hash": contents.add(call)}
            for call in read_calls(self._journal)
        ]
        if rows:
            with self._ledger.write("model_calls") as batch, batch.given("calls", pa.Table.from_pylist(rows)):
                new = "FROM calls ANTI JOIN model_calls USING (content_hash)"
                batch.store("call", {key: contents[key] for key in batch.column(f"SELECT content_hash {new}")})
                batch.append_query("model_calls", f"SELECT DISTINCT * {new}")
        self._journal.unlink(missing_ok=True)


@contextmanager
def judging_paused(ledger: Ledger, cluster: Cluster | None) -> Iterator[LedgerCallLog]:
    """No other job judges meanwhile, and every reply that was paid for is in the ledger."""
    with ledger.exclusively("judging"):
        log = LedgerCallLog(ledger)
        if cluster:
            cluster.withdraw(log)
        log.flush()
        yield log


@contextmanager
def judging_engine(ledger: Ledger, limits: JudgeSettings, cluster: Cluster | None = None) -> Iterator[Engine]:
    """An engine for every pinned snapshot. One job has it at a time, so that no call is paid for twice."""
    with judging_paused(ledger, cluster) as log:
        with ledger.write("libraries") as batch:
            snapshots = load_snapshots(batch)
            record_libraries(batch, snapshots.values())
        model = ClusterModelClient(limits, log, cluster) if cluster else ModelClient(limits, log)
        with Engine(snapshots, model, ClusterPool(snapshots, cluster, log) if cluster else None) as engine:
            yield engine
