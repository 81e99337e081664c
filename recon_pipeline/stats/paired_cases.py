"""The results of a candidate and its baseline on the same cases, in groups that are independent of each other."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from recon_pipeline.stats.paired import Draws

Pair = tuple[str, str | None]
"""The candidate's result, and the baseline's if it has one."""
Scoring = Callable[[str, str | None], int | None]
"""A pair's score, or None to leave the case out."""
COMPARED = ("right", "wrong", "unscored")


@dataclass(frozen=True)
class PairedCases:
    groups: Counter[tuple[Pair, ...]]
    """How many groups hold just these pairs."""

    @classmethod
    def of(cls, pairs: Iterable[tuple[Hashable, Pair]]) -> Self:
        """Each pair comes after the name of its group."""
        members = defaultdict(list)
        for group, pair in pairs:
            members[group].append(pair)
        return cls(Counter(map(tuple, members.values())))

    @cached_property
    def pairs(self) -> Counter[Pair]:
        pairs = Counter[Pair]()
        for group, count in self.groups.items():
            for pair in group:
                pairs[pair] += count
        return pairs

    def candidate(self, *results: str) -> int:
        return sum(count for (result, _), count in self.pairs.items() if result in results)

    def baseline(self, *results: str) -> int:
        return sum(count for (_, result), count in self.pairs.items() if result in results)

    def draws(self, scoring: Scoring) -> Draws:
        scores, draws = {pair: scoring(*pair) for pair in self.pairs}, Counter[tuple[int, int]]()
        for group, count in self.groups.items():
            if counted := [score for pair in group if (score := scores[pair]) is not None]:
                draws[len(counted), sum(counted)] += count
        return draws


def is_right(candidate: str, _: str | None) -> int | None:
    return int(candidate == "right") if candidate in COMPARED else None


def cautious_change(candidate: str, baseline: str | None) -> int | None:
    """An unscored baseline may have been right, and an unscored candidate wrong."""
    if candidate not in COMPARED:
        return None
    return (candidate == "right") - (baseline != "wrong") if baseline in COMPARED else 0


def proven_change(candidate: str, baseline: str | None) -> int | None:
    """An unscored baseline can stop a pass, but proves no regression."""
    return 0 if baseline == "unscored" and candidate in COMPARED else cautious_change(candidate, baseline)
