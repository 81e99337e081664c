"""A draw of a fixed size that leans towards risky runs, and in which each run's chance is known exactly."""

from typing import NamedTuple

import numpy as np

from recon_pipeline.stats.runs import Array

FLOOR = 0.7
"""Of its chance in an even draw, which a run keeps whatever its risk. This bounds the weights, and what alerts lose."""
POWER = 4
"""The other places go by this power of the risk. From benchmarks/review_yield.py."""


class Draw(NamedTuple):
    picked: Array
    """Places in the risks."""
    chances: Array
    """Of every run."""


def can_lean(risks: Array, count: int) -> bool:
    """NaN is no risk."""
    return 0 < count < len(risks) and len(np.unique(risks[~np.isnan(risks)])) > 1


def draw_leaning(risks: Array, count: int, start: float) -> Draw:
    """Madow's systematic sampling along the risks, so that every draw spans them. `start` is random, from 0 to 1."""
    chances = _chances(risks, count)
    order = np.argsort(chances, kind="stable")
    certain, others = order[chances[order] == 1], order[chances[order] < 1]
    ends = np.cumsum(chances[others])[:-1]
    hit = np.searchsorted(ends, start + np.arange(count - len(certain)), "right")
    return Draw(np.concatenate([others[hit], certain]), chances)


def _chances(risks: Array, count: int) -> Array:
    even, has_risk = count / len(risks), ~np.isnan(risks)
    # A run without a risk keeps the even chance.
    chances = np.where(has_risk, FLOOR * even, even)
    pull = np.where(has_risk, np.maximum(risks, 1e-6) ** POWER, 0)
    # What would take a run past certainty goes to the others.
    while (spare := count - chances.sum()) > 1e-9:
        pull[chances == 1] = 0
        chances = np.minimum(1, chances + spare * pull / pull.sum())
    return chances
