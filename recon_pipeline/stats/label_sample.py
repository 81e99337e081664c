"""A bounded sample of a contract's latest labels, weighed as the estimate of accuracy weighs them."""

from typing import NamedTuple

import numpy as np

from recon_pipeline.stats.runs import Array

POOL = 20_000
"""The sample is of the latest period whose labels say as much as so many of equal weight."""


class Drawn(NamedTuple):
    places: Array
    """In rising order."""
    weights: Array


def draw_labels(weights: Array, is_wrong: Array, most: int) -> Drawn:
    """From runs in the order of time, by priority sampling (Duffield, Lund and Thorup).

    Heavy runs and the rarer of right and wrong are preferred, and the new weights make up for that.
    """
    places = np.flatnonzero(weights)
    if len(places) <= most:
        return Drawn(places, weights[places])
    backwards = weights[places[::-1]]
    sizes = np.cumsum(backwards) ** 2 / np.cumsum(backwards**2)
    places = places[-1 - np.searchsorted(np.maximum.accumulate(sizes), POOL).item() :]
    if len(places) <= most:
        return Drawn(places, weights[places])
    weights, side = weights[places], is_wrong[places].astype(int)
    importance = weights / np.bincount(side, weights)[side]
    priorities = importance / (1 - np.random.default_rng(0).random(places[-1] + 1))[places]
    bar = np.partition(priorities, -most - 1)[-most - 1]
    kept = priorities > bar
    return Drawn(places[kept], (weights / np.minimum(1, importance / bar))[kept])
