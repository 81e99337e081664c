"""A worker process: takes batches of tasks, and leaves word of what it is running in case it dies."""

import mmap
import signal
import struct
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection

import msgspec

from recon_pipeline.contracts.snapshot import Evaluator, Snapshot
from recon_pipeline.contracts.trial import LOAD_SECONDS
from recon_pipeline.overlap import tune_for_bulk_work
from recon_pipeline.scoring.assessment import assess
from recon_pipeline.scoring.evaluation import is_loaded
from recon_pipeline.scoring.tasks import Assessment, Work

PROGRESS = struct.Struct("q256p")
"""The position of the task in hand, and the name of the evaluator last started on it."""
FLUSH_SECONDS = 0.1


class Worker:
    def __init__(self, channel: Connection, progress: mmap.mmap) -> None:
        self.channel, self.progress = channel, progress
        self.snapshots: dict[str, Snapshot] = {}
        self.position = 0

    def watch(self, name: str, evaluator: Evaluator) -> None:
        PROGRESS.pack_into(self.progress, 0, self.position, name.encode())
        # The alarm's default action ends the process, even inside a regex or C code that never yields.
        # Built-ins load at once; a user's file may import a model first.
        loading = 0 if evaluator.is_built_in or is_loaded(evaluator) else min(LOAD_SECONDS, 4 * evaluator.timeout)
        signal.setitimer(signal.ITIMER_REAL, evaluator.timeout + loading)

    def serve(self) -> None:
        decoder = msgspec.msgpack.Decoder(Work)
        while True:
            work = decoder.decode(self.channel.recv_bytes())
            self.snapshots |= {key: Snapshot.restore(key, body) for key, body in work.snapshots.items()}
            done: list[Assessment | None] = []
            flushed = time.monotonic()
            for self.position, task in enumerate(work.tasks):
                PROGRESS.pack_into(self.progress, 0, self.position, b"")
                done.append(assess(task, self.snapshots, self.watch))
                signal.setitimer(signal.ITIMER_REAL, 0)
                if time.monotonic() - flushed > FLUSH_SECONDS or task is work.tasks[-1]:
                    self.channel.send_bytes(msgspec.msgpack.encode(done))
                    done, flushed = [], time.monotonic()


if __name__ == "__main__":
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    tune_for_bulk_work()
    with suppress(EOFError, ConnectionError):
        Worker(Connection(int(sys.argv[1])), mmap.mmap(int(sys.argv[2]), PROGRESS.size)).serve()
