"""How many other runs each answered review pick stands for."""

import numpy as np

from recon_pipeline.stats.runs import Array


def represented(probability: Array, why: Array, cohort: Array, is_answered: Array) -> Array:
    """For one contract's picks among runs that have no other truth. `why` and `cohort` are what they were drawn from.

    An answered pick takes over the weight of its cohort's unanswered ones, then of wholly unanswered cohorts.
    """
    weight, reason = 1 / probability, np.unique(why, return_inverse=True)[1]
    draw = np.unique(np.stack([reason, cohort]), axis=1, return_inverse=True)[1]

    def scaled(weights: Array, among: Array) -> Array:
        totals = np.bincount(among, weights)
        return np.asarray(weights * (np.bincount(among, weight) / np.where(totals > 0, totals, 1))[among])

    carried = scaled(scaled(weight * is_answered, draw), reason)
    return np.where(is_answered, np.round(carried - 1, 6), 0)
