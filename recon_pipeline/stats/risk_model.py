"""A small logistic model of the probability that a run is wrong, as plain numbers.

It has one part for each fold of the groups, fitted on the other folds. So no run gets its risk from truth about its
own group, and the runs that it was fitted on can still test it.
"""

from collections import defaultdict
from math import exp
from typing import NamedTuple

import msgspec

FOLDS = 10

Term = tuple[list[int], float]
"""Features that all hold, and what that adds to the log odds of a wrong answer."""


class Features(NamedTuple):
    """Of one run, each under a digest of its name."""

    measures: dict[int, float]
    flags: frozenset[int]
    words: tuple[int, ...]
    release: int
    """One of the flags, or 0."""
    of_checks: frozenset[int] = frozenset()
    """Among the measures and flags."""


class Scale(msgspec.Struct, frozen=True, array_like=True):
    low: float
    high: float
    """A measure is cut to these, so that one far from all that were seen does not decide alone."""
    mean: float
    spread: float

    def __call__(self, value: float) -> float:
        return (min(max(value, self.low), self.high) - self.mean) / self.spread


class Part(msgspec.Struct, frozen=True):
    intercept: float
    coefficients: dict[int, float]
    by_release: dict[int, dict[int, float]]
    """Is added to the coefficients of the measures."""
    added: list[Term]
    """For a word, or for something that only one release gets wrong."""


class Model(msgspec.Struct, frozen=True):
    scales: dict[int, Scale]
    shares: dict[int, float]
    """Of the runs that have each flag."""
    parts: list[Part]
    reads_words: bool
    wrong_share: float

    def _terms(self, run: Features, fold: int) -> list[Term]:
        """An absent measure counts as average."""
        part = self.parts[fold]
        shared, own = part.coefficients, part.by_release.get(run.release, {})
        terms = [
            ([key], (shared[key] + own.get(key, 0)) * self.scales[key](value))
            for key, value in run.measures.items()
            if key in self.scales
        ]
        terms += [([key], shared[key]) for key in run.flags if key in shared]
        return terms + [term for term in part.added if all(key in run.flags or key in run.words for key in term[0])]

    def risk(self, run: Features, fold: int) -> float:
        odds = self.parts[fold].intercept + sum(value for _, value in self._terms(run, fold))
        return min(max(round(1 / (1 + exp(min(-odds, 100))), 4), 0.0001), 0.9999)

    def reasons(self, run: Features, fold: int) -> list[Term]:
        """Its terms against those of an average run, the greatest first. What every run has is no reason."""
        # An added term may be for a flag that has a coefficient already.
        terms: dict[tuple[int, ...], float] = defaultdict(float)
        for keys, value in self._terms(run, fold):
            terms[tuple(keys)] += value if len(keys) > 1 else value * (1 - self.shares.get(keys[0], 0))
        return sorted(((list(keys), value) for keys, value in terms.items()), key=lambda term: (-abs(term[1]), term[0]))
