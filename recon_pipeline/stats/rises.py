"""Whether disagreement or missing evidence has risen by more than steady traffic would explain."""

from collections.abc import Callable, Sequence
from datetime import timedelta

from recon_pipeline.stats.accuracy import MIN_LABELS, Cell, Sample, count, strata_with_review_sample
from recon_pipeline.stats.estimates import Estimate, exact_rate, percent

RECENT_DAYS = (3, 14)
"""A short span for a sharp rise, and a long one for thin traffic."""
BASELINE = timedelta(days=28)
MIN_RISE = 0.03
MARGIN = 1.6
"""Times the 95% margin of error, since the question is asked again every hour."""


def rise_in_disagreement(cells: Sequence[Cell]) -> str | None:
    by_review = strata_with_review_sample(cells)

    def wrong(period: Sequence[Cell]) -> Estimate | None:
        right = Sample(period, by_review).accuracy
        return right and Estimate(1 - right.estimate, 1 - right.high, 1 - right.low)

    return _rise([cell for cell in cells if cell.phase == "closed"], wrong, "wrong answers")


def rise_in_missing_evidence(cells: Sequence[Cell]) -> str | None:
    """Truth that came late counts as missing, or the past would always look better than the present."""

    def missing(period: Sequence[Cell]) -> Estimate | None:
        runs = count(period)
        return exact_rate(count(c for c in period if c.missed_deadline), runs) if runs >= MIN_LABELS else None

    closed = [cell for cell in cells if cell.phase == "closed"]
    last = max((cell.day for cell in closed if not cell.is_misdated), default=None)
    # The newest windows are uncovered until the next export. Only a hole behind them counts.
    holes = [cell for cell in cells if cell.phase == "uncovered" and last and cell.day < last]
    return _rise([*closed, *holes], missing, "runs without evidence")


def _rise(cells: Sequence[Cell], measure: Callable[[Sequence[Cell]], Estimate | None], what: str) -> str | None:
    if not (cells := [cell for cell in cells if not cell.is_misdated]):
        return None
    last = max(cell.day for cell in cells)
    for days in RECENT_DAYS:
        first = last - timedelta(days=days - 1)
        recent = measure([cell for cell in cells if cell.day >= first])
        before = measure([cell for cell in cells if first - BASELINE <= cell.day < first])
        if recent and before and (rise := recent - before).estimate > max(MIN_RISE, MARGIN * rise.below):
            change = f"from {percent(before.estimate)} to {percent(recent.estimate)}"
            return f"{what} rose {change} among the runs of {first.day} {first:%b} to {last.day} {last:%b %Y}"
    return None
