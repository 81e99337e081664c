"""How well a check's scores separate right runs from wrong ones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import sqrt
from typing import Literal, NamedTuple

from recon_pipeline.stats.accuracy import grouped
from recon_pipeline.stats.estimates import Estimate, Tally, exact_rate, weighted_rate

MIN_OF_EACH = 10
WEAK_AUROC = 0.65
MIN_GAIN = 0.05
STANDARD_ERRORS = 3
"""For a threshold's gain. More than usual, since it is the best of many."""

Reading = Literal["informative", "noise", "undecided", "rule"]


class Scored(NamedTuple):
    """Labelled runs with one score, each of which accounts for `weight` runs."""

    score: float
    passed: bool
    is_right: bool
    weight: float
    runs: int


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


def performance(scored: Sequence[Scored]) -> Performance:
    right, wrong = ([one for one in scored if one.is_right is side] for side in (True, False))
    labels = [sum(one.runs for one in side) for side in (right, wrong)]
    heaviest = max(one.weight for one in scored)
    next_of = {
        side: max((one.weight for one in scored if one.passed is side), default=heaviest) for side in (True, False)
    }

    def share(runs: Sequence[Scored], passed: bool) -> Estimate | None:
        hits, misses = (_tally(one for one in runs if one.passed is side) for side in (passed, not passed))
        return weighted_rate(hits, misses, next_of[passed], next_of[not passed]) if runs else None

    false_pass, false_alarm = share(wrong, True), share(right, False)
    if not (false_pass and false_alarm) or min(labels) < MIN_OF_EACH:
        return Performance(labels[0], labels[1], false_pass, false_alarm, None, "undecided", None)
    curve = _Curve(right, wrong)
    auroc = curve.auroc()
    reading: Reading = "informative" if auroc.low > 0.5 else "noise" if auroc.high < WEAK_AUROC else "undecided"
    better = curve.better_than(false_pass.estimate, false_alarm.estimate) if reading == "informative" else None
    return Performance(labels[0], labels[1], false_pass, false_alarm, auroc, reading, better)


def _tally(scored: Iterable[Scored]) -> Tally:
    return Tally.of((one.weight, one.runs) for one in scored)


class _Side:
    """The right runs or the wrong ones, along the scores in rising order."""

    def __init__(self, scored: Sequence[Scored], scores: Sequence[float]) -> None:
        by_score = grouped(scored, lambda one: one.score)
        self.total = _tally(scored)
        self.at = [_tally(by_score.get(score, ())) for score in scores]
        self.shares = [tally.weight / self.total.weight for tally in self.at]
        self.below = list(accumulate(self.shares[:-1], initial=0.0))
        self.ranks = [below + share / 2 for below, share in zip(self.below, self.shares, strict=True)]

    def variance(self, values: Sequence[float], mean: float) -> float:
        spread = sum(tally.squares * (value - mean) ** 2 for tally, value in zip(self.at, values, strict=True))
        return spread / self.total.weight**2


class _Curve:
    def __init__(self, right: Sequence[Scored], wrong: Sequence[Scored]) -> None:
        self.scores = sorted({one.score for one in (*right, *wrong)})
        self.right, self.wrong = _Side(right, self.scores), _Side(wrong, self.scores)

    def auroc(self) -> Estimate:
        """With DeLong's variance, as the number of trials that a rate would need to have it."""
        area = min(1.0, sum(share * rank for share, rank in zip(self.right.shares, self.wrong.ranks, strict=True)))
        variance = self.right.variance(self.wrong.ranks, area) + self.wrong.variance(self.right.ranks, 1 - area)
        sizes = (self.right.total.effective, self.wrong.total.effective)
        # Scores that are all equal, or that part right from wrong perfectly, show no variance at all.
        trials = area * (1 - area) / variance if variance > 1e-15 else sum(sizes) if area == 0.5 else min(sizes)
        return exact_rate(area * trials, trials)

    def better_than(self, false_pass: float, false_alarm: float) -> Threshold | None:
        """The threshold with the least sum of the two error rates, if it is clearly better."""
        options = zip(self.scores, self.wrong.below, self.right.below, strict=True)
        best = min(
            (Threshold(score, 1 - wrong_below, right_below) for score, wrong_below, right_below in options),
            key=lambda option: option.false_pass + option.false_alarm,
        )
        moved = ((best.false_pass - false_pass, self.wrong), (best.false_alarm - false_alarm, self.right))
        error = sqrt(sum(abs(share) * max(0, 1 - abs(share)) / side.total.effective for share, side in moved))
        gain = -sum(share for share, _ in moved)
        return best if gain > max(MIN_GAIN, STANDARD_ERRORS * error) else None
