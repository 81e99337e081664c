"""An engine for the ledger's snapshots, which records its model calls there."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Protocol

import pyarrow as pa

from recon_pipeline.config.settings import JudgeSettings
from recon_pipeline.contracts.pinned import load_snapshots
from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.core.errors import ReconError
from recon_pipeline.engine.engine import Engine, Runner
from recon_pipeline.engine.libraries import record_libraries
from recon_pipeline.engine.model_client import Call, CallLog, ModelClient, append_call, read_calls
from recon_pipeline.engine.tasks import Reply
from recon_pipeline.ledger.batch import Contents
from recon_pipeline.ledger.connection import Ledger
from recon_pipeline.ledger.reader import texts

_COLUMNS = ("request_hash", "run_id", "called_at", "reported_model", "input_tokens", "output_tokens")


class Workers(Protocol):
    """Other machines that run evaluators and call models."""

    def pool(self, snapshots: Mapping[str, Snapshot], log: CallLog) -> Runner: ...
    def model_client(self, limits: JudgeSettings, log: CallLog) -> ModelClient: ...
    def withdraw(self, log: CallLog) -> None: ...


class WorkersDown(ReconError):
    """The work stays due, for a later job."""


class LedgerCallLog:
    """Replies go to a journal the moment they come, since the ledger stays closed during network calls."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._journal = ledger.path.with_name("model-replies.journal")

    def now(self) -> datetime:
        return self._ledger.clock()

    def replies(self, request_hashes: Collection[str]) -> dict[str, Reply]:
        asked = texts("request_hash", request_hashes)
        with self._ledger.read() as reader:
            stored = reader.column(
                "SELECT content_hash FROM model_calls SEMI JOIN $asked USING (request_hash)", asked=asked
            )
            calls = reader.content("call", stored).values()
        return {call["request_hash"]: Reply(call["request_hash"], call["text"], call["failure"]) for call in calls}

    def spent_today(self) -> tuple[int, int]:
        with self._ledger.read() as reader:
            [spent] = reader.rows(
                """SELECT count(*) AS calls, coalesce(sum(input_tokens + output_tokens), 0) AS tokens
                FROM model_calls WHERE date_trunc('day', called_at) = date_trunc('day', $now)""",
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
            with self._ledger.write("model_calls") as batch:
                query = "SELECT DISTINCT * FROM $calls ANTI JOIN model_calls USING (content_hash)"
                new = batch.arrow(query, calls=pa.Table.from_pylist(rows))
                batch.store("call", {key: contents[key] for key in new["content_hash"].to_pylist()})
                batch.append("model_calls", new)
        self._journal.unlink(missing_ok=True)


@contextmanager
def judging_paused(ledger: Ledger, workers: Workers | None) -> Iterator[LedgerCallLog]:
    """No other job judges meanwhile, and every reply that was paid for is in the ledger."""
    with ledger.exclusively("judging"):
        log = LedgerCallLog(ledger)
        if workers:
            workers.withdraw(log)
        log.flush()
        yield log


@contextmanager
def judging_engine(ledger: Ledger, limits: JudgeSettings, workers: Workers | None = None) -> Iterator[Engine]:
    """An engine for every pinned snapshot. One job has it at a time, so that no call is paid for twice."""
    with judging_paused(ledger, workers) as log:
        with ledger.write("libraries") as batch:
            snapshots = load_snapshots(batch)
            record_libraries(batch, snapshots.values())
        model = workers.model_client(limits, log) if workers else ModelClient(limits, log)
        with Engine(snapshots, model, workers.pool(snapshots, log) if workers else None) as engine:
            yield engine
