"""How a process that waits for the ledger's file lets its holder know."""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_one_look_at_a_time = threading.Lock()


@contextmanager
def _locked(ledger: Path, mode: int) -> Iterator[None]:
    (folder := ledger.parent / "locks").mkdir(exist_ok=True)
    descriptor = os.open(folder / "waiting.lock", os.O_RDONLY | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def waiting_for(ledger: Path) -> Iterator[None]:
    """Any number may wait, and the lock of one that is killed ends with it."""
    with ExitStack() as held:
        with suppress(OSError):  # one who may only read the folder waits unannounced
            held.enter_context(_locked(ledger, fcntl.LOCK_SH))
        yield


def is_waited_for(ledger: Path) -> bool:
    try:
        with _one_look_at_a_time, _locked(ledger, fcntl.LOCK_EX | fcntl.LOCK_NB):
            return False
    except BlockingIOError:
        return True
