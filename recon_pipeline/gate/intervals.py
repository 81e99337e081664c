"""95% score intervals, which stay honest at small counts where an interval from the sample's variance is a point."""

from collections.abc import Callable
from math import ceil, sqrt
from statistics import NormalDist

from recon_pipeline.receipts import Estimate

Z = NormalDist().inv_cdf(0.975)
MOST_CASES = 10_000_000


def share(right: float, cases: float) -> Estimate:
    """Wilson's interval."""
    centre = (right + Z**2 / 2) / (cases + Z**2)
    reach = Z * sqrt(right * (cases - right) / cases + Z**2 / 4) / (cases + Z**2)
    return Estimate(right / cases, max(0, centre - reach), min(1, centre + reach))


def paired_difference(gained: float, lost: float, cases: float) -> Estimate:
    """Tango's interval (Statistics in Medicine 17, 1998) for the candidate's accuracy less the baseline's."""

    def is_plausible(difference: float) -> bool:
        # The likeliest share of lost cases, if this were the true difference, solves a quadratic.
        linear = (2 * cases - gained + lost) * difference - gained - lost
        constant = -lost * difference * (1 - difference)
        lost_share = (sqrt(max(0, linear**2 - 8 * cases * constant)) - linear) / (4 * cases)
        variance = cases * (2 * lost_share + difference * (1 - difference))
        return (gained - lost - cases * difference) ** 2 <= Z**2 * variance

    observed = (gained - lost) / cases
    return Estimate(observed, _edge(is_plausible, observed, -1), _edge(is_plausible, observed, 1))


def more_cases_needed(cases: int, is_decided: Callable[[float], bool]) -> int | None:
    """`is_decided` is asked about the same rates in a dataset so many times as large."""
    if not is_decided(MOST_CASES / cases):
        return None
    more = max(1, ceil(cases * (_edge(is_decided, MOST_CASES / cases, 1) - 1)))
    step = int(10 ** max(0, len(str(more)) - 2))
    return ceil(more / step) * step


def _edge(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    for _ in range(50):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside
