"""Worker processes, run so that an evaluator that hangs or exits costs one score."""

import mmap
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from multiprocessing import Pipe
from queue import SimpleQueue

import msgspec

from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.errors import ReconError
from recon_pipeline.scoring import worker
from recon_pipeline.scoring.tasks import Assessment, Score, Task, Work

MAX_BATCH = 1_000
_decode = msgspec.msgpack.Decoder(list[Assessment | None]).decode


class _Process:
    def __init__(self) -> None:
        self.channel, theirs = Pipe()
        with theirs, tempfile.TemporaryFile() as shared:
            shared.truncate(worker.PROGRESS.size)
            self.progress = mmap.mmap(shared.fileno(), worker.PROGRESS.size)
            descriptors = (theirs.fileno(), shared.fileno())
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", worker.__name__, *map(str, descriptors)],
                pass_fds=descriptors,
                stdin=subprocess.DEVNULL,
                stdout=2,  # standard output is for data, not for what evaluators print
                start_new_session=True,  # or Ctrl-C would be recorded as an evaluator's crash
            )
        self.knows: set[str] = set()

    def run(self, tasks: Sequence[Task], snapshots: Mapping[str, Snapshot]) -> list[Assessment | None]:
        """Fewer results than tasks means that the process died."""
        new = {key for task in tasks for key in task.candidates} - self.knows
        self.knows |= new
        done: list[Assessment | None] = []
        worker.PROGRESS.pack_into(self.progress, 0, 0, b"")
        try:
            self.channel.send_bytes(
                msgspec.msgpack.encode(Work({key: snapshots[key].body for key in new}, list(tasks)))
            )
            while len(done) < len(tasks):
                done += _decode(self.channel.recv_bytes())
        except (EOFError, ConnectionError):
            self.process.wait()
        return done

    def blame(self, tasks: Sequence[Task]) -> None:
        """Settle the evaluation that ended the process as unscored, so that a retry goes past it."""
        position, name = worker.PROGRESS.unpack_from(self.progress)
        code, task = self.process.returncode, tasks[position]
        if not name:
            raise ReconError(f"a worker process ended with code {code} outside any evaluator, at run {task.run_id}")
        reason = "timed out" if code == -signal.SIGALRM else f"crashed: its process ended with code {code}"
        task.settled = {**(task.settled or {}), name.decode(): Score("unscored", reason=reason)}

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


class Pool:
    def __init__(self, snapshots: Mapping[str, Snapshot]) -> None:
        self._snapshots = snapshots
        self._size = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._threads = ThreadPoolExecutor(self._size)
        self._idle: SimpleQueue[_Process | None] = SimpleQueue()
        self._started: set[_Process] = set()
        self._closed = False
        for _ in range(self._size):
            self._idle.put(None)

    def run(self, tasks: Sequence[Task]) -> list[Assessment | None]:
        size = min(MAX_BATCH, max(20, -(-len(tasks) // self._size)))
        batches = [tasks[start : start + size] for start in range(0, len(tasks), size)]
        return list(chain.from_iterable(self._threads.map(self._run_batch, batches)))

    def _run_batch(self, tasks: Sequence[Task]) -> list[Assessment | None]:
        process = self._idle.get()
        done: list[Assessment | None] = []
        try:
            while (rest := tasks[len(done) :]) and not self._closed:
                process = process or _Process()
                self._started.add(process)
                done += process.run(rest, self._snapshots)
                if len(done) < len(tasks):
                    dead, process = process, None
                    self._started.discard(dead)
                    dead.blame(rest)
            return done
        finally:
            self._idle.put(process)

    def close(self) -> None:
        self._closed = True
        for process in list(self._started):
            process.close()
        self._threads.shutdown(cancel_futures=True)
