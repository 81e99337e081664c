"""Rates with 95% intervals that stay honest for few, lopsided or unequally weighted observations."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import hypot

TAIL = 0.025


@dataclass(frozen=True)
class Estimate:
    estimate: float
    low: float
    high: float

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


@dataclass(frozen=True)
class Tally:
    """A sum of weighted observations."""

    weight: float = 0
    squares: float = 0

    @classmethod
    def of(cls, weights_and_counts: Iterable[tuple[float, int]]) -> "Tally":
        return sum((cls(weight * count, weight**2 * count) for weight, count in weights_and_counts), cls())

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.weight + other.weight, self.squares + other.squares)

    @property
    def effective(self) -> float:
        """How many observations of equal weight would say as much (Kish)."""
        return self.weight**2 / self.squares if self.squares else 0


def exact_rate(hits: float, trials: float) -> Estimate:
    """Clopper and Pearson's interval."""
    return weighted_rate(Tally(hits, hits), Tally(trials - hits, trials - hits), 1, 1)


def weighted_rate(hits: Tally, misses: Tally, next_hit: float, next_miss: float) -> Estimate:
    """Each bound allows for one more observation against it, of the greatest weight that one could have.

    With equal weights this is Clopper and Pearson's interval.
    """
    return Estimate(
        hits.weight / (hits.weight + misses.weight),
        _quantile(hits, misses + Tally.of([(next_miss, 1)]), TAIL) if hits.weight > 0 else 0.0,
        _quantile(hits + Tally.of([(next_hit, 1)]), misses, 1 - TAIL) if misses.weight > 0 else 1.0,
    )


def _quantile(hits: Tally, misses: Tally, level: float) -> float:
    from scipy.special import betaincinv

    total = hits.weight + misses.weight
    share = hits.weight / total
    variance = (misses.weight**2 * hits.squares + hits.weight**2 * misses.squares) / total**4
    size = share * (1 - share) / variance
    return float(betaincinv(size * share, size * (1 - share), level))
