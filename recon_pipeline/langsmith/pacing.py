"""Keeping within the rate limits of LangSmith's cloud, which count a key's requests in fixed windows."""

import threading
import time
from collections import deque
from functools import cache
from typing import NamedTuple


class Limit(NamedTuple):
    requests: int
    seconds: int


NEW_FEEDBACK = (Limit(2000, 10), Limit(5000, 60))
EXAMPLE_READS = (Limit(5000, 60),)
RUN_QUERIES = (Limit(300, 10),)
OTHER = (Limit(1000, 10), Limit(2000, 60))
SHARE = 0.8
"""The rest is left to whatever else uses the key."""


class Clock:
    def now(self) -> float:
        return time.monotonic()

    def wait_until(self, moment: float) -> None:
        time.sleep(max(0, moment - self.now()))


clock = Clock()


class Pacer:
    """Where the server's windows begin is not known, so no stretch of that length may hold too many requests."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._turns: dict[tuple[Limit, ...], deque[float]] = {}

    def wait_for_turn(self, method: str, path: str) -> None:
        limits = _limits_of(method, path)
        shares = [(int(limit.requests * SHARE), limit.seconds) for limit in limits]
        with self._lock:
            turns = self._turns.setdefault(limits, deque(maxlen=max(shares)[0]))
            now = clock.now()
            turn = max([now, *(turns[-most] + seconds for most, seconds in shares if len(turns) >= most)])
            turns.append(turn)
        if turn > now:
            clock.wait_until(turn)


@cache
def pacer_of(endpoint: str, api_key: str) -> Pacer:
    """One for all of a job's connections."""
    return Pacer()


def _limits_of(method: str, path: str) -> tuple[Limit, ...]:
    if method == "POST" and path.endswith("/v1/feedback"):
        return NEW_FEEDBACK
    if method == "GET" and path.endswith("/v1/examples"):
        return EXAMPLE_READS
    return RUN_QUERIES if path.endswith("/v2/runs/query") else OTHER
