"""A worker process: assesses batches of tasks, and shows the parent what it is running."""

import mmap
import os
import struct
import time
from multiprocessing.connection import Connection

import msgspec

from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.contracts.trial import LOAD_SECONDS
from recon_pipeline.core.overlap import tune_for_bulk_work
from recon_pipeline.core.processes import serve
from recon_pipeline.engine.assessment import Plan, assess
from recon_pipeline.engine.tasks import Assessment, Work
from recon_pipeline.langsmith.tracing import TRACING_OFF

PROGRESS = struct.Struct("qd256p")
"""The position of the current task, the seconds that its current step may take, and that step's evaluator."""
FLUSH_SECONDS = 0.1


def _work(channel: Connection, shared: int) -> None:
    progress, decoder = mmap.mmap(shared, PROGRESS.size), msgspec.msgpack.Decoder(Work)
    os.register_at_fork(after_in_child=progress.close)
    plans: dict[str, Plan] = {}

    def watch(name: bytes, seconds: float) -> None:
        PROGRESS.pack_into(progress, 0, position, seconds, name)

    while True:
        work = decoder.decode(channel.recv_bytes())
        plans |= {key: Plan(Snapshot.restore(key, body)) for key, body in work.snapshots.items()}
        done: list[Assessment | None] = []
        flushed = time.monotonic()
        for position, task in enumerate(work.tasks):
            watch(b"", LOAD_SECONDS)
            done.append(assess(task, plans, watch))
            if time.monotonic() - flushed > FLUSH_SECONDS or position == len(work.tasks) - 1:
                watch(b"", LOAD_SECONDS)
                channel.send_bytes(msgspec.msgpack.encode(done))
                done, flushed = [], time.monotonic()


if __name__ == "__main__":
    # A traced evaluator would upload each run unmasked, and into the project that recon reads.
    os.environ.update(TRACING_OFF)
    tune_for_bulk_work()
    serve(_work)
