"""Rates with 95% intervals that stay honest for few, lopsided, unequally weighted or grouped observations."""

from dataclasses import dataclass
from math import hypot

import numpy as np

from recon_pipeline.stats.runs import ALONE, Array

TAIL = 0.025


@dataclass(frozen=True)
class Estimate:
    estimate: float
    low: float
    high: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, float(value))  # NumPy's numbers are no JSON

    @property
    def below(self) -> float:
        return self.estimate - self.low

    @property
    def above(self) -> float:
        return self.high - self.estimate

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Newcombe's interval for the difference of independent rates."""
        gap = self.estimate - other.estimate
        return Estimate(gap, gap - hypot(self.below, other.above), gap + hypot(self.above, other.below))

    def __str__(self) -> str:
        return f"{percent(self.estimate)} ({self.interval})"

    @property
    def interval(self) -> str:
        return f"{percent(self.low)} to {percent(self.high)}"


def percent(share: float) -> str:
    """Only all and none are shown as 100% and 0%."""
    shown = f"{share:.1%}"
    if 0 < share < 1:
        return {"100.0%": ">99.9%", "0.0%": "<0.1%"}.get(shown, shown)
    return f"{share:.0%}"


def group_totals(values: Array, groups: Array) -> Array:
    """One for each independent draw, in an order that depends on `groups` alone. Some may be of no run, and 0."""
    alone = groups == ALONE
    if alone.all():
        return values
    shared = groups[~alone]
    if shared.max() > 8 * len(shared):
        shared = np.unique(shared, return_inverse=True)[1]
    return np.concatenate([values[alone], np.bincount(shared, values[~alone])])


def count_groups(groups: Array) -> int:
    return int(np.count_nonzero(group_totals(np.ones(len(groups)), groups)))


def effective_size(weights: Array) -> float:
    """How many observations of equal weight would say as much (Kish)."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0


def design_effect(residuals: Array, groups: Array) -> float:
    """How many times the variance of their sum is that of independent runs. Groups never narrow an interval."""
    independent = residuals @ residuals
    totals = group_totals(residuals, groups)
    return max(1.0, float(totals @ totals / independent)) if independent else 1.0


def exact_rate(hits: float, trials: float) -> Estimate:
    """Clopper and Pearson's interval."""
    from scipy.special import betaincinv

    low = betaincinv(hits, trials - hits + 1, TAIL) if hits > 0 else 0
    high = betaincinv(hits + 1, trials - hits, 1 - TAIL) if hits < trials else 1
    return Estimate(hits / trials, float(low), float(high))


def rate(
    values: Array, groups: Array, weights: Array | None = None, heaviest: tuple[float, float] = (0, 0)
) -> Estimate:
    """The weighted mean of values from 0 to 1. Each bound allows for one more group that is wholly against it.

    `heaviest` is what one more miss and one more hit could weigh, if not the greatest of `weights`.
    For independent runs of equal weight this is Clopper and Pearson's interval.
    """
    values, weights = values.astype(float), np.ones(len(values)) if weights is None else weights
    mean = min(1.0, float(weights @ values / weights.sum()))
    miss, hit = (weight or float(weights.max()) for weight in heaviest)
    low, high = _lower_bound(values, groups, weights, miss), 1 - _lower_bound(1 - values, groups, weights, hit)
    return Estimate(mean, min(low, mean), max(high, mean))


def _lower_bound(values: Array, groups: Array, weights: Array, heaviest: float) -> float:
    from scipy.special import betaincinv

    hits, sizes = group_totals(weights * values, groups), group_totals(weights, groups)
    if hits.sum() < 1e-9:
        return 0.0
    # The group of a run that is drawn at random.
    added = max(heaviest, sizes @ sizes / sizes.sum())
    total = sizes.sum() + added
    share = hits.sum() / total
    independent = weights**2 @ (values * (1 - share) ** 2 + (1 - values) * share**2)
    # A large group pulls the mean towards itself, and so hides how far from it it lies.
    leverage = np.where(group_totals(np.ones(len(values)), groups) > 1, sizes / total, 0)
    grouped = np.sum(((hits - share * sizes) / (1 - leverage)) ** 2)
    trials = share * (1 - share) * total**2 / (max(independent, grouped) + (added * share) ** 2)
    return float(betaincinv(trials * share, trials * (1 - share), TAIL))
