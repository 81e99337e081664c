"""Running a target in processes of its own, so that one that hangs, exits or prints costs one case at most."""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Self

import msgspec

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.processes import Child, Ended
from recon_pipeline.core.records import JsonObject, canonical
from recon_pipeline.formats.receipts import Attempt
from recon_pipeline.gate import target_process
from recon_pipeline.gate.target_process import Loaded, Setup
from recon_pipeline.langsmith.tracing import TRACING_OFF

log = logging.getLogger(__name__)

LOAD_SECONDS = 300
HEAD_START_SECONDS = 0.2
"""A target that is through in this time is spared the start of more processes."""
PROGRESS_SECONDS = 15
HOPELESS_AFTER = 20
GAVE_UP = f"not run: the first {HOPELESS_AFTER} calls all hung or ended their process"


def _why(ended: Ended, seconds: float) -> str:
    return f"timed out after {seconds:g} s" if ended.code is None else f"its process ended with code {ended.code}"


class TargetRunner:
    """Entering it loads the target once, so that a wrong name is an error and not a column of wrong answers."""

    def __init__(self, setup: Setup, concurrency: int, timeout: float) -> None:
        self._setup, self._concurrency, self._timeout = setup, concurrency, timeout
        self._started: list[Child] = []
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

    def _start(self) -> Child:
        self._started.append(process := Child(target_process.__name__, env=TRACING_OFF))
        try:
            loaded = msgspec.json.decode(process.ask(canonical(self._setup), LOAD_SECONDS), type=Loaded)
        except Ended as ended:
            loaded = Loaded(_why(ended, LOAD_SECONDS))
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

    def _work(self, process: Child | None, waiting: deque[tuple[int, JsonObject]], done: dict[int, Attempt]) -> None:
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
                done[position] = msgspec.json.decode(
                    process.ask(msgspec.json.encode(inputs), self._timeout), type=Attempt
                )
                self._has_answered = True
            except Ended as ended:
                done[position], process = Attempt(error=_why(ended, self._timeout)), None
