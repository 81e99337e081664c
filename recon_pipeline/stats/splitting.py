"""A change between two sides, split into the part due to the contract and the part due to the outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import hypot
from typing import Literal, NamedTuple

import numpy as np

from recon_pipeline.stats.estimates import Estimate, rate
from recon_pipeline.stats.runs import ALONE

Cause = Literal["contract", "outputs", "both", "neither"]


class Pair(NamedTuple):
    """One run under the first side's snapshot and under the second's."""

    weight: float
    old: bool
    new: bool
    group: int = ALONE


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


def split(
    before: Sequence[Pair], after: Sequence[Pair], *, same_snapshot: bool, open_shares: Sequence[float] = (0, 0)
) -> Split:
    """Each part is the mean of its effect with the other held at either end, so that no order is favoured.

    `open_shares` are of each side's runs that have no truth and that nothing speaks for.
    """
    sides = list(zip((before, after), open_shares, strict=True))
    first, second = (
        UnderBoth(len(side), _mean(side, lambda pair: pair.old, share), _mean(side, lambda pair: pair.new, share))
        for side, share in sides
    )
    contract = Estimate(0, 0, 0) if same_snapshot else _halfway(_effect_of_edit(before), _effect_of_edit(after))
    earlier, later = _mean(before, _under_either), _mean(after, _under_either)
    outputs = later - earlier
    # What is open is no sampling error, and adds up in full.
    lower = open_shares[1] * later.estimate + open_shares[0] * (1 - earlier.estimate)
    outputs = Estimate(outputs.estimate, outputs.low - lower, outputs.high + sum(open_shares) - lower)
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


def _mean(side: Sequence[Pair], value: Callable[[Pair], float], open_share: float = 0) -> Estimate:
    values, groups, weights = map(
        np.array, zip(*((value(pair), pair.group, pair.weight) for pair in side), strict=True)
    )
    found = rate(values, groups, weights.astype(float))
    return Estimate(found.estimate, found.low * (1 - open_share), found.high * (1 - open_share) + open_share)
