"""How well a check's scores separate right runs from wrong ones."""

from dataclasses import dataclass
from math import sqrt
from typing import Literal, NamedTuple

import numpy as np

from recon_pipeline.stats.accuracy import Sample, Weighed
from recon_pipeline.stats.estimates import Estimate, design_effect, effective_size, exact_rate, group_totals, rate
from recon_pipeline.stats.runs import REPLACED, UNKNOWN, Array

MIN_OF_EACH = 10
WEAK_AUROC = 0.65
MIN_GAIN = 0.05
STANDARD_ERRORS = 3
"""For a threshold's gain. More than usual, since it is the best of many."""

Reading = Literal["informative", "noise", "undecided", "rule"]


class Scored(NamedTuple):
    """Labelled runs, each of which accounts for `weight` runs."""

    score: Array
    """NaN ties with every other score."""
    passed: Array
    is_right: Array
    weight: Array
    group: Array

    def only(self, which: Array) -> "Scored":
        return Scored(*(column[which] for column in self))


@dataclass(frozen=True)
class Threshold:
    min: float
    false_pass: float
    false_alarm: float


@dataclass(frozen=True)
class Performance:
    right: int
    wrong: int
    false_pass: Estimate | None
    """Of the wrong runs, the share that it passed."""
    false_alarm: Estimate | None
    """Of the right runs, the share that it failed."""
    auroc: Estimate | None
    reading: Reading
    better: Threshold | None

    @property
    def labels(self) -> int:
        return self.right + self.wrong


def label_weights(weighed: Weighed) -> tuple[Array, bool]:
    """The runs that each run's truth accounts for, and whether that is as in an estimate. Without one, it is 1 or 0."""
    runs, sample = weighed.runs, Sample(weighed)
    if sample.obstacle:
        return ((runs.even.truth != UNKNOWN) & (runs.phase != REPLACED)).astype(float), False
    weights = np.zeros(len(runs))
    weights[np.isin(runs.position, sample.runs.position)] = sample.weights
    return weights * (runs.truth != UNKNOWN), True


def has_enough(is_right: Array) -> bool:
    return bool(min(is_right.sum(), (~is_right).sum()) >= MIN_OF_EACH)


def placements(scored: Scored) -> Array:
    """For each run, the share of the other side that it is ranked rightly against. Either side's mean is the AUROC."""
    return _Curve(scored).placements


def performance(scored: Scored) -> Performance:
    right, wrong = scored.is_right, ~scored.is_right
    labels = int(right.sum()), int(wrong.sum())
    if not any(labels):
        return Performance(0, 0, None, None, None, "undecided", None)
    # Where passing runs are thinly sampled, one more false pass would weigh as much as any of them.
    heaviest = {
        side: scored.weight.max(where=scored.passed == side, initial=0) or scored.weight.max() for side in (True, False)
    }

    def share(runs: Array, passed: bool) -> Estimate | None:
        hits, weights = scored.passed[runs] == passed, (heaviest[not passed], heaviest[passed])
        return rate(hits, scored.group[runs], scored.weight[runs], weights) if runs.any() else None

    false_pass, false_alarm = share(wrong, True), share(right, False)
    if not (false_pass and false_alarm) or not has_enough(right):
        return Performance(*labels, false_pass, false_alarm, None, "undecided", None)
    curve = _Curve(scored)
    auroc = curve.auroc()
    reading: Reading = "informative" if auroc.low > 0.5 else "noise" if auroc.high < WEAK_AUROC else "undecided"
    better = curve.better_than(false_pass.estimate, false_alarm.estimate) if reading == "informative" else None
    return Performance(*labels, false_pass, false_alarm, auroc, reading, better)


class _Side:
    """The right runs or the wrong ones, along the scores in rising order."""

    def __init__(self, scored: Scored, is_right: bool, steps: Array) -> None:
        weights = scored.weight * (scored.is_right == is_right)
        self.weights = weights / weights.sum()
        self.shares = np.bincount(steps, self.weights)
        self.below = np.cumsum(self.shares) - self.shares
        self.ranks = self.below + self.shares / 2
        if np.isnan(scored.score).any():  # they are the last step
            self.ranks = np.append(self.ranks[:-1] + self.shares[-1] / 2, 0.5)
        self.draws = effective_size(group_totals(weights, scored.group))


class _Curve:
    def __init__(self, scored: Scored) -> None:
        self.scores, self._steps = np.unique(scored.score, return_inverse=True)
        self._groups = scored.group
        self.right, self.wrong = _Side(scored, True, self._steps), _Side(scored, False, self._steps)
        self.placements = np.where(scored.is_right, self.wrong.ranks[self._steps], 1 - self.right.ranks[self._steps])

    def auroc(self) -> Estimate:
        """With DeLong's variance, as the number of trials that a rate would need to have it."""
        area = min(1.0, float(self.right.shares @ self.wrong.ranks))
        residuals = (self.right.weights + self.wrong.weights) * (self.placements - area)
        variance = residuals @ residuals * design_effect(residuals, self._groups)
        sizes = (self.right.draws, self.wrong.draws)
        # Scores that are all equal, or that part right from wrong perfectly, show no variance at all.
        trials = (
            area * (1 - area) / variance if variance > 1e-15 else sum(sizes) if abs(area - 0.5) < 1e-9 else min(sizes)
        )
        return exact_rate(area * trials, trials)

    def better_than(self, false_pass: float, false_alarm: float) -> Threshold | None:
        """The threshold with the least sum of the two error rates, if it is clearly better."""
        step = np.argmin(self.right.below - self.wrong.below)
        best = Threshold(float(self.scores[step]), float(1 - self.wrong.below[step]), float(self.right.below[step]))
        moved = ((best.false_pass - false_pass, self.wrong), (best.false_alarm - false_alarm, self.right))
        error = sqrt(sum(abs(share) * max(0, 1 - abs(share)) / side.draws for share, side in moved))
        gain = -sum(share for share, _ in moved)
        return best if gain > max(MIN_GAIN, STANDARD_ERRORS * error) else None
