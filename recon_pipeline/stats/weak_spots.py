"""Finding the conditions under which runs are clearly more often wrong.

Among thousands of conditions, some look bad by chance. So each half of the groups suggests a few, and only the other
half, which has no say in that, can confirm one.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from math import log, sqrt
from statistics import NormalDist
from typing import Any

import numpy as np

from recon_pipeline.stats.contrast import logit
from recon_pipeline.stats.runs import RIGHT, UNKNOWN, WRONG, Array, Runs

Spot = tuple[int, ...]
"""The columns of one or two conditions, which all hold."""

FALSE_ALARMS = 0.01
"""Of one search. Every job searches again, so it is well below 5%."""
MAX_SPOTS = 5
MIN_GROUPS = 8
"""That have a condition, in each half."""
MIN_SHIFT = log(1.5)
"""In the odds of a wrong answer."""
_TRIED = 6
_PRICE = log(1_000)
"""About the log loss that the best of a thousand conditions saves by chance."""
_SUGGESTS, _NARROWS, _STANDS_ALONE = 2.5, 3.5, 3.0
"""Standard errors."""


def comparable_strata(runs: Runs) -> Array:
    """Runs of one stratum have had as long for their truth. -1 where a run, or its whole stratum, tells nothing.

    Bad news may come first, or alone, so a waiting run is only held against those of its own day.
    """
    runs = runs.even
    strata = np.unique(np.where(runs.is_waiting, np.floor(runs.start), -np.inf), return_inverse=True)[1]
    right, wrong = (np.bincount(strata, runs.truth == side) > 0 for side in (RIGHT, WRONG))
    return np.where((runs.truth != UNKNOWN) & (right & wrong)[strata], strata, -1)


@dataclass(frozen=True)
class Labelled:
    """Runs with truth."""

    is_wrong: Array
    stratum: Array
    group: Array
    """A hash, which also says which half the group is in."""
    conditions: Any
    """A sparse matrix with a row for each run. Of equally good columns, the first is taken."""

    def __getitem__(self, which: Array) -> "Labelled":
        return Labelled(self.is_wrong[which], self.stratum[which], self.group[which], self.conditions[which])

    def meeting(self, spot: Spot) -> Array:
        return np.asarray(self.conditions[:, list(spot)].sum(axis=1) == len(spot))

    def unstratified(self) -> "Labelled":
        return Labelled(self.is_wrong, np.zeros_like(self.stratum), self.group, self.conditions)

    def without(self, columns: Collection[int]) -> "Labelled":
        stays = np.isin(np.arange(self.conditions.shape[1]), list(columns), invert=True)
        return Labelled(self.is_wrong, self.stratum, self.group, (self.conditions * stays).tocsr())

    def misfit(self, spots: list[Spot]) -> float:
        """The log loss if each run gets the rate of the first spot that it is in, plus a price for each condition."""
        cells = np.zeros(len(self.is_wrong), int)
        for number, spot in reversed(list(enumerate(spots, start=1))):
            cells[self.meeting(spot)] = number
        chances = 1 - np.abs(_centred(self.is_wrong, cells))
        return float(-np.log(chances).sum() + _PRICE * sum(map(len, spots)))


@dataclass(frozen=True)
class _Excess:
    z: float = 0
    shift: float = 0
    wrong_runs: float = 0
    """Beyond those that it would have at the rate elsewhere."""


def find_weak_spots(runs: Labelled, symptoms: Collection[int] = ()) -> list[Spot]:
    """The costliest first.

    `symptoms` are columns such as an input's size, which several causes can share. They give way to those causes
    where these tell right from wrong better.
    """
    in_first_half, confirmed = runs.group % 2 == 0, set[Spot]()
    for half in (in_first_half, ~in_first_half):
        own = runs[half]
        suggested = _extended(own, [])
        if any(column in symptoms for spot in suggested for column in spot):
            causes = _extended(own.without(symptoms), [])
            suggested = min(suggested, _extended(own, causes), key=own.misfit)
        confirmed.update(_confirmed(suggested, runs[~half]))
    excess = {spot: _excess(runs, runs.meeting(spot)) for spot in confirmed}
    # A later spot was held only against what the earlier ones left, and may be no worse than the average.
    clear = [spot for spot in confirmed if _is_clear(excess[spot], _STANDS_ALONE)]
    by_clarity = sorted(clear, key=lambda spot: (-excess[spot].z, len(spot), spot))
    causes_first = sorted(by_clarity, key=lambda spot: any(column in symptoms for column in spot))
    kept = min(_distinct(runs, causes_first), _distinct(runs, by_clarity), key=runs.misfit)
    return sorted(kept, key=lambda spot: -excess[spot].wrong_runs)[:MAX_SPOTS]


def _distinct(runs: Labelled, spots: list[Spot]) -> list[Spot]:
    """Without those that are mostly earlier ones in other words."""
    kept, is_explained = [], np.zeros(len(runs.is_wrong), bool)
    for spot in spots:
        inside = runs.meeting(spot)
        is_new = is_explained[inside].mean() < 0.5
        if is_new and _is_clear(_excess(runs[~is_explained], inside[~is_explained]), _STANDS_ALONE):
            kept.append(spot)
            is_explained |= inside
    return kept


def _is_clear(excess: _Excess, z: float) -> bool:
    return excess.z >= z and excess.shift >= MIN_SHIFT


def _extended(runs: Labelled, spots: list[Spot]) -> list[Spot]:
    """With further spots, each the best among the runs that the earlier ones leave."""
    rest = runs
    for spot in spots:
        rest = rest[~rest.meeting(spot)]
    tried = {_narrowed(rest, column) for column in _most_promising(rest, _TRIED)} if len(spots) < MAX_SPOTS else ()
    excess = {spot: _excess(rest, rest.meeting(spot)) for spot in tried}
    if not (clear := [spot for spot in tried if _is_clear(excess[spot], _SUGGESTS)]):
        return spots
    return _extended(runs, [*spots, min(clear, key=lambda spot: (-excess[spot].z, len(spot), spot))])


def _confirmed(spots: list[Spot], runs: Labelled) -> Iterator[Spot]:
    for rank, spot in enumerate(spots, start=1):
        inside = runs.meeting(spot)
        # These chances add up to less than FALSE_ALARMS over both halves.
        if _is_clear(_excess(runs, inside), -NormalDist().inv_cdf(FALSE_ALARMS / 2 / 2**rank)):
            yield spot
            runs = runs[~inside]


def _narrowed(runs: Labelled, column: int) -> Spot:
    """With a second condition, if that holds for nearly all that is wrong under the first, and for much less else."""
    inside = runs.meeting((column,))
    within = runs[inside].unstratified()
    for other in _most_promising(within, 3):
        both, has_other = (min(column, other), max(column, other)), runs.meeting((other,))
        narrows = _excess(within, has_other[inside]).z >= _NARROWS
        if narrows and _excess(runs, inside & has_other).z >= 0.9 * _excess(runs, inside).z:
            is_needed = _excess(runs[has_other].unstratified(), inside[has_other]).z >= _SUGGESTS
            return both if is_needed else (other,)
    return (column,)


def _centred(values: Array, strata: Array) -> Array:
    return np.asarray(values - (np.bincount(strata, values) / np.maximum(np.bincount(strata), 1))[strata])


def _most_promising(runs: Labelled, count: int) -> list[int]:
    """By a rough form of `_excess`, for all conditions at once."""
    from scipy import sparse

    if not (size := len(runs.is_wrong)):
        return []
    residuals, groups = _centred(runs.is_wrong, runs.stratum), np.unique(runs.group, return_inverse=True)[1]
    by_group = sparse.csr_array((residuals, (groups, np.arange(size)))) @ runs.conditions
    sizes = runs.conditions.sum(axis=0)
    variance = np.maximum(by_group.power(2).sum(axis=0), sizes * np.mean(residuals**2)) * (1 - sizes / size)
    z = np.where((sizes >= MIN_GROUPS) & (sizes < size), by_group.sum(axis=0) / np.sqrt(variance + 1e-9), 0)
    return [int(column) for column in np.argsort(-z.round(6), kind="stable")[:count] if z[column] > 1]


def _excess(runs: Labelled, inside: Array) -> _Excess:
    """A score test within strata. Its variance is that between groups, and never less than of independent runs."""
    if min(len(np.unique(runs.group[side])) for side in (inside, ~inside)) < MIN_GROUPS:
        return _Excess()
    residuals, exposure = _centred(runs.is_wrong, runs.stratum), _centred(inside, runs.stratum)
    expected = runs.is_wrong - residuals
    by_group = np.bincount(np.unique(runs.group, return_inverse=True)[1], exposure * residuals)
    variance = max(by_group @ by_group, exposure**2 @ (expected * (1 - expected)))
    if variance < 1e-9:
        return _Excess()
    gap, here = by_group.sum() / (exposure @ exposure), runs.is_wrong[inside].mean()
    shift = logit(np.clip(here, 1e-4, 1 - 1e-4)) - logit(np.clip(here - gap, 1e-4, 1 - 1e-4))
    return _Excess(by_group.sum() / sqrt(variance), shift, gap * inside.sum())
