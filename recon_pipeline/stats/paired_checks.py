"""Two checks on the same runs: how much they differ, with groups as the independent draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from typing import Literal

import numpy as np

from recon_pipeline.stats.check_quality import Scored, placements
from recon_pipeline.stats.estimates import TAIL, Estimate, effective_size, group_totals
from recon_pipeline.stats.runs import Array

Finding = Literal["better", "worse", "cannot_tell", "same"]


@dataclass(frozen=True)
class Difference:
    """The new check's figures minus the old one's."""

    auroc: Estimate
    false_pass: Estimate
    false_alarm: Estimate
    errors: Estimate
    """The sum of the two rates."""
    finding: Finding
    decided_by: Literal["auroc", "errors"]
    """One figure decides, so that chance has one try: AUROC, unless the checks rank the runs alike."""


def with_skips_as_mistakes(scored: Scored) -> Scored:
    """A run with no score gets the worst one, so that no figure can improve by skipping runs."""
    skipped = np.isnan(scored.score)
    return scored._replace(
        score=np.where(skipped, np.where(scored.is_right, -np.inf, np.inf), scored.score),
        passed=np.where(skipped, ~scored.is_right, scored.passed),
    )


def difference(new: Scored, old: Scored) -> Difference:
    right, wrong = new.is_right, ~new.is_right
    more_errors = (new.passed != right).astype(float) - (old.passed != right)
    auroc, errors = auroc_gain(new, old), _sum_of_means(more_errors, new, [wrong, right], 1)
    ranks_alike = np.allclose(placements(new), placements(old), rtol=0, atol=1e-12)
    low, high = (-errors.high, -errors.low) if ranks_alike else (auroc.low, auroc.high)
    finding: Finding = "better" if low > 0 else "worse" if high < 0 else "cannot_tell"
    return Difference(
        Estimate(0, 0, 0) if np.array_equal(new.score, old.score) else auroc,
        _possible(_sum_of_means(more_errors, new, [wrong], 1)),
        _possible(_sum_of_means(more_errors, new, [right], 1)),
        errors,
        "same" if ranks_alike and not more_errors.any() else finding,
        "errors" if ranks_alike else "auroc",
    )


def auroc_gain(new: Scored, old: Scored) -> Estimate:
    """DeLong's paired variance: the sum of both sides' means varies as the gain does, and is twice the gain."""
    twice = _sum_of_means(placements(new) - placements(old), new, [new.is_right, ~new.is_right], 0.5)
    gain = twice.estimate / 2
    return _possible(Estimate(gain, gain - twice.below, gain + twice.above))


def _possible(gap: Estimate) -> Estimate:
    return Estimate(gap.estimate, max(-1, gap.low), min(1, gap.high))


def _sum_of_means(values: Array, runs: Scored, sides: Sequence[Array], surprise: float) -> Estimate:
    """The interval allows, on each side, for one more run, or half a group, whose values are off by `surprise`.

    Without that, checks that happen to differ on few runs would seem to be known exactly.
    """
    from scipy.special import stdtrit

    total, unseen, draws = 0.0, 0.0, []
    by_run, by_group = np.zeros(len(values)), np.zeros_like(group_totals(values, runs.group))
    for side in sides:
        weights = runs.weight * side / runs.weight[side].sum()
        mean, shares = float(weights @ values), group_totals(weights, runs.group)
        residuals = weights * (values - mean)
        # A large group pulls the mean towards itself, and so hides how far from it it lies.
        by_group += group_totals(residuals, runs.group) / np.sqrt(np.maximum(1 - shares, 1e-9))
        total, by_run = total + mean, by_run + residuals
        unseen += (surprise * max(weights.max(), shares @ shares / 2)) ** 2
        draws.append(effective_size(shares))
    error = sqrt(max(by_run @ by_run, by_group @ by_group) + unseen)
    margin = float(stdtrit(max(1, min(draws) - 1), 1 - TAIL)) * error
    return Estimate(total, total - margin, total + margin)
