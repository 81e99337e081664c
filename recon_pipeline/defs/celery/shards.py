"""A shard of work in the folder that machines share, and what a worker does with it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import pyarrow as pa
from filelock import FileLock, Timeout

from recon_pipeline.config.settings import JudgeSettings
from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.core.files import written_whole
from recon_pipeline.core.times import utc_now
from recon_pipeline.engine.model_client import Call, Deferred, ModelClient, append_call, read_calls
from recon_pipeline.engine.pool import Pool
from recon_pipeline.engine.tasks import Reply, Request, Task

Item = TypeVar("Item")


class Evaluate(msgspec.Struct, tag=True):
    """The shard's rows are tasks."""

    snapshots: dict[str, str]


class Ask(msgspec.Struct, tag=True):
    """The shard's rows are requests to a model. `tokens` is its share of what is left of the day's cap."""

    tokens: int
    concurrency: int


class Asked(msgspec.Struct):
    """What became of a request. A reply itself is in the shard's journal."""

    deferred: str | None = None
    obstacles: dict[str, str] = {}


@dataclass(frozen=True)
class Shard:
    folder: Path

    @property
    def journal(self) -> Path:
        return self.folder / "replies.journal"

    def give(self, order: Evaluate | Ask, rows: Sequence[Any]) -> None:
        self.folder.mkdir(0o770, parents=True)  # a worker may be another user of the group
        (self.folder / "order.json").write_bytes(msgspec.json.encode(order))
        _write(self.folder / "work.parquet", rows)

    def results(self, kind: Any) -> list[Any]:
        return _read(self.folder / "results.parquet", kind)

    @property
    def is_done(self) -> bool:
        return (self.folder / "results.parquet").exists()

    @property
    def was_started(self) -> bool:
        return (self.folder / "started").exists()

    @property
    def is_being_worked_on(self) -> bool:
        """The lock ends with its holder, however that dies."""
        try:
            with FileLock(self.folder / "lock", timeout=0):
                return False
        except Timeout:
            return True

    def offer_again(self) -> None:
        (self.folder / "started").unlink(missing_ok=True)

    def work(self) -> None:
        if not self.folder.is_dir():
            raise FileNotFoundError(f"{self.folder} is not here: it was withdrawn, or this machine has not mounted it")
        with FileLock(self.folder / "lock"):
            (self.folder / "started").touch()
            if self.is_done:
                return
            order = msgspec.json.decode((self.folder / "order.json").read_bytes(), type=Evaluate | Ask)
            results = self._evaluate(order) if isinstance(order, Evaluate) else self._ask(order)
            if self.folder.is_dir():
                _write(self.folder / "results.parquet", results)

    def _evaluate(self, order: Evaluate) -> Sequence[Any]:
        pool = Pool({key: Snapshot.restore(key, body) for key, body in order.snapshots.items()})
        try:
            return pool.run(_read(self.folder / "work.parquet", Task))
        finally:
            pool.close()

    def _ask(self, order: Ask) -> list[Asked]:
        requests = dict(_read(self.folder / "work.parquet", tuple[Request, str]))
        limits = JudgeSettings(daily_calls=len(requests), daily_tokens=order.tokens, concurrency=order.concurrency)
        client = ModelClient(limits, _ShardLog(self.journal))
        answers = client.answer(requests)
        return [
            Asked(str(answer), client.obstacles) if isinstance(answer := answers[request.hash], Deferred) else Asked()
            for request in requests
        ]


@dataclass(frozen=True)
class _ShardLog:
    """A worker that takes a shard over finds here what the last one paid for.

    Once the shard is withdrawn, `keep` fails, and that stops the worker from paying for more.
    """

    journal: Path

    def now(self) -> datetime:
        return utc_now()

    def replies(self, request_hashes: Collection[str]) -> dict[str, Reply]:
        return {call.request_hash: call.reply() for call in read_calls(self.journal)}

    def spent_today(self) -> tuple[int, int]:
        calls = read_calls(self.journal)
        return len(calls), sum(call.input_tokens + call.output_tokens for call in calls)

    def keep(self, call: Call) -> None:
        append_call(self.journal, call)

    def flush(self) -> None:
        """The job that holds the ledger collects the journal."""


def _write(path: Path, rows: Sequence[Any]) -> None:
    from pyarrow.parquet import write_table

    with written_whole(path) as draft:
        write_table(pa.table({"json": pa.array(map(msgspec.json.encode, rows), pa.large_string())}), draft)


def _read(path: Path, kind: type[Item]) -> list[Item]:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        return list(map(msgspec.json.Decoder(kind).decode, file.read()["json"].to_pylist()))
