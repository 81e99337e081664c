"""The share of waiting runs that will turn out right: their early truth, and the rest completed from earlier runs."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import hypot, sqrt
from typing import NamedTuple

import numpy as np

from recon_pipeline.stats.accuracy import MAX_OPEN, MIN_LABELS, Sample, Weighed
from recon_pipeline.stats.contrast import contrast, logit
from recon_pipeline.stats.estimates import Estimate, design_effect
from recon_pipeline.stats.runs import CLOSED, INCOMPLETE, NOT_EXPECTED, PASSING, RIGHT, UNKNOWN, WRONG, Array, Runs

RECORD_DAYS = 56
"""Of closed windows, from which waiting runs are completed."""
LIKELY_SHIFT = 0.35
"""How far the log odds of a wrong answer usually move. Early truth must outweigh this to move the forecast further."""
LATEST_OUTCOMES = (150, 500, 2_000, 8_000, 32_000)
REPLAYS = 12
MOST_REPLAYED = 20_000
_Z = 1.96


@dataclass(frozen=True)
class Forecast:
    right: Estimate
    runs: int
    open_share: float
    """Of runs that are expected to get no truth, and that nothing speaks for. The interval has them both ways."""


class _Completion(NamedTuple):
    right: float
    variance: float
    completed: float
    """The share of the runs that had no truth yet."""
    open_right: float
    open_share: float


class _Early(NamedTuple):
    """What early truth says, for each waiting run."""

    shift: Array
    """In the log odds that it is wrong, beyond what its verdict says."""
    doubt: Array
    pace: Array


class Forecaster:
    def __init__(self, weighed: Weighed) -> None:
        runs = weighed.runs
        closed = runs.phase == CLOSED
        recent = closed & (runs.start >= runs.start.max(where=closed, initial=0) - RECORD_DAYS)
        self._record, self._waiting_since = weighed[recent], runs.start.min(where=runs.is_waiting, initial=runs.now)
        # The picks' lean changes with the model of risk, so earlier runs would not show what it does to waiting ones.
        self._earlier = _Earlier(self._record.runs.even)

    def forecast(self, waiting: Runs) -> Forecast | None:
        if not len(waiting) or not _has_labels(self._earlier.runs):
            return None
        waiting = waiting.even
        early = _early_truth(waiting, self._earlier)
        found, low, high = (self._complete(waiting, self._earlier, early.shift + z * early.doubt) for z in (0, _Z, -_Z))
        at_its_pace = self._complete(waiting, self._earlier, early.shift, early.pace).right - found.right
        # Truth that came after its window, as an undated history does, cannot tell what early truth is worth.
        by_verdict = 1 - self._earlier.share_wrong(waiting) - found.right if self._earlier.came_late else 0
        by_chance, as_before = (
            _Z * sqrt(found.variance * self._design_effect(waiting)),
            self._past_error * found.completed,
        )
        below, above = (
            max(hypot(by_chance, end.right - found.right) + max(0, side * at_its_pace, side * by_verdict), as_before)
            for end, side in ((low, -1), (high, 1))
        )
        worst = found.right - found.open_right
        right = Estimate(found.right, max(0.0, worst - below), min(1.0, worst + found.open_share + above))
        return Forecast(right, len(waiting), found.open_share)

    def _complete(self, waiting: Runs, earlier: "_Earlier", shift: Array, pace: Array | float = 1) -> _Completion:
        # Silence from a source that is late, or delivers in batches, is no news.
        age = waiting.now - waiting.start
        ages = np.array([*(np.where(one.age == NOT_EXPECTED, age, one.age) for one in waiting.arrivals), age])
        ages = np.minimum(pace * ages, waiting.window * (1 - 1e-9))
        is_right, has_truth = waiting.truth == RIGHT, waiting.truth != UNKNOWN
        right, variance, open_right, open_runs = float(is_right.sum()), 0.0, 0.0, 0.0
        for passing, own in _by_verdict(waiting):
            unknown = own & ~has_truth
            will_be_right, will_be_known, behind = earlier.beyond(passing, ages[:, unknown], shift[unknown])
            known, never = np.sum(own & has_truth) + will_be_known.sum(), np.sum(1 - will_be_known)
            share = (np.sum(own & is_right) + will_be_right.sum()) / known if known else earlier.share_right(passing)
            fill, fill_variance, unspoken = self._without_truth(passing, share, known)
            chance = np.clip(will_be_right + (1 - will_be_known) * fill, 0, 1)
            spread = np.sqrt(chance * (1 - chance))
            right += chance.sum()
            variance += (
                spread @ spread + np.sum(spread * will_be_known / np.sqrt(behind)) ** 2 + never**2 * fill_variance
            )
            open_runs, open_right = open_runs + never * unspoken, open_right + never * unspoken * fill
        size, completed = len(waiting), float(np.mean(~has_truth & (waiting.stratum != INCOMPLETE)))
        return _Completion(right / size, variance / size**2, completed, open_right / size, open_runs / size)

    def _without_truth(self, passing: bool, share: float, known: float) -> tuple[float, float, float]:
        """Of runs that never get any: the share right, its variance, and the share that nothing speaks for."""
        sample = self._sample
        alike = (sample.runs.stratum == PASSING) == passing
        own = sample.is_unknown & alike
        unspoken = sample.is_open[own].mean() if own.any() else float(not sample.runs.is_representative.any())
        for stratum, reviewed in sample.rates.items():
            if (stratum == PASSING) == passing and stratum in self._record.by_review:
                # The leaned picks are among the runs without truth here.
                leaned, others = sample.is_right[sample.is_leaned & alike], own.sum()
                fill = (others * reviewed.estimate + leaned.sum()) / (others + len(leaned))
                return fill, (max(reviewed.below, reviewed.above) / _Z) ** 2, unspoken
        return share, share * (1 - share) / max(1, known), unspoken

    @cached_property
    def _sample(self) -> Sample:
        return Sample(self._record)

    def _design_effect(self, waiting: Runs) -> float:
        """For the waiting runs' own groups, by how alike the runs of a group have been."""
        has_truth = self._record.runs.truth != UNKNOWN
        truth, groups = self._record.runs.truth[has_truth], self._record.runs.group[has_truth]
        size, size_now = (
            design_effect(np.ones(len(one)), one) for one in (groups, waiting.group[waiting.truth == UNKNOWN])
        )
        alike = (design_effect(truth - truth.mean(), groups) - 1) / (size - 1) if size > 1 else 1
        return 1 + (size_now - 1) * min(1, alike)

    @cached_property
    def _past_error(self) -> float:
        """The 95% margin for each completed run, from replaying the method on days whose truth is known by now."""
        from scipy.special import stdtrit

        runs = self._earlier.runs[:: len(self._earlier.runs) // MOST_REPLAYED + 1]
        history = runs.start[-1] - runs.start[0]
        days, errors = min(runs.now - self._waiting_since, history / 3), []
        for end in np.linspace(runs.start[0] + days, runs.start[-1], REPLAYS) if days > 0 else ():
            within = (runs.start > end - days) & (runs.start <= end)
            if _has_labels(cohort := runs[within]) and _has_labels(others := runs[~within]):
                then, earlier = cohort.as_of(end + 1e-6), _Earlier(others)
                said = self._complete(then, earlier, _early_truth(then, earlier).shift)
                errors.append(
                    (said.right - self._complete(cohort, earlier, np.zeros(len(cohort))).right, said.completed)
                )
        error, completed = np.array(errors or [(0, 0)]).T
        if not completed.any():
            return 0.0
        independent = max(2, min(len(errors), history / days))
        return float(stdtrit(independent, 0.975) * sqrt(error @ error / (completed @ completed)))


def _has_labels(runs: Runs) -> bool:
    return bool(np.count_nonzero(runs.truth != UNKNOWN) >= MIN_LABELS)


def _early_truth(waiting: Runs, earlier: "_Earlier") -> _Early:
    """Stretch by stretch, or the older runs, which have most of the truth, would hide a change among the latest."""
    early = _Early(*np.empty((3, len(waiting))))
    with_truth = np.flatnonzero(waiting.truth != UNKNOWN)
    cuts = [with_truth[-count] for count in LATEST_OUTCOMES if 1.5 * count < len(with_truth)]
    said = (0.0, LIKELY_SHIFT, 1.0)
    for start, end in pairwise([0, *reversed(cuts), len(waiting)]):
        if found := contrast(stretch := waiting[start:end], earlier.runs, fit_pace=True):
            beyond = found.shift - logit(earlier.share_wrong(stretch)) + logit(earlier.share_wrong(earlier.runs))
            # It is drawn towards the stretch before. A clear change is no usual one, and is hardly drawn back.
            step = beyond - said[0]
            likely = max(LIKELY_SHIFT**2, step**2 - (2 * found.error) ** 2)
            trust = likely / (likely + found.error**2)
            said = (said[0] + trust * step, sqrt(trust) * found.error, found.pace)
        for column, value in zip(early, said, strict=True):
            column[start:end] = value
    return early


def together(forecasts: list[Forecast]) -> Forecast:
    """Their errors have the same causes, so the margins add up."""
    runs = sum(one.runs for one in forecasts)
    parts = [(one.right.estimate, one.right.low, one.right.high, one.open_share) for one in forecasts]
    *right, open_share = np.average(parts, axis=0, weights=[one.runs for one in forecasts]).tolist()
    return Forecast(Estimate(*right), runs, open_share)


def shown(forecast: Forecast | None) -> Estimate | None:
    return forecast.right if forecast and forecast.open_share <= MAX_OPEN else None


def _by_verdict(runs: Runs) -> list[tuple[bool, Array]]:
    passed = runs.stratum == PASSING
    return [(True, passed), (False, ~passed & (runs.stratum != INCOMPLETE))]


class _Earlier:
    """When right and wrong truth came for earlier runs, for those that passed the checks and for the others."""

    def __init__(self, runs: Runs) -> None:
        self.runs, delay = runs, runs.delay
        # Each source has delivered up to another time. The last row is for truth without one, such as silence.
        first = np.argmax([*(one.delay == delay for one in runs.arrivals), np.ones(len(runs), bool)], axis=0)
        by_source = [first == place for place in range(len(runs.arrivals) + 1)]
        self.came_late = np.count_nonzero((delay > runs.window)[runs.truth != UNKNOWN]) > np.sum(delay <= runs.window)
        self._delays, self._never = {}, {}
        for passing, own in _by_verdict(runs):
            if np.count_nonzero(own & (runs.truth != UNKNOWN)) < MIN_LABELS:
                own = runs.stratum != INCOMPLETE
            self._delays[passing] = [
                [np.sort(delay[own & (runs.truth == truth) & its]) for its in by_source] for truth in (RIGHT, WRONG)
            ]
            self._never[passing] = np.count_nonzero(own & (runs.truth == UNKNOWN))

    def beyond(self, passing: bool, ages: Array, shift: Array) -> tuple[Array, Array, Array]:
        """For runs with no truth at these ages: the chances of right truth and of any, and the runs behind those."""
        right, wrong = (
            np.sum(
                [len(one) - np.searchsorted(one, age, "right") for one, age in zip(delays, ages, strict=True)], axis=0
            )
            for delays in self._delays[passing]
        )
        # The shift turns right runs into wrong ones, and leaves as many of all runs without truth.
        scale = 1 / (self.share_right(passing) + (1 - self.share_right(passing)) * np.exp(shift))
        will_be_right, will_be_wrong = right * scale, wrong * np.exp(shift) * scale
        # A run that has waited longer than any before it is taken to get no truth.
        total = np.maximum(will_be_right + will_be_wrong + self._never[passing], 1e-9)
        behind = np.maximum(right + wrong + self._never[passing], 1)
        return will_be_right / total, (will_be_right + will_be_wrong) / total, behind

    def share_right(self, passing: bool) -> float:
        right, wrong = (sum(map(len, delays)) for delays in self._delays[passing])
        return (right + 0.5) / (right + wrong + 1)

    def share_wrong(self, runs: Runs) -> float:
        """Going by their verdicts alone."""
        right = sum(own.sum() * self.share_right(passing) for passing, own in _by_verdict(runs))
        return float(1 - (right + 0.5) / (len(runs) + 1))
