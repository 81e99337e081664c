"""The cloud's rate limits, in fixed windows, on a clock that skips every wait."""

import math
import threading
import time
from collections import Counter

from .wire import Reply

LIMITS = {
    "POST /api/v1/feedback": {10: 2000, 60: 5000},
    "GET /api/v1/examples": {60: 5000},
    "POST /api/v2/runs/query": {10: 300},
    "other": {10: 1000, 60: 2000},
}
"""Requests by the window's length in seconds."""


class SkippingClock:
    """Runs as time does, but whoever waits on it moves it on at once."""

    def __init__(self):
        self.skipped = 0.0
        self._start = time.monotonic()
        self._lock = threading.Lock()

    def now(self):
        return time.monotonic() - self._start + self.skipped

    def wait_until(self, moment):
        with self._lock:
            self.skipped += max(0, moment - self.now())


def lane_of(request):
    return str(request) if str(request) in LIMITS else "other"


class RateLimits:
    def __init__(self, clock):
        self.clock = clock
        self.names_the_wait = False
        """Whether a 429 has a Retry-After."""
        self._used = Counter()

    def spend(self, lane, requests):
        """As another program with the same key would."""
        for seconds in LIMITS[lane]:
            self._used[lane, seconds, self.clock.now() // seconds] += requests

    def refusal(self, request):
        lane, now = lane_of(request), self.clock.now()
        full = [seconds for seconds, most in LIMITS[lane].items() if self._used[lane, seconds, now // seconds] >= most]
        if not full:
            return self.spend(lane, 1)
        wait = math.ceil(max(full) - now % max(full))
        return Reply(429, {"detail": "Rate limit exceeded"}, {"Retry-After": str(wait)} if self.names_the_wait else {})
