"""A contract's production runs as the statistics see them: one array for each fact, oldest run first."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from datetime import date, datetime, timedelta
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recon_pipeline.core.times import EPOCH

Array = NDArray[Any]

STRATA = ("pass", "fail", "unscored", "incomplete")
"""The verdicts, and runs that failed `completed`."""
PASSING, INCOMPLETE = STRATA.index("pass"), STRATA.index("incomplete")
PHASES = ("closed", "open", "uncovered", "replaced")
CLOSED, OPEN, UNCOVERED, REPLACED = range(len(PHASES))
UNKNOWN, WRONG, RIGHT = -1, 0, 1
ALONE = -1
"""The group of a run that shares it with no other."""
NO_RELEASE = -1
NOT_EXPECTED = -1
REVIEWS = "review"


def as_days(time: datetime) -> float:
    return (time - EPOCH) / timedelta(days=1)


def as_time(days: float) -> datetime:
    return EPOCH + timedelta(days=float(days))


def as_date(days: float) -> date:
    return as_time(days).date()


@dataclass(frozen=True, slots=True)
class Arrivals:
    """What one source has stated about each run, and when. Times are in days."""

    source: str
    event: int | None
    """What the source's rows say, if they are events. Silence then says the opposite."""
    says: Array
    delay: Array
    """From the run's start; infinite where nothing has come."""
    age: Array
    """How far past the run's start the source has delivered, or NOT_EXPECTED."""
    is_leaned: Array | None = None
    """Of reviews: it is a pick outside the even part, and so likelier to be wrong than other runs."""
    is_so_far: bool = False
    """Its rows are labels, of which only the side `event` comes early. The other is stated, and not silence."""

    def __getitem__(self, which: Any) -> "Arrivals":
        is_leaned = None if self.is_leaned is None else self.is_leaned[which]
        return replace(self, says=self.says[which], delay=self.delay[which], age=self.age[which], is_leaned=is_leaned)

    @property
    def even(self) -> "Arrivals":
        """What would say the same with any model of risk, or none."""
        if self.is_leaned is None:
            return self
        says, delay = np.where(self.is_leaned, UNKNOWN, self.says), np.where(self.is_leaned, np.inf, self.delay)
        return Arrivals(self.source, self.event, says, delay, self.age)


@dataclass(frozen=True, slots=True)
class Runs:
    start: Array
    """In days since 1970."""
    window: Array
    stratum: Array
    phase: Array
    truth: Array
    group: Array
    release: Array
    snapshot: Array
    """These two are places in `releases` and `snapshots`."""
    represents: Array
    """How many other runs it stands for, as an answered random pick with no other truth."""
    is_representative: Array
    """It has truth from a representative source and no other; or it has no truth, and expects such a source."""
    missed_deadline: Array
    position: Array
    """Its row in the `population`."""
    arrivals: tuple[Arrivals, ...]
    releases: tuple[str, ...]
    snapshots: tuple[str, ...]
    now: float

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, which: Any) -> Self:
        which = as_places(which)
        arrays = {name: getattr(self, name)[which] for name in _ARRAYS}
        return replace(self, **arrays, arrivals=tuple(one[which] for one in self.arrivals))

    def between(self, since: float, until: float = np.inf) -> Self:
        return self[slice(*np.searchsorted(self.start, [since, until]))]

    def as_of(self, time: float) -> Self:
        """What was known of them then, had every source delivered at once."""
        runs = self.between(-np.inf, time)
        age = time - runs.start
        arrivals = tuple(
            Arrivals(
                one.source, one.event, *_known_by(one, age), np.minimum(one.age, age), one.is_leaned, one.is_so_far
            )
            for one in runs.arrivals
        )
        is_open = (age < runs.window) & (runs.phase != REPLACED)
        truth = np.where(runs.delay <= age, runs.truth, UNKNOWN)
        phase = np.where(is_open, OPEN, runs.phase)
        return replace(runs, arrivals=arrivals, truth=truth, phase=phase, now=time)

    @property
    def is_waiting(self) -> Array:
        return np.isin(self.phase, (OPEN, UNCOVERED))

    @property
    def is_leaned(self) -> Array:
        """It has truth only because picks lean towards risky runs. What counts labels without weights leaves it out."""
        is_leaned, has_other = np.zeros(len(self), bool), np.zeros(len(self), bool)
        for one in self.arrivals:
            if one.is_leaned is not None:
                is_leaned = one.is_leaned & (one.says != UNKNOWN)
            else:
                has_other |= one.says != UNKNOWN
                if one.event is not None and not one.is_so_far:
                    has_other |= (self.phase == CLOSED) & (one.age != NOT_EXPECTED)
        return is_leaned & ~has_other

    @property
    def even(self) -> Self:
        """As if only the even part of the picks had been reviewed."""
        arrivals = tuple(one.even for one in self.arrivals)
        return replace(self, truth=np.where(self.is_leaned, UNKNOWN, self.truth), arrivals=arrivals)

    @property
    def delay(self) -> Array:
        """Until its first truth. Silence speaks when the window closes."""
        first = np.minimum.reduce([np.full(len(self), np.inf), *(one.delay for one in self.arrivals)])
        return np.where(self.truth == UNKNOWN, np.inf, np.where(np.isinf(first), self.window, first))


_ARRAYS = [field.name for field in fields(Runs) if field.type is Array]


def _known_by(arrivals: Arrivals, age: Array) -> tuple[Array, Array]:
    has_come = arrivals.delay <= age
    return np.where(has_come, arrivals.says, UNKNOWN), np.where(has_come, arrivals.delay, np.inf)


def as_places(which: Any) -> Any:
    """Runs that lie together become a slice, which copies nothing."""
    if not isinstance(which, np.ndarray):
        return which
    places = np.flatnonzero(which) if which.dtype == bool else which
    is_block = len(places) and places[-1] - places[0] + 1 == len(places) and (np.diff(places) == 1).all()
    return slice(places[0], places[-1] + 1) if is_block else places


def places_by(keys: Array) -> Iterator[tuple[int, Array]]:
    """Each key in rising order, with the places that have it."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    parts = np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1) if len(keys) else []
    return ((int(keys[part[0]]), part) for part in parts)


def as_draws(group: Array) -> Array:
    """Numbers from 0, one for each group and one for each run that is ALONE."""
    return np.unique(np.where(group == ALONE, -1 - np.arange(len(group)), group), return_inverse=True)[1]


def as_groups(keys: Array) -> Array:
    """Small numbers for the keys that several runs have, and ALONE for the others and for 0."""
    _, inverse, sizes = np.unique(keys[keys != 0], return_inverse=True, return_counts=True)
    groups = np.full(len(keys), ALONE)
    groups[keys != 0] = np.where(sizes > 1, np.cumsum(sizes > 1) - 1, ALONE)[inverse]
    return groups
