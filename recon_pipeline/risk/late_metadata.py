"""Finding tags and metadata that are added to a run with its outcome.

In an export of old runs they look like any other. A model would learn the outcome from them, pass its test, and call
every waiting run safe.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recon_pipeline.engine.conditions import Kind
from recon_pipeline.engine.risk_features import Described
from recon_pipeline.stats.runs import Array

MIN_EXPECTED = 10
"""Groups without truth that should have it, of which hardly any does."""
HARDLY = 0.02
GAPS = 5
"""A mark that the latest labels have lacked for so many of its usual gaps is out of use."""


class Mark(NamedTuple):
    """That a run has a tag or a path, with one value or with any; or that it lacks it."""

    subject: str
    value: str | None
    is_held: bool = True


class Seen(NamedTuple):
    start: float
    group: str
    described: Described
    is_wrong: bool = False


def late_subjects(with_truth: Sequence[Seen], without: Sequence[Seen]) -> set[str]:
    """The tags and paths with a mark that tells of truth, and that new runs lack. Both are in the order of time."""
    theirs, others = _places(with_truth), Counter({mark: len(places) for mark, places in _places(without).items()})
    # An outcome may also take a tag away, or turn a default into a value that no other run has.
    for mark, count in list(others.items()):
        if count >= (1 - HARDLY) * len(without):
            lack = mark._replace(is_held=False)
            theirs[lack] = np.setdiff1d(np.arange(len(with_truth)), theirs.get(mark, [])).tolist()
            others[lack] = len(without) - count
    is_wrong, late = np.array([run.is_wrong for run in with_truth]), set()
    for mark, places in theirs.items():
        if len({with_truth[place].group for place in places}) < MIN_EXPECTED:
            continue
        first, end = places[0], places[-1] + 1
        share, rest = len(places) / (end - first), np.delete(is_wrong[:end], places)
        if len(with_truth) - end >= GAPS / share:
            # Runs that were read before their outcome never get it. Then runs without it change when it stops.
            is_late = _differ(is_wrong[places], rest, 3) and _differ(rest, is_wrong[end:], 3)
        else:
            expected = share * len({run.group for run in without if run.start >= with_truth[first].start})
            is_late = expected >= MIN_EXPECTED and others[mark] <= HARDLY * expected
            is_late = is_late and _differ(is_wrong[places], rest, 2)
        if is_late:
            late.add(mark.subject)
    return late


def _differ(some: Array, others: Array, standard_errors: float) -> bool:
    if not len(some) or not len(others):
        return False
    variance = np.append(some, others).var() * (1 / len(some) + 1 / len(others))
    return bool(abs(some.mean() - others.mean()) > standard_errors * variance**0.5)


def _places(runs: Sequence[Seen]) -> dict[Mark, list[int]]:
    places = defaultdict(list)
    for place, run in enumerate(runs):
        added = [one for one in run.described.conditions if one.kind is Kind.TAG or one.subject.startswith("metadata.")]
        for mark in {Mark(one.subject, value) for one in added for value in (one.value, None)}:
            places[mark].append(place)
    return places
