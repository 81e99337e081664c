"""Worker processes, run so that an evaluator that hangs or exits costs one score."""

import atexit
import mmap
import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain

import msgspec

from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.contracts.trial import LOAD_SECONDS
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.portions import portions
from recon_pipeline.core.processes import Child, Ended
from recon_pipeline.core.records import Reason
from recon_pipeline.engine import worker
from recon_pipeline.engine.tasks import Assessment, Task, Work, unscored

MAX_BATCH, MAX_BATCH_BYTES = 1_000, 4 * 2**20
_decode = msgspec.msgpack.Decoder(list[Assessment | None]).decode


class _Worker(Child):
    def __init__(self) -> None:
        with tempfile.TemporaryFile() as shared:
            shared.truncate(worker.PROGRESS.size)
            self._progress = mmap.mmap(shared.fileno(), worker.PROGRESS.size)
            super().__init__(worker.__name__, shared=[shared.fileno()])
        self._knows: set[str] = set()

    def run(self, tasks: Sequence[Task], snapshots: Mapping[str, Snapshot]) -> list[Assessment | None]:
        """Fewer results than tasks means that the process is gone, and that the evaluation to blame is unscored."""
        new = {key for task in tasks for key in task.candidates} - self._knows
        self._knows |= new
        worker.PROGRESS.pack_into(self._progress, 0, 0, LOAD_SECONDS, b"")
        self._step, self._seen_at = worker.PROGRESS.unpack_from(self._progress), time.monotonic()
        self.send(msgspec.msgpack.encode(Work({key: snapshots[key].body for key in new}, list(tasks))))
        done: list[Assessment | None] = []
        try:
            while len(done) < len(tasks):
                done += _decode(self.receive(self._is_overdue))
        except Ended as ended:
            self._blame(tasks, ended.code)
        return done

    def _is_overdue(self) -> bool:
        if (step := worker.PROGRESS.unpack_from(self._progress)) != self._step:
            self._step, self._seen_at = step, time.monotonic()
            return False
        # While the worker writes a step, it reads as zeros.
        return bool(0 < step[1] < time.monotonic() - self._seen_at)

    def _blame(self, tasks: Sequence[Task], code: int | None) -> None:
        position, _, name = self._step if code is None else worker.PROGRESS.unpack_from(self._progress)
        task, fate = tasks[position], "timed out" if code is None else f"ended with code {code}"
        if not name:
            raise ReconError(f"a worker process {fate} outside any evaluator, at run {task.run_id}")
        why = (Reason.TIMED_OUT, fate) if code is None else (Reason.CRASHED, f"crashed: its process {fate}")
        task.settled = {**(task.settled or {}), name.decode(): unscored(*why)}


_spare: list[_Worker] = []
"""Workers that have run only built-in evaluators, and so carry nothing over to the next pool."""
os.register_at_fork(after_in_child=_spare.clear)


@atexit.register
def _end_spare_workers() -> None:
    while _spare:
        _spare.pop().end()


class Pool:
    def __init__(self, snapshots: Mapping[str, Snapshot]) -> None:
        self._snapshots = snapshots
        self._runs_users_code = any(not one.is_built_in for s in snapshots.values() for one in s.terms.evaluators)
        self._size = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._threads = ThreadPoolExecutor(self._size)
        self._idle: list[_Worker] = [] if self._runs_users_code else _spare
        self._busy: set[_Worker] = set()
        self._closed = False

    def run(self, tasks: Sequence[Task]) -> list[Assessment | None]:
        size = min(MAX_BATCH, max(20, -(-len(tasks) // self._size)))
        batches = portions(tasks, lambda task: sum(map(len, task.spans)), MAX_BATCH_BYTES, size)
        return list(chain.from_iterable(self._threads.map(self._run_batch, batches)))

    def _run_batch(self, tasks: Sequence[Task]) -> list[Assessment | None]:
        done: list[Assessment | None] = []
        while (rest := tasks[len(done) :]) and not self._closed:
            self._busy.add(process := self._take())
            done += process.run(rest, self._snapshots)
            self._busy.discard(process)
            if len(done) == len(tasks):
                self._idle.append(process)
        return done

    def _take(self) -> _Worker:
        with suppress(IndexError):
            while not (process := self._idle.pop()).is_alive:
                process.end()
            return process
        return _Worker()

    def close(self) -> None:
        self._closed = True
        for process in [*self._busy, *(self._idle if self._runs_users_code else ())]:
            process.end()
        self._threads.shutdown(cancel_futures=True)
