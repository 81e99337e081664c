"""Delays in bins, and what they would look like if all truth came faster or slower."""

import numpy as np

from recon_pipeline.stats.runs import Array

_SHORTEST_DELAY, _BINS = 1 / 96, 36
"""Each bin of delay is √2 times as long as the one before."""
_AGES_LOOKED_AT = 4_000
_CLEAR_PACE, _RULED_OUT = 2.0, 4.0
"""In log likelihood."""
_PACES = np.linspace(-4, 6, 41)
"""In bins: from a quarter as fast to eight times."""


def _place(days: Array) -> Array:
    """On the scale of the bins. The first is linear, and holds all that comes at once."""
    ratio = np.maximum(days, 0) / _SHORTEST_DELAY
    return np.minimum(np.where(ratio < 1, ratio, 1 + 2 * np.log2(np.maximum(ratio, 1))), _BINS - 1e-6)


def bin_of(delays: Array) -> Array:
    return _place(delays).astype(int)


def by_bin(bins: Array, values: Array | None = None) -> Array:
    return np.bincount(bins, values, _BINS)


def exposure_of(ages: Array) -> Array:
    """How many runs have lived through each bin of delay."""
    places = _place(ages[:: len(ages) // _AGES_LOOKED_AT + 1])
    bins = places.astype(int)
    lived = len(places) - np.cumsum(by_bin(bins)) + by_bin(bins, places - bins)
    return np.asarray(lived * len(ages) / len(places))


def longest_seen(exposure: Array) -> float:
    return float(_SHORTEST_DELAY * 2 ** (np.count_nonzero(exposure) / 2))


def at_same_progress(arrived: int, exposure: Array, outcomes: Array, wrong: Array) -> tuple[float, float]:
    """The share of wrong outcomes if all truth merely came faster or slower, and by what factor it then would."""
    # A constant factor moves every delay by the same number of bins.
    moved = np.concatenate([np.full(_BINS, exposure[0]), exposure, np.zeros(_BINS)])
    outcomes, wrong = (np.correlate(moved, one)[::-1] for one in (outcomes, wrong))
    some = np.flatnonzero(outcomes > 0)
    if not len(some):
        return 0.0, 1.0
    share, bins = (
        np.interp(arrived, outcomes[some], values) for values in (wrong[some] / outcomes[some], some - _BINS)
    )
    return float(share), float(2 ** (bins / 2))


def pace_of_events(counts: Array, exposure: Array, arriving: Array, behind: float) -> tuple[float, float]:
    """How many times as fast events come, by their delays and not their number, and how many are then due."""
    misfits, due = _at_each_pace(counts, exposure, arriving, behind)
    is_plausible = misfits <= _CLEAR_PACE
    if is_plausible[_PACES == 0].any():
        return 1.0, 0.0
    totals = due[is_plausible]
    return float(2 ** (_PACES[np.argmin(misfits)] / 2)), float(np.clip(counts.sum(), totals.min(), totals.max()))


def most_due(counts: Array, exposure: Array, arriving: Array, behind: float) -> float:
    """The most events that are due, at the paces which their delays do not rule out."""
    misfits, due = _at_each_pace(counts, exposure, arriving, behind)
    return float(due[misfits <= _RULED_OUT].max())


def _at_each_pace(counts: Array, exposure: Array, arriving: Array, behind: float) -> tuple[Array, Array]:
    """How much worse than the best it fits the delays, and how many events are due."""
    edges, so_far = np.arange(_BINS + 1), np.append(0, np.cumsum(arriving))
    due = np.array([np.diff(np.append(0, np.interp(edges[1:] + step, edges, so_far))) for step in _PACES]) * exposure
    # A delay that none of the earlier events had is rare, not impossible.
    shapes = due + exposure * so_far[-1] / (1 + 4 * behind) + 1e-12
    fits = np.log(shapes / shapes.sum(axis=1, keepdims=True)) @ counts
    return (fits.max() - fits) * behind / (behind + counts.sum() + 1), due.sum(axis=1)
