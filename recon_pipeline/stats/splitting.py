"""A change between two sides, split into the part due to the contract and the part due to the outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import hypot
from typing import Literal, NamedTuple

from recon_pipeline.stats.estimates import Estimate, Tally, weighted_rate

Cause = Literal["contract", "outputs", "both", "neither"]


class Pair(NamedTuple):
    """One run under the first side's snapshot and under the second's."""

    weight: float
    old: bool
    new: bool


@dataclass(frozen=True)
class UnderBoth:
    runs: int
    old: Estimate
    new: Estimate


@dataclass(frozen=True)
class Split:
    before: UnderBoth
    after: UnderBoth
    change: float
    """From the first side under its snapshot to the second under its own. The two parts add up to it."""
    contract: Estimate
    outputs: Estimate
    cause: Cause
    """The parts whose intervals exclude zero."""


def split(before: Sequence[Pair], after: Sequence[Pair], *, same_snapshot: bool) -> Split:
    """Each part is the mean of its effect with the other held at either end, so that no order is favoured."""
    first, second = (
        UnderBoth(len(side), _mean(side, lambda pair: pair.old), _mean(side, lambda pair: pair.new))
        for side in (before, after)
    )
    contract = Estimate(0, 0, 0) if same_snapshot else _halfway(_effect_of_edit(before), _effect_of_edit(after))
    outputs = _mean(after, _under_either) - _mean(before, _under_either)
    causes: dict[tuple[bool, bool], Cause] = {(True, True): "both", (True, False): "contract", (False, True): "outputs"}
    cause = causes.get((_is_clear(contract), _is_clear(outputs)), "neither")
    return Split(first, second, second.new.estimate - first.old.estimate, contract, outputs, cause)


def _under_either(pair: Pair) -> float:
    return (pair.old + pair.new) / 2


def _is_clear(part: Estimate) -> bool:
    return not part.low <= 0 <= part.high


def _effect_of_edit(side: Sequence[Pair]) -> Estimate:
    return _mean(side, lambda pair: pair.new > pair.old) - _mean(side, lambda pair: pair.new < pair.old)


def _halfway(one: Estimate, other: Estimate) -> Estimate:
    middle = (one.estimate + other.estimate) / 2
    return Estimate(middle, middle - hypot(one.below, other.below) / 2, middle + hypot(one.above, other.above) / 2)


def _mean(side: Sequence[Pair], value: Callable[[Pair], float]) -> Estimate:
    hits = sum((Tally(pair.weight * value(pair), pair.weight**2 * value(pair)) for pair in side), Tally())
    misses = sum((Tally(pair.weight * (1 - value(pair)), pair.weight**2 * (1 - value(pair))) for pair in side), Tally())
    heaviest = max(pair.weight for pair in side)
    return weighted_rate(hits, misses, heaviest, heaviest)
