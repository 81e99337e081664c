"""Placing runs in time, when a wrong clock has dated a few of them."""

import numpy as np

from recon_pipeline.stats.runs import Array, Runs, as_date

GAP_DAYS = 45
LONG_GAP_DAYS = 730
FEW = 0.05
_DELIVERY_SECONDS = 600
"""The files of one delivery are read within this time."""


def well_dated(starts: Array, now: float) -> slice:
    """All but the runs of days that are yet to come, and a few long before all others. `starts` are in order."""
    days = np.floor(starts)
    total = int(np.searchsorted(days, np.floor(now) + 1, "right"))
    gaps, before = np.diff(days[:total]), np.arange(1, total)
    are_few = (before <= max(1, FEW * total)) & (before < total / 2)
    return slice(int(before[(gaps > LONG_GAP_DAYS) | ((gaps > GAP_DAYS) & are_few)].max(initial=0)), total)


def lifetime(starts: Array) -> tuple[float, float]:
    """When runs such as a release's began and ended, leaving aside stragglers."""
    return _began(starts), -_began(-starts[::-1])


def _began(starts: Array) -> float:
    """The earliest that belongs with the rest: no further before the first tenth of the runs than the median is after.

    A percentile alone would put a long-lived release after one that came and went in its first days.
    """
    middle = (len(starts) - 1) // 2
    tenth, median = starts[min(max(1, len(starts) // 10), middle)], starts[middle]
    return float(starts[np.searchsorted(starts, min(tenth, 2 * tenth - median))])


def earliest_delays(starts: Array, delays: Array) -> Array:
    """Rows that share a time have a bare date or that of their delivery, and may be as old as the rows before."""
    has_come, earliest = np.isfinite(delays), delays.copy()
    seconds, which, rows = np.unique(
        np.round((starts + delays)[has_come] * 86_400), return_inverse=True, return_counts=True
    )
    before = np.append(-np.inf, seconds)[np.searchsorted(seconds, seconds - _DELIVERY_SECONDS)] / 86_400
    earliest[has_come] = np.where(rows[which] > 1, np.maximum(before[which] - starts[has_come], 0), delays[has_come])
    return earliest


def period_of(runs: Runs) -> str | None:
    """The days on which they started, in UTC."""
    if not len(runs):
        return None
    first, last = as_date(runs.start[0]), as_date(runs.start[-1])
    since = "" if first == last else f"{first.day} {first:%b}{'' if first.year == last.year else f' {first.year}'} to "
    return f"{since}{last.day} {last:%b %Y}"
