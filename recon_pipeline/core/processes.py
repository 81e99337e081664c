"""Child processes that end with this one, such as that in which users' evaluators and a gate's targets run."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

POLL_SECONDS = 0.05


class Ended(Exception):
    """The child is gone, with all that it started. `code` is None if it ran past its deadline."""

    def __init__(self, code: int | None) -> None:
        self.code = code


def guard_group(leader: "subprocess.Popen[bytes]") -> "subprocess.Popen[bytes]":
    """If this process is killed, the guard's input closes and it kills the leader's group for us."""
    return subprocess.Popen(
        ["/bin/sh", "-c", f"read _; kill -s KILL -- -{leader.pid}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


class Child:
    """Runs a module that calls `serve`. The parent keeps every deadline, since the child's code could cancel one."""

    def __init__(self, module: str, *, env: Mapping[str, str] | None = None, shared: Sequence[int] = ()) -> None:
        self._channel, theirs = Pipe()
        with theirs:
            descriptors = [theirs.fileno(), *shared]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", module, *map(str, descriptors)],
                pass_fds=descriptors,
                env={**os.environ, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=2,  # standard output is for data, not for what users' code prints
                start_new_session=True,  # one group to kill, which Ctrl-C does not reach
            )
        self._guard = guard_group(self._process)

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None and not self._channel.poll()

    def send(self, message: bytes) -> None:
        with suppress(ConnectionError):  # `receive` finds out why
            self._channel.send_bytes(message)

    def receive(self, is_overdue: Callable[[], bool]) -> bytes:
        try:
            while not self._channel.poll(POLL_SECONDS):
                if is_overdue():
                    self.end()
                    raise Ended(None)
            return self._channel.recv_bytes()
        except (EOFError, OSError):
            raise Ended(self.end()) from None

    def ask(self, message: bytes, seconds: float) -> bytes:
        deadline = time.monotonic() + seconds
        self.send(message)
        return self.receive(lambda: time.monotonic() > deadline)

    def end(self) -> int:
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        with self._guard:
            self._guard.kill()
        return self._process.wait()


def serve(work: Callable[..., None]) -> None:
    """In the child: call `work` with the channel to the parent and the shared descriptors, until the parent leaves."""
    descriptors = [int(word) for word in sys.argv[1:]]
    del sys.argv[1:]
    channel = Connection(descriptors[0])
    # A process that users' code starts must neither answer for this one nor hide its death.
    os.set_inheritable(channel.fileno(), False)
    os.register_at_fork(after_in_child=channel.close)
    with suppress(EOFError, ConnectionError):
        work(channel, *descriptors[1:])
