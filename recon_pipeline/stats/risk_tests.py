"""Holding risks against truth that they did not come from."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from recon_pipeline.stats.accuracy import Sample
from recon_pipeline.stats.check_quality import MIN_OF_EACH, Scored, performance
from recon_pipeline.stats.estimates import Estimate, rate
from recon_pipeline.stats.risk_fitting import Design
from recon_pipeline.stats.risk_model import FOLDS
from recon_pipeline.stats.runs import INCOMPLETE, Array, places_by

MIN_LABELS = 2 * MIN_OF_EACH
"""Right runs, and wrong ones: half to learn from, and half to test on."""
MOST_TESTED = 1_500
RECENT = 300
"""The latest runs are also watched by themselves, or a long good record would hide a failure."""
STEPS = 3
MARGIN = 1.5
"""Times the interval's half. A model is tested again and again as truth comes, and must not pass once by luck."""
CUTS = (0.05, 0.15, 0.3, 0.5, 0.7, 0.9)
"""Between the bins of a calibration."""


@dataclass(frozen=True)
class Bin:
    runs: int
    risk: float
    wrong: Estimate


@dataclass(frozen=True)
class Grade:
    since: float
    """When the first of the runs started, in days."""
    right: int
    wrong: int
    auroc: Estimate
    overall: Bin
    calibration: list[Bin]

    def __str__(self) -> str:
        area = self.auroc
        return f"AUROC {area.estimate:.2f}, {area.low:.2f} to {area.high:.2f}, on {self.right + self.wrong:,} runs"

    @property
    def beats_chance(self) -> bool:
        return self.auroc.estimate - MARGIN * self.auroc.below > 0.5

    @property
    def is_miscalibrated(self) -> bool:
        wrong, risk = self.overall.wrong, self.overall.risk
        return not wrong.estimate - MARGIN * wrong.below <= risk <= wrong.estimate + MARGIN * wrong.above

    def falls_short_of(self, test: "Grade") -> bool:
        """Not only unproven, as any model is on a few runs, but clearly worse than it was."""
        return self.auroc.low <= 0.5 and (self.auroc - test.auroc).high < 0


def grade(
    start: Array, risk: Array, is_wrong: Array, weight: Array, group: Array, rank: Array | None = None
) -> Grade | None:
    """None with too few right or wrong runs. The AUROC is of `rank`, by default the risk."""
    if min(wrong := int(is_wrong.sum()), right := int((~is_wrong).sum())) < MIN_OF_EACH:
        return None
    auroc = performance(Scored(-(risk if rank is None else rank), risk < 0.5, ~is_wrong, weight, group)).auroc
    assert auroc
    columns = risk, is_wrong, weight, group
    return Grade(float(start.min()), right, wrong, auroc, _bin_of(*columns), calibration(*columns))


def calibration(risk: Array, is_wrong: Array, weight: Array, group: Array) -> list[Bin]:
    bins = places_by(np.searchsorted(CUTS, risk))
    return [_bin_of(risk[own], is_wrong[own], weight[own], group[own]) for _, own in bins]


def _bin_of(risk: Array, is_wrong: Array, weight: Array, group: Array) -> Bin:
    return Bin(len(risk), float(np.average(risk, weights=weight)), rate(is_wrong, group, weight))


def _later_runs(start: Array, since: float) -> Array:
    """The places of those to test on: of the later half, and not before `since`."""
    first = max(len(start) // 2, len(start) - MOST_TESTED, int(np.searchsorted(start, since)))
    return np.arange(first, len(start))


def grade_on_later_runs(design: Design, start: Array, since: float = -np.inf) -> Grade | None:
    """Each later run gets its risk from a fit on earlier runs of other groups.

    It is ranked by how far it is above that fit's average run. Otherwise, while accuracy drifts, fits that know
    nothing but the latest error rate would together beat chance.
    """
    from scipy.special import logit

    runs, later = design.runs, _later_runs(start, since)
    if min(runs.is_wrong[later].sum(), (~runs.is_wrong[later]).sum()) < MIN_OF_EACH:
        return None
    places, risk, side = np.arange(len(start)), np.zeros(len(start)), runs.fold % (FOLDS // 2)
    rank = np.zeros(len(start))
    for first, end in pairwise(np.linspace(later[0], len(start), STEPS + 1).astype(int)):
        for own in np.unique(side[first:end]):
            tested = (places >= first) & (places < end) & (side == own)
            earlier = (places < first) & (side != own)
            risks, weight = design.fit(earlier)[1], runs.weight * earlier
            odds = logit(np.clip(risks, 1e-9, 1 - 1e-9))
            risk[tested], rank[tested] = risks[tested], odds[tested] - odds @ weight / (weight.sum() or 1)
    return grade(*(column[later] for column in (start, risk, runs.is_wrong, runs.weight, runs.group, rank.round(6))))


def watch(sample: Sample, risk: Array) -> list[Grade]:
    """For the latest runs, and for the very latest. `risk` is NaN for a run that got none before its truth counted."""
    runs = sample.runs
    places = np.flatnonzero((sample.weights > 0) & (runs.stratum != INCOMPLETE) & ~np.isnan(risk))
    columns = (runs.start, risk, ~sample.is_right, sample.weights, runs.group)
    grades = (grade(*(column[places[-most:]] for column in columns)) for most in (MOST_TESTED, RECENT))
    return [one for one in grades if one]
