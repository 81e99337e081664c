"""Handing evaluations and model calls to other machines. What is asked, and how much, is still decided here."""

import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recon_pipeline.config.settings import JudgeSettings
from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.defs.celery.shards import Ask, Asked, Evaluate, Shard
from recon_pipeline.engine.model_client import CAP_REACHED, CallLog, Deferred, ModelClient, expected_tokens, read_calls
from recon_pipeline.engine.on_ledger import WorkersDown
from recon_pipeline.engine.tasks import Assessment, Reply, Request, Task

ATTEMPTS = 3
MIN_IN_A_SHARD = 10


@dataclass(frozen=True)
class Cluster:
    folder: Path
    """Shared with the workers, and used for this ledger alone."""
    shards: int
    execute: Callable[[Sequence[Shard]], None]
    """Has workers call `work` on each, and returns when they are done or lost."""

    def pool(self, snapshots: Mapping[str, Snapshot], log: CallLog) -> "ClusterPool":
        return ClusterPool(snapshots, self, log)

    def model_client(self, limits: JudgeSettings, log: CallLog) -> ModelClient:
        return ClusterModelClient(limits, log, self)

    def split(self, rows: Sequence[Any]) -> list[Sequence[Any]]:
        size = max(MIN_IN_A_SHARD, -(-len(rows) // self.shards))
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    @contextmanager
    def done(self, orders: Sequence[tuple[Evaluate | Ask, Sequence[Any]]], log: CallLog) -> Iterator[list[Shard]]:
        shards = [Shard(self.folder / uuid.uuid4().hex) for _ in orders]
        try:
            for shard, order in zip(shards, orders, strict=True):
                shard.give(*order)
            self._see_through(shards)
            yield shards
        finally:
            self.withdraw(log)

    def _see_through(self, shards: Sequence[Shard]) -> None:
        for _ in range(ATTEMPTS):
            if not (shards := [shard for shard in shards if not shard.is_done]):
                return
            for shard in shards:
                shard.offer_again()
            self.execute(shards)
            if not any(shard.was_started for shard in shards):
                raise WorkersDown(f"no worker took up the work. Is `recon worker` running, with {self.folder.parent}?")
        if not all(shard.is_done for shard in shards):
            raise WorkersDown(f"a shard was lost {ATTEMPTS} times; see the job `recon_shards` in `recon ui`")

    def withdraw(self, log: CallLog) -> None:
        """Keep every reply that was paid for, a killed job's too, and leave no content in the shared folder."""
        for folder in list(self.folder.glob("*")):
            withdrawn = folder.rename(folder.with_suffix(".withdrawn"))
            for call in read_calls(Shard(withdrawn).journal):
                log.keep(call)
            shutil.rmtree(withdrawn, ignore_errors=True)
        log.flush()


@dataclass(frozen=True)
class ClusterPool:
    snapshots: Mapping[str, Snapshot]
    cluster: Cluster
    log: CallLog

    def run(self, tasks: Sequence[Task]) -> list[Assessment | None]:
        order = Evaluate({key: self.snapshots[key].body for task in tasks for key in task.candidates})
        with self.cluster.done([(order, some) for some in self.cluster.split(tasks)], self.log) as shards:
            return [result for shard in shards for result in shard.results(Assessment | None)]

    def close(self) -> None:
        """No process is kept between shards."""


class ClusterModelClient(ModelClient):
    def __init__(self, limits: JudgeSettings, log: CallLog, cluster: Cluster) -> None:
        super().__init__(limits, log)
        self._cluster = cluster

    def _ask(self, requests: Mapping[Request, str]) -> dict[str, Reply | Deferred]:
        tokens_left = self._limits.daily_tokens - self._tokens
        allowed = [(request, run_id) for request, run_id in requests.items() if self._reserve(request)]
        expected = sum(expected_tokens(request) for request, _ in allowed)
        orders = [
            (Ask(tokens_left * sum(expected_tokens(r) for r, _ in some) // expected, self._limits.concurrency), some)
            for some in self._cluster.split(allowed)
        ]
        answers: dict[str, Reply | Deferred] = {request.hash: Deferred(CAP_REACHED) for request in requests}
        with self._cluster.done(orders, self._log) as shards:
            results = [result for shard in shards for result in shard.results(Asked)]
            replies = {call.request_hash: call.reply() for shard in shards for call in read_calls(shard.journal)}
        for (request, _), asked in zip(allowed, results, strict=True):
            answers[request.hash] = replies.get(request.hash) or Deferred(asked.deferred)
            self.obstacles |= asked.obstacles
            self.cap_reached |= asked.deferred == CAP_REACHED
        self.calls_made += len(replies)
        return answers
