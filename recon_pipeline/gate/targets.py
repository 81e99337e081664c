"""Running a target in processes of its own, so that one that hangs, exits or prints costs one case at most."""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from multiprocessing import Pipe
from typing import Self

import msgspec

from recon_pipeline.errors import ReconError
from recon_pipeline.gate import target_process
from recon_pipeline.gate.target_process import Loaded, Setup
from recon_pipeline.langsmith.tracing import TRACING_OFF
from recon_pipeline.receipts import Attempt
from recon_pipeline.records import JsonObject

log = logging.getLogger(__name__)

LOAD_SECONDS = 300
HEAD_START_SECONDS = 0.2
"""A target that is through in this time is spared the start of more processes."""
PROGRESS_SECONDS = 15
HOPELESS_AFTER = 20
GAVE_UP = f"not run: the first {HOPELESS_AFTER} calls all hung or ended their process"


class _Ended(Exception):
    """The process hung or died, and is gone."""


class _Process:
    def __init__(self) -> None:
        self.channel, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", target_process.__name__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                env=os.environ | TRACING_OFF,
                stdin=subprocess.DEVNULL,
                stdout=2,
                start_new_session=True,  # so that what the target starts ends with it
            )

    def ask(self, message: object, seconds: float) -> bytes:
        try:
            self.channel.send_bytes(msgspec.json.encode(message))
            if self.channel.poll(seconds):
                return self.channel.recv_bytes()
        except (EOFError, ConnectionError):
            raise _Ended(f"its process ended with code {self.end()}") from None
        self.end()
        raise _Ended(f"timed out after {seconds:g} s")

    def end(self) -> int:
        if self.process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        return self.process.wait()


class TargetRunner:
    """Entering it loads the target once, so that a wrong name is an error and not a column of wrong answers."""

    def __init__(self, setup: Setup, concurrency: int) -> None:
        self._setup, self._concurrency = setup, concurrency
        self._started: list[_Process] = []
        self._over = threading.Event()
        self._has_answered = False
        self.files: list[str] = []

    def __enter__(self) -> Self:
        try:
            self._first = self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        for process in self._started:
            process.end()

    def _start(self) -> _Process:
        self._started.append(process := _Process())
        try:
            loaded = msgspec.json.decode(process.ask(self._setup, LOAD_SECONDS), type=Loaded)
        except _Ended as ended:
            loaded = Loaded(str(ended))
        if loaded.failure:
            raise ReconError(f"cannot load {self._setup.name}: {' '.join(loaded.failure.splitlines())}")
        self.files = loaded.files
        return process

    def run(self, inputs: Sequence[JsonObject]) -> list[Attempt]:
        """Can be called once."""
        waiting = deque(enumerate(inputs))
        done: dict[int, Attempt] = {}
        with ThreadPoolExecutor(self._concurrency) as threads:
            try:
                lanes = [threads.submit(self._work, self._first, waiting, done)]
                if wait(lanes, HEAD_START_SECONDS).not_done:
                    more = min(self._concurrency - 1, len(waiting))
                    lanes += [threads.submit(self._work, None, waiting, done) for _ in range(more)]
                while wait(lanes, PROGRESS_SECONDS).not_done:
                    log.info("%s: %s of %s cases", self._setup.name, f"{len(done):,}", f"{len(inputs):,}")
                for lane in lanes:
                    lane.result()
            finally:
                self.__exit__()
        return [done.get(position, Attempt(error=GAVE_UP)) for position in range(len(inputs))]

    def _work(self, process: _Process | None, waiting: deque[tuple[int, JsonObject]], done: dict[int, Attempt]) -> None:
        while waiting and not self._over.is_set() and (self._has_answered or len(done) < HOPELESS_AFTER):
            try:
                process = process or self._start()
            except ReconError as error:
                self._over.set()
                hint = "It loaded once; if it cannot be loaded twice at a time, pass --concurrency 1."
                raise ReconError(f"{error}. {hint}") from None
            try:
                position, inputs = waiting.popleft()
            except IndexError:
                return
            try:
                done[position] = msgspec.json.decode(process.ask(inputs, self._setup.timeout), type=Attempt)
                self._has_answered = True
            except _Ended as ended:
                done[position], process = Attempt(error=str(ended)), None
