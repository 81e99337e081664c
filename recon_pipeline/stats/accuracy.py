"""Accuracy. A run with truth counts as it is. One without takes the rate of a fair sample, or else counts both ways."""

from dataclasses import dataclass
from functools import cached_property
from math import hypot, sqrt
from typing import Any, Self

import numpy as np

from recon_pipeline.stats.estimates import Estimate, count_groups, effective_size, group_totals, rate
from recon_pipeline.stats.runs import (
    CLOSED,
    INCOMPLETE,
    OPEN,
    PASSING,
    REPLACED,
    RIGHT,
    UNCOVERED,
    UNKNOWN,
    Array,
    Runs,
    as_places,
)

MIN_LABELS = 20
MIN_SAMPLE = 5
"""Of a verdict, to speak for its other runs."""
MIN_GROUPS = 5
MAX_OPEN = 0.2
"""The share of runs that may count both ways."""
REVIEW_REACH = (7, 1)
"""A review speaks for runs up to so many days before and after its own. Last month's says nothing of today."""
_TWO_WAYS = (
    "answer the random review sample (`recon review`), or set `representative: true` on a source "
    "if getting truth from it does not depend on being right"
)


@dataclass(frozen=True)
class Weighed:
    """Runs with what is decided once for their contract, so that no release or day is held to a weaker standard."""

    runs: Runs
    counts: Array
    """Its window has closed, or is among the open ones that have enough truth already."""
    is_spoken_for: Array
    voice: Array
    """Its weight in the sample that speaks for the runs of its verdict."""
    by_review: frozenset[int]
    """The strata whose sample is the random reviews."""
    is_contradicted: bool
    """The reviews say that a source is not as representative as it claims."""

    @classmethod
    def of(cls, runs: Runs) -> Self:
        unknown = (runs.truth == UNKNOWN) & (runs.stratum != INCOMPLETE)
        # While a window is open, whether truth has come depends on how fast it is, whatever the source.
        claimed = runs.is_representative & (runs.phase == CLOSED)
        reviewed = np.where(runs.truth == UNKNOWN, 0, runs.represents)
        labelled = (claimed & (runs.truth != UNKNOWN)).astype(float)
        near_a_review = _near_a_review(runs, reviewed > 0)
        voice, spoken_for = np.zeros(len(runs)), np.zeros(len(runs), bool)
        by_review, contradicted = set(), False
        for stratum in np.unique(runs.stratum[unknown]).tolist():
            own = runs.stratum == stratum
            differ = _differ(runs, reviewed * own, labelled * own)
            contradicted |= differ
            if differ or effective_size(reviewed[own]) > effective_size(labelled[own]):
                by_review.add(stratum)
            weights, reach = (reviewed, near_a_review) if stratum in by_review else (labelled, claimed)
            voice[own] = weights[own]
            spoken_for |= own & unknown & reach & (np.count_nonzero(voice[own]) >= MIN_SAMPLE)
        counts = runs.phase == CLOSED
        for phase in (OPEN, UNCOVERED):
            waiting = np.flatnonzero(runs.phase == phase)
            counts[waiting[: _ripe(runs.start[waiting], (unknown & ~spoken_for)[waiting])]] = True
        return cls(runs, counts, spoken_for, voice, frozenset(by_review), contradicted)

    def __getitem__(self, which: Any) -> "Weighed":
        which = as_places(which)
        arrays = (self.counts[which], self.is_spoken_for[which], self.voice[which])
        return Weighed(self.runs[which], *arrays, self.by_review, self.is_contradicted)


def _rate_in(runs: Runs, weights: Array) -> Estimate:
    sample = weights > 0
    return rate(runs.truth[sample], runs.group[sample], weights[sample])


def _differ(runs: Runs, reviewed: Array, labelled: Array) -> bool:
    if min(np.count_nonzero(reviewed), np.count_nonzero(labelled)) < MIN_SAMPLE:
        return False
    gap = _rate_in(runs, reviewed) - _rate_in(runs, labelled)
    return not gap.low <= 0 <= gap.high


def _near_a_review(runs: Runs, is_reviewed: Array) -> Array:
    # Reviewers who answer only flagged picks have not kept the sample of passing runs going.
    passing = runs.stratum == PASSING
    near = []
    for times in (runs.start[is_reviewed & passing], runs.start[is_reviewed]):
        reach = (runs.start + REVIEW_REACH[0], runs.start - REVIEW_REACH[1])
        near.append(np.searchsorted(times, reach[0], "right") > np.searchsorted(times, reach[1]))
    return np.where(passing, *near)


def _ripe(starts: Array, is_unknown: Array) -> int:
    """How many of the oldest runs count: up to the hour after which more than MAX_OPEN of them lack truth."""
    surplus = np.cumsum(MAX_OPEN - is_unknown)
    ends = np.flatnonzero(np.diff(np.floor(starts * 24), append=np.inf))
    if not len(ends) or (best := surplus[ends].max()) < -1e-6:
        return 0
    return int(ends[surplus[ends] > best - 1e-6][-1]) + 1


class Sample:
    """What some runs say about accuracy."""

    def __init__(self, weighed: Weighed) -> None:
        has_truth = weighed.runs.truth != UNKNOWN
        # Bounds hold for any runs that are chosen by their time, so until enough count, all do.
        is_enough = np.count_nonzero(weighed.counts & has_truth) >= MIN_LABELS
        counted = weighed[weighed.counts if is_enough else weighed.runs.phase != REPLACED]
        self.runs = runs = counted.runs
        self.is_right, self.has_truth = runs.truth == RIGHT, runs.truth != UNKNOWN
        self.is_leaned = runs.is_leaned
        # A run that did not complete is wrong unless truth says otherwise.
        self.is_unknown = ~self.has_truth & (runs.stratum != INCOMPLETE)
        self.size, self.labels, self.right = len(runs), int(self.has_truth.sum()), int(self.is_right.sum())
        self.is_open = self.is_unknown.copy()
        """Nothing speaks for it, so it counts both ways."""
        self._samples: dict[int, tuple[Array, Array]] = {}
        for stratum in np.unique(runs.stratum[counted.is_spoken_for]).tolist():
            own = runs.stratum == stratum
            if np.count_nonzero(voice := counted.voice * own) >= MIN_SAMPLE:
                self._samples[stratum] = voice / voice.sum(), own & counted.is_spoken_for
                self.is_open &= ~(own & counted.is_spoken_for)
        # A source's sample is like the unknown runs as they were before picks took the risky ones out of them.
        self._taken_out = self.is_leaned & (runs.phase == CLOSED) & ~np.isin(runs.stratum, list(counted.by_review))
        self.open_share = float(self.is_open.mean()) if self.size else 0.0

    @cached_property
    def groups(self) -> int:
        return count_groups(self.runs.group[self.has_truth])

    @cached_property
    def rates(self) -> dict[int, Estimate]:
        """Of the runs that are spoken for, by stratum."""
        return {stratum: _rate_in(self.runs, voice) for stratum, (voice, _) in self._samples.items()}

    @cached_property
    def weights(self) -> Array:
        """The runs that each accounts for, itself included. 0 for one that is unknown."""
        spoken_for = (voice * others.sum() for voice, others in self._samples.values())
        return np.asarray(sum(spoken_for, (~self.is_unknown).astype(float)))

    @cached_property
    def obstacle(self) -> str | None:
        """Why there is no estimate, and what would earn one."""
        if not self.size:
            return "there is no run yet"
        if not self.labels and (self.runs.phase == UNCOVERED).any():
            return "no window is covered by its event source; that takes files for every day, and a row that matches"
        if self.open_share > MAX_OPEN + 1e-9:
            gap = f"{self.is_open.sum():,} of {self.size:,} runs have no truth, and nothing speaks for them"
            if (self.runs.phase[self.is_open] != CLOSED).mean() > 0.5:
                return f"{gap}. Most still wait for it. To earn an estimate otherwise, {_TWO_WAYS} (for closed windows)"
            return f"{gap}. To earn an estimate, {_TWO_WAYS}"
        if self.labels < MIN_LABELS:
            return f"{self.labels} runs have truth; {MIN_LABELS - self.labels} more are needed"
        if self.groups < MIN_GROUPS:
            return (
                f"the runs with truth are in only {self.groups} of the {MIN_GROUPS} groups that it takes. "
                "Runs of one `case`, thread or value's key are one group"
            )
        return None

    @cached_property
    def accuracy(self) -> Estimate | None:
        if self.obstacle:
            return None
        values = self.is_right.astype(float)
        shares = {}
        for stratum, (_, others) in self._samples.items():
            taken = self.is_right[self._taken_out & (self.runs.stratum == stratum)]
            missing = np.sum(self.rates[stratum].estimate - taken) / others.sum()
            values[others] = np.clip(self.rates[stratum].estimate + missing, 0, 1)
            shares[stratum] = (others.sum() + len(taken)) / self.size
        worst = rate(values, self.runs.group)
        best = rate(values + self.is_open, self.runs.group) if self.open_share else worst
        below = hypot(worst.below, *(share * self.rates[stratum].below for stratum, share in shares.items()))
        above = hypot(best.above, *(share * self.rates[stratum].above for stratum, share in shares.items()))
        together = self._together(values)
        return Estimate(
            min(best.estimate, worst.estimate + self._likely_right() / self.size),
            max(0.0, worst.estimate - together * below),
            min(1.0, best.estimate + together * above),
        )

    def _likely_right(self) -> float:
        """Of the open runs, by the labels of their verdict. Only the estimate uses this, and not its interval."""
        strata, may_be_right = self.runs.stratum, self.is_open
        # Where only right runs get a row, the labels say nothing of those that still wait for one.
        if any(source.event == RIGHT for source in self.runs.arrivals):
            may_be_right = self.is_open & ~self.runs.is_waiting
        right, labels, open_runs = (
            np.bincount(strata[which], minlength=INCOMPLETE + 1)
            for which in (self.is_right & ~self.is_leaned, self.has_truth & ~self.is_leaned, may_be_right)
        )
        return float(open_runs @ (right / np.maximum(labels, 1)))

    def _together(self, values: Array) -> float:
        """How much wider the interval is because the parts of the estimate share runs and groups."""
        if not self._samples:
            return 1.0
        parts = [values - values.mean()]
        parts += [
            others.sum() * voice * (self.is_right - self.rates[stratum].estimate)
            for stratum, (voice, others) in self._samples.items()
        ]
        totals = np.array([group_totals(part, self.runs.group) for part in parts])
        apart = np.sum(totals**2)
        return sqrt(max(1.0, np.sum(totals.sum(axis=0) ** 2) / apart)) if apart > 1e-12 else 1.0
