"""The record of calls to judge models."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

import msgspec
import pyarrow as pa

from recon_pipeline.ledger.batch import Contents
from recon_pipeline.ledger.connection import Ledger
from recon_pipeline.ledger.snapshots import load_snapshots
from recon_pipeline.scoring.engine import Engine
from recon_pipeline.scoring.model_client import Call, ModelClient
from recon_pipeline.scoring.tasks import Reply
from recon_pipeline.settings import JudgeSettings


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
        journal = os.open(self._journal, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            os.write(journal, b"\n" + msgspec.json.encode(call))
        finally:
            os.close(journal)

    def flush(self) -> None:
        if not self._journal.exists():
            return
        contents, rows = Contents(), []
        for line in self._journal.read_bytes().splitlines():
            with suppress(msgspec.DecodeError):  # the line that a kill cut short
                call = msgspec.json.decode(line, type=Call)
                columns = (
                    "request_hash",
                    "run_id",
                    "called_at",
                    "reported_model",
                    "input_tokens",
                    "output_tokens",
                )
                row = {name: getattr(call, name) for name in columns}
                rows.append(row | {"model": call.request["model"], "content_hash": contents.add(call)})
        if rows:
            with self._ledger.write("model_calls") as batch, batch.given("calls", pa.Table.from_pylist(rows)):
                if batch.append_query("model_calls", "FROM calls ANTI JOIN model_calls USING (content_hash)"):
                    batch.store("call", contents)
        self._journal.unlink()


@contextmanager
def judging_engine(ledger: Ledger, limits: JudgeSettings) -> Iterator[Engine]:
    """An engine for every pinned snapshot. One job has it at a time, so that no call is paid for twice."""
    with ledger.exclusively("judging"):
        log = LedgerCallLog(ledger)
        log.flush()
        with ledger.read() as reader:
            snapshots = load_snapshots(reader)
        with Engine(snapshots, ModelClient(limits, log)) as engine:
            yield engine
