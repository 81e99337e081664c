"""Whether wrong answers or missing evidence have risen beyond what steady traffic explains, and when that ends."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from recon_pipeline.core.times import spelt_out
from recon_pipeline.stats.contrast import CLEAR, MIN_SHIFT, UNCLEAR, Contrast, contrast, plain_contrast
from recon_pipeline.stats.runs import CLOSED, UNCOVERED, UNKNOWN, Array, Runs, as_time

RECENT_DAYS = (1, 4, 16)
RECENT_OUTCOMES = (30, 60, 100, 160, 300, 800)
"""Spans of the latest runs that are tested. Those that go by outcomes suit any traffic and any delay."""
BASELINE_DAYS = 28
ALARM = 3.8
"""Standard errors, for several spans that are tested every hour. From benchmarks/false_alarms.py."""
FADED = 1.0


@dataclass(frozen=True)
class Rise:
    since: float
    """The runs from this time on are worse. Once it is over, the runs before this time cannot raise another."""
    is_over: bool
    message: str


def rise_in_disagreement(runs: Runs, last: Rise | None = None, releases_began: Sequence[float] = ()) -> Rise | None:
    """`last` is what was said before. It is returned again, or None is, while there is nothing new to say."""
    if not len(runs):
        return last
    delivered = runs.start[_in_any(runs, (one.age > 0 for one in runs.arrivals))]
    latest = delivered[-1] if len(delivered) else runs.start[-1]
    stated = runs.start[_in_any(runs, (one.even.says != UNKNOWN for one in runs.arrivals))]
    return _Watch(runs, contrast, "wrong answers", _starts(latest, stated, releases_began)).next(last)


def _in_any(runs: Runs, masks: Iterable[Array]) -> Array:
    return reduce(np.logical_or, masks, np.zeros(len(runs), bool))


def _starts(latest: float, outcomes: Array, releases_began: Sequence[float] = ()) -> list[float]:
    """Of the spans to test. `outcomes` has the start of each run that has one."""
    by_outcomes = (float(outcomes[-count]) for count in RECENT_OUTCOMES if count < len(outcomes))
    starts = {*(latest - days for days in RECENT_DAYS), *by_outcomes, *releases_began}
    return sorted(start for start in starts if start >= latest - RECENT_DAYS[-1])


def rise_in_missing_evidence(runs: Runs, last: Rise | None = None) -> Rise | None:
    """Truth that came late counts as missing, or the past would always look better than the present."""
    closed = runs.phase == CLOSED
    if not closed.any():
        return last
    latest = runs.start[closed][-1]

    def missing(recent: Runs, before: Runs) -> Contrast | None:
        hits = (recent.missed_deadline, before.missed_deadline)
        return plain_contrast(recent, before, *hits, "had no truth when their window closed")

    # The newest windows are uncovered until the next export. Only a hole behind them counts.
    due = runs[closed | ((runs.phase == UNCOVERED) & (runs.start < latest))]
    # Runs from before the contract had a source could miss no deadline, and are no baseline.
    due = due[due.window > 0] if due.window[-1] > 0 else due
    last_hole = due.start.max(where=due.phase == UNCOVERED, initial=-np.inf)
    return _Watch(due, missing, "runs without evidence", _starts(latest, due.start), last_hole).next(last)


@dataclass(frozen=True)
class _Watch:
    runs: Runs
    compare: Callable[[Runs, Runs], Contrast | None]
    what: str
    starts: list[float]
    last_hole: float = -np.inf
    """Better runs do not end a rise while files are missing that would mend it."""

    def next(self, last: Rise | None) -> Rise | None:
        if last and not last.is_over:
            return self._followed(last)
        tests = {start: self._against_before(start, start) for start in self.starts if not last or start >= last.since}
        alarms = [(one.z, start) for start, one in tests.items() if one and one.z >= ALARM and one.shift >= MIN_SHIFT]
        since = next((start for _, start in sorted(alarms, reverse=True) if not self._is_weekly(start)), None)
        if since is None:
            return last
        rise = self._followed(Rise(since, False, ""))
        # One that was over before anybody looked is history.
        return last if rise.is_over else rise

    def _against_before(self, since: float, baseline_ends: float) -> Contrast | None:
        return self.compare(self.runs.between(since), self.runs.between(baseline_ends - BASELINE_DAYS, baseline_ends))

    def _is_weekly(self, since: float) -> bool:
        """Whether the same days of earlier weeks were no better, as where no truth comes at weekends."""
        whole_weeks = min(BASELINE_DAYS, since - self.runs.start[0]) // 7
        recent, before = self.runs.between(since), self.runs.between(since - 7 * whole_weeks, since)
        # They are dealt out over the recent weeks, so that each day of the week has as much of its truth.
        week = np.arange(len(before)) % (1 + (recent.start[-1] - since) // 7)
        moved = since + 7 * week + (before.start - since) % 7
        alike = replace(before, start=moved)[np.argsort(moved)].between(since, np.nextafter(recent.start[-1], np.inf))
        found = self.compare(recent, alike.as_of(recent.now))
        return found is not None and found.z < CLEAR

    def _followed(self, rise: Rise) -> Rise:
        """The baseline stays the time before the rise, or a lasting one would soon look normal."""
        since, whole = rise.since, self._against_before(rise.since, rise.since)
        began = f"the rise in {self.what} since {_when(since)}"
        for start in (start for start in self.starts if start > since > self.last_hole):
            fall = self.compare(self.runs.between(start), self.runs.between(since, start))
            if not fall or fall.z > -CLEAR or not (now := self._against_before(start, since)):
                continue
            # That a few outcomes do not clearly differ from the baseline is no proof that they are back at it.
            is_mostly_gone = now.shift + UNCLEAR * now.error < (now.shift - fall.shift) / 2
            if now.z < 1e-3 or (now.z < UNCLEAR and is_mostly_gone):
                return Rise(start, True, f"{began} is over. Since {_when(start)}, {now.against('the runs before it')}")
        if not whole or whole.z < FADED:
            return Rise(since, True, f"{began} has not held up as more truth came")
        if (latest := max(self.starts)) - since > BASELINE_DAYS:
            return Rise(latest, True, f"{began} has lasted {BASELINE_DAYS} days, and that level is now the baseline")
        return Rise(since, False, f"{self.what} have risen. Since {_when(since)}, {whole.against('earlier runs')}")


def _when(days: float) -> str:
    return spelt_out(as_time(days))
