"""95% score intervals, which stay honest at small counts where an interval from the sample's variance is a point."""

from bisect import bisect_left
from collections.abc import Callable
from math import ceil, sqrt
from statistics import NormalDist

from recon_pipeline.stats.estimates import Estimate

Z = NormalDist().inv_cdf(0.975)
MAX_CASES = 10_000_000


def share(right: float, cases: float) -> Estimate:
    """Wilson's interval."""
    centre = (right + Z**2 / 2) / (cases + Z**2)
    reach = Z * sqrt(right * (cases - right) / cases + Z**2 / 4) / (cases + Z**2)
    return Estimate(right / cases, max(0, centre - reach), min(1, centre + reach))


def paired_difference(gained: float, lost: float, cases: float) -> Estimate:
    """Tango's interval (Statistics in Medicine 17, 1998) for the candidate's accuracy less the baseline's."""
    from scipy.optimize import brentq

    def excess(difference: float) -> float:
        # The likeliest share of lost cases, if this were the true difference, solves a quadratic.
        linear = (2 * cases - gained + lost) * difference - gained - lost
        constant = -lost * difference * (1 - difference)
        lost_share = (sqrt(max(0, linear**2 - 8 * cases * constant)) - linear) / (4 * cases)
        variance = cases * (2 * lost_share + difference * (1 - difference))
        return (gained - lost - cases * difference) ** 2 - Z**2 * variance

    observed = (gained - lost) / cases
    # With no case that differs, the observed difference is a root too, so the search starts beside it.
    low, high = (end if observed == end else brentq(excess, observed + end * 1e-12, end) for end in (-1, 1))
    return Estimate(observed, low, high)


def more_cases_needed(cases: int, is_decided: Callable[[float], bool]) -> int | None:
    """`is_decided` is asked about the same rates in a dataset so many times as large."""
    if not is_decided(MAX_CASES / cases):
        return None
    more = bisect_left(range(MAX_CASES), True, lo=1, key=lambda more: is_decided(1 + more / cases))
    step = int(10 ** max(0, len(str(more)) - 2))
    return ceil(more / step) * step
