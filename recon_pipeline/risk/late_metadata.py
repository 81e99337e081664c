"""Finding tags and metadata that are added to a run with its outcome.

In an export of old runs they look like any other. A model would learn the outcome from them, pass its test, and call
every waiting run safe.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from recon_pipeline.engine.conditions import Kind
from recon_pipeline.engine.risk_features import Described

MIN_EXPECTED = 10
"""Groups without truth that should have it, of which hardly any does."""
HARDLY = 0.02
GAPS = 5
"""A value that the latest labels have lacked for so many of its usual gaps is out of use, and not late."""

Mark = tuple[str, str | None]
"""A tag or a path, with one value or with any."""


class Seen(NamedTuple):
    start: float
    group: str
    described: Described


def late_subjects(with_truth: Sequence[Seen], without: Sequence[Seen]) -> set[str]:
    """The tags and paths of which runs without truth lack a value. Both are in the order of time."""
    theirs, others = _places(with_truth), _places(without)
    late = set()
    for mark, places in theirs.items():
        share = len(places) / (len(with_truth) - places[0])
        is_in_use = len(with_truth) - 1 - places[-1] < GAPS / share
        if is_in_use and len({with_truth[place].group for place in places}) >= MIN_EXPECTED:
            expected = share * len({run.group for run in without if run.start >= with_truth[places[0]].start})
            if expected >= MIN_EXPECTED and len(others.get(mark, ())) <= HARDLY * expected:
                late.add(mark[0])
    return late


def _places(runs: Sequence[Seen]) -> dict[Mark, list[int]]:
    places = defaultdict(list)
    for place, run in enumerate(runs):
        added = [one for one in run.described.conditions if one.kind is Kind.TAG or one.subject.startswith("metadata.")]
        for mark in {(one.subject, value) for one in added for value in (one.value, None)}:
            places[mark].append(place)
    return places
