"""95% score intervals over groups of cases, which stay honest where an interval from the sample's variance is a point.

With every case in a group of its own they are Wilson's interval, and Tango's (Statistics in Medicine 17, 1998).
"""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from math import ceil, exp, log1p
from statistics import NormalDist, fmean

from recon_pipeline.stats.estimates import Estimate

Z = NormalDist().inv_cdf(0.975)
MAX_CASES = 10_000_000
_HALVINGS = 40
_STAKES = (0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 0.95)

Draws = Mapping[tuple[int, int], float]
"""How many groups have each number of cases and sum of their scores. No score is above 1."""


def share(draws: Draws) -> Estimate:
    """Of scores that are 1 or 0."""
    return _interval(draws, least=0)


def paired_difference(draws: Draws) -> Estimate:
    """Of scores that are 1 for a case gained, -1 for one lost, and 0."""
    return _interval(draws, least=-1)


def scaled(draws: Draws, times: float) -> Draws:
    return {group: count * times for group, count in draws.items()}


def _cases(draws: Draws) -> float:
    return sum(size * count for (size, _), count in draws.items())


def _usual_size(draws: Draws) -> float:
    """Of the group that a case is in."""
    return sum(size * size * count for (size, _), count in draws.items()) / _cases(draws)


def _mean(draws: Draws) -> float:
    return sum(total * count for (_, total), count in draws.items()) / _cases(draws)


def is_shown(draws: Draws, bar: float, end: int) -> bool:
    """Whether the interval stops short of `bar` on the side of `end`, which is the least or the greatest score."""
    return (_mean(draws) - bar) * (end - bar) < 0 and _test(draws, end)(bar)


def _test(draws: Draws, end: int) -> Callable[[float], bool]:
    """Whether a mean between the observed one and `end` is rejected."""
    cases, observed = _cases(draws), _mean(draws)
    # A group that was not drawn may lie wholly at `end`, and be as large as the largest swing of one that was.
    unseen = max(_usual_size(draws), *(min(size, abs(total - size * observed)) for size, total in draws))

    def is_rejected(mean: float) -> bool:
        # Under this mean, the likeliest chance of a group is its share over 1 + tilt * gap. The score statistic is
        # that tilt times the sum of the gaps, so it exceeds Z squared if the likelihood still rises at the tilt below.
        tilt, slope = Z**2 / (cases * (observed - mean)), 0.0
        if tilt * unseen * (end - mean) <= -1:
            return False
        for (size, total), count in draws.items():
            if (gap := tilt * (total - size * mean)) <= -1:
                return False
            slope += count * gap / (1 + gap)
        return slope > 0

    return is_rejected


def _interval(draws: Draws, least: int) -> Estimate:
    observed = _mean(draws)

    def bound(end: int) -> float:
        inside, outside, is_rejected = observed, float(end), _test(draws, end)
        for _ in range(_HALVINGS if observed != end else 0):
            middle = (inside + outside) / 2
            inside, outside = (inside, middle) if is_rejected(middle) else (middle, outside)
        return outside

    return Estimate(observed, bound(least), bound(1))


def odds_of_less(draws: Draws, bar: float) -> float:
    """What a stake of 1 has become, bet group by group on a mean below `bar`.

    If the mean is not below it, this reaches K with a chance of at most 1 / K, however often one looks.
    """
    usual_size, room = _usual_size(draws), max(1 - bar, 1e-9)
    wins = [(min(1, size / usual_size) * (bar - total / size) / room, count) for (size, total), count in draws.items()]
    growths = (sum(count * log1p(stake * win) for win, count in wins) for stake in _STAKES)
    return fmean(exp(min(growth, 100)) for growth in growths)


def more_cases_needed(cases: int, is_decided: Callable[[float], bool]) -> int | None:
    """`is_decided` is asked about a dataset with so many times as many groups like these."""
    if not is_decided(MAX_CASES / cases):
        return None
    more = bisect_left(range(MAX_CASES), True, lo=1, key=lambda more: is_decided(1 + more / cases))
    step = int(10 ** max(0, len(str(more)) - 2))
    return ceil(more / step) * step
