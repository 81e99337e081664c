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


def _interval(draws: Draws, least: int) -> Estimate:
    cases, usual_size = _cases(draws), _usual_size(draws)
    observed = sum(total * count for (_, total), count in draws.items()) / cases

    def is_rejected(mean: float, end: int) -> bool:
        # If this were the true mean, the likeliest chance of a group is 1 / (1 + tilt * gap) times its share, and a
        # group of the usual size, all at `end`, may be among those not seen. The score statistic is then the tilt
        # times the sum of the gaps, so it reaches Z squared if the likelihood still rises at the tilt below.
        tilt = Z**2 / (cases * (observed - mean))
        gaps = [(tilt * (total - size * mean), count) for (size, total), count in draws.items()]
        if min(tilt * usual_size * (end - mean), *(gap for gap, _ in gaps)) <= -1:
            return False
        return sum(count * gap / (1 + gap) for gap, count in gaps) > 0

    def bound(end: int) -> float:
        inside, outside = observed, float(end)
        for _ in range(_HALVINGS if observed != end else 0):
            middle = (inside + outside) / 2
            inside, outside = (inside, middle) if is_rejected(middle, end) else (middle, outside)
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
