"""Using the ledger without keeping a job waiting. Any reader locks a writer out, so this one lets go when asked."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from recon_pipeline.ledger.batch import Batch
from recon_pipeline.ledger.connection import Ledger
from recon_pipeline.ledger.database import Busy, let_go, one_thread_at_a_time
from recon_pipeline.ledger.reader import Reader
from recon_pipeline.ledger.waiting import is_waited_for

Result = TypeVar("Result")

LOOK_SECONDS = 0.005
RETRY_SECONDS = 0.2


def giving_way(ledger: Ledger, work: Callable[[Ledger], Result], patience: float) -> Result:
    """Call `work` with a ledger that is taken from it as soon as another process wants the file.

    `work` then starts again, so it may make one write at most, as its last step: one that is cut short records
    nothing. Raises `Busy` once it has tried for `patience` seconds.
    """
    deadline = time.monotonic() + patience
    while True:
        try:
            return work(_GivingWay(ledger.path, ledger.clock, patience=0))
        except Busy:
            if time.monotonic() > deadline:
                raise
        time.sleep(RETRY_SECONDS)


class _GivingWay(Ledger):
    @contextmanager
    def read(self, as_of: datetime | None = None) -> Iterator[Reader]:
        with self._unless_wanted(), super().read(as_of) as reader, _watched(self.path, reader):
            yield reader

    @contextmanager
    def write(self, step: str, batches: int = 1) -> Iterator[Batch]:
        # The commit is not watched, so that there is never a doubt whether it happened.
        with self._unless_wanted(), super().write(step, batches) as batch:
            with _watched(self.path, batch) as taken:
                yield batch
            if taken.is_set():
                raise _wanted(self.path)

    @contextmanager
    def _unless_wanted(self) -> Iterator[None]:
        with one_thread_at_a_time:
            if is_waited_for(self.path):
                raise _wanted(self.path)
            yield


def _wanted(path: Path) -> Busy:
    return Busy(f"{path} is wanted by another process")


@contextmanager
def _watched(path: Path, reader: Reader) -> Iterator[threading.Event]:
    """Another thread takes the file away, since the block may be in a query or in long work between two."""
    querying, taken, finished, run = threading.Lock(), threading.Event(), threading.Event(), reader._run

    def run_unless_taken(*arguments: Any) -> Any:
        with querying:
            if taken.is_set():
                raise _wanted(path)
            return run(*arguments)

    def watch() -> None:
        while not is_waited_for(path):
            if finished.wait(LOOK_SECONDS):
                return
        taken.set()
        # Repeated, since an interrupt between two statements is lost.
        while not querying.acquire(timeout=LOOK_SECONDS):
            reader.db.interrupt()
        try:
            reader.db.close()
            let_go(path)
        finally:
            querying.release()

    vars(reader)["_run"] = run_unless_taken
    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield taken
    except Exception:
        if taken.is_set():
            raise _wanted(path) from None
        raise
    finally:
        finished.set()
        watcher.join()
