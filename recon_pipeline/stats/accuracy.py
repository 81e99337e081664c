"""Accuracy from counts of runs. A run with truth counts as it is; one without takes the rate of its verdict."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from math import hypot, sqrt
from typing import Literal, TypeVar

from recon_pipeline.stats.estimates import Estimate, Tally, exact_rate, weighted_rate

PASSING, INCOMPLETE = "pass", "incomplete"
MIN_LABELS = 20
MIN_PASSING_LABELS = 5
MIN_REVIEWS = 20
MAX_UNREPRESENTED = 0.25

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Cell:
    """A number of production runs that are alike in all that the statistics look at."""

    stratum: str
    """The verdict, or INCOMPLETE for runs that failed `completed`."""
    is_right: bool | None
    runs: int
    represents: float = 0
    """How many other runs each of these represents, as an answered random pick with no other truth."""
    phase: Literal["closed", "open", "uncovered", "replaced"] = "closed"
    day: date = date.min
    release: str | None = None
    contract_hash: str = ""
    missed_deadline: bool = False
    is_misdated: bool = False
    """Its runs count, but their day says nothing about when they ran."""


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def count(cells: Iterable[Cell]) -> int:
    return sum(cell.runs for cell in cells)


class Stratum:
    """The runs of one verdict whose windows have closed."""

    def __init__(self, name: str, cells: Sequence[Cell], *, by_review: bool) -> None:
        self.name, self.by_review = name, by_review
        self._labelled = [cell for cell in cells if cell.is_right is not None]
        self.runs, self.labels = count(cells), count(self._labelled)
        self.right = count(cell for cell in cells if cell.is_right)
        # A run that did not complete is wrong unless truth says otherwise.
        self.unknown = 0 if name == INCOMPLETE else self.runs - self.labels
        self.weights = Tally.of((self._review_weight(cell.represents), cell.runs) for cell in self._labelled)

    def _review_weight(self, represents: float) -> float:
        """How much a labelled run counts towards the rate of the unlabelled ones."""
        return represents if self.by_review else 1

    @cached_property
    def rate(self) -> Estimate | None:
        """Of the runs with no truth."""
        if not self.weights.weight:
            return None
        right, wrong = (
            Tally.of(
                (self._review_weight(cell.represents), cell.runs) for cell in self._labelled if cell.is_right is side
            )
            for side in (True, False)
        )
        heaviest = max(self._review_weight(cell.represents) for cell in self._labelled)
        return weighted_rate(right, wrong, heaviest, heaviest)

    def weight(self, represents: float) -> float:
        """The runs that one labelled run accounts for, itself included."""
        return 1 + self.unknown * self._review_weight(represents) / self.weights.weight if self.weights.weight else 1


def _by_stratum(cells: Iterable[Cell]) -> dict[str, list[Cell]]:
    return grouped((cell for cell in cells if cell.phase == "closed"), lambda cell: cell.stratum)


def strata_with_review_sample(cells: Iterable[Cell]) -> frozenset[str]:
    """Decided once for a contract, so that its releases and days are not held to a weaker standard."""
    return frozenset(name for name, group in _by_stratum(cells).items() if _reviews_are_usable(name, group))


def _reviews_are_usable(name: str, cells: Sequence[Cell]) -> bool:
    sample = Stratum(name, cells, by_review=True)
    others = Stratum(name, [cell for cell in cells if not cell.represents], by_review=False)
    if sample.rate is None:
        return False
    # Labels that never say right may be nothing but complaints.
    if others.rate is None or not others.right or round(sample.weights.effective) >= MIN_REVIEWS:
        return True
    # A few reviews are enough to show that the other labels are no fair sample.
    gap = sample.rate - others.rate
    return not gap.low <= 0 <= gap.high


class Sample:
    """What the closed windows among some cells say."""

    def __init__(self, cells: Iterable[Cell], by_review: Collection[str]) -> None:
        self.strata = {
            name: Stratum(name, group, by_review=name in by_review) for name, group in _by_stratum(cells).items()
        }
        strata = self.strata.values()
        self.runs, self.labels = sum(s.runs for s in strata), sum(s.labels for s in strata)
        self.right, self.unknown = sum(s.right for s in strata), sum(s.unknown for s in strata)
        self.unrepresented = sum(s.unknown for s in strata if s.rate is None)
        """Runs of verdicts with no labelled runs. The estimate takes them as wrong, and its interval as anything."""

    @cached_property
    def obstacle(self) -> str | None:
        """Why there is no estimate, and what would earn one."""
        passing = self.strata.get(PASSING)
        if not self.runs:
            return "no run's window has closed yet"
        if self.labels < MIN_LABELS:
            return f"{self.labels} runs with a closed window have truth; {MIN_LABELS - self.labels} more are needed"
        if passing and passing.labels < min(MIN_PASSING_LABELS, passing.runs):
            return (
                f"{passing.labels} of {passing.runs:,} passing runs have truth, and flagged runs cannot represent "
                f"them; {min(MIN_PASSING_LABELS, passing.runs) - passing.labels} more are needed"
            )
        if self.unrepresented > MAX_UNREPRESENTED * self.runs:
            verdicts = " or ".join(sorted(s.name for s in self.strata.values() if s.unknown and s.rate is None))
            return (
                f"no labelled runs represent the {self.unrepresented:,} runs with the verdict {verdicts}; review some"
            )
        return None

    @cached_property
    def accuracy(self) -> Estimate | None:
        if self.obstacle:
            return None
        right, below, above = float(self.right), [], []
        for stratum in self.strata.values():
            if stratum.unknown and stratum.rate:
                right += stratum.unknown * stratum.rate.estimate
                # The rate is uncertain, and the unknown runs scatter around it besides.
                scale = stratum.unknown / self.runs * sqrt(1 + stratum.weights.effective / stratum.unknown)
                below.append(scale * stratum.rate.below)
                above.append(scale * stratum.rate.above)
        whole = exact_rate(min(right, self.runs), self.runs)
        return Estimate(
            whole.estimate,
            max(0.0, whole.estimate - hypot(whole.below, *below)),
            min(1.0, whole.estimate + hypot(whole.above, *above) + self.unrepresented / self.runs),
        )

    def rate_of(self, name: str) -> Estimate:
        """The accuracy of one stratum, however little is known of it."""
        stratum = self.strata.get(name)
        if name == INCOMPLETE:
            return Estimate(0, 0, 0)
        if stratum is None:
            return Estimate(0, 0, 1)
        rest, share = stratum.rate or Estimate(0, 0, 1), stratum.unknown / stratum.runs
        whole = exact_rate(stratum.right + stratum.unknown * rest.estimate, stratum.runs)
        return Estimate(
            whole.estimate,
            whole.estimate - hypot(whole.below, share * rest.below),
            whole.estimate + hypot(whole.above, share * rest.above),
        )


def forecast(waiting: Sequence[tuple[Sample, Sequence[Cell]]]) -> Estimate:
    """For runs that each come with the sample whose rates they take. Their early truth is not used."""
    parts = [
        (count(group), sample.rate_of(name))
        for sample, cells in waiting
        for name, group in grouped(cells, lambda cell: cell.stratum).items()
    ]
    total = sum(runs for runs, _ in parts)
    whole = exact_rate(sum(runs * rate.estimate for runs, rate in parts), total)
    return Estimate(
        whole.estimate,
        max(0.0, whole.estimate - hypot(whole.below, *(runs / total * rate.below for runs, rate in parts))),
        min(1.0, whole.estimate + hypot(whole.above, *(runs / total * rate.above for runs, rate in parts))),
    )
