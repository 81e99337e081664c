"""How many other runs each answered review pick stands for."""

import numpy as np

from recon_pipeline.stats.runs import Array

BANDS = (1.02, 1.25, 3)
"""Of a pick's chance over the least in its draw, which rises with its risk."""


def represented(probability: Array, least: Array, why: Array, cohort: Array, is_answered: Array) -> Array:
    """For one contract's picks among runs that have no other truth. `why` and `cohort` are what they were drawn from.

    An answered pick takes over the weight of its cohort's unanswered ones, then of wholly unanswered cohorts.
    Each band of risk keeps its weight, since reviewers may prefer the runs that look wrong.
    """
    weight, reason = 1 / probability, np.unique(why, return_inverse=True)[1]
    draw = np.unique(np.stack([reason, cohort]), axis=1, return_inverse=True)[1]
    band = reason * (len(BANDS) + 1) + np.digitize(probability / least, BANDS)

    def scaled(answered: Array, whole: Array, among: Array) -> Array:
        totals = np.bincount(among, answered)
        return np.asarray(answered * (np.bincount(among, whole) / np.where(totals > 0, totals, 1))[among])

    # By count and not by weight, or a cohort's only answer would weigh the same however likely its pick was.
    carried = weight * scaled(is_answered, np.ones(len(weight)), draw)
    carried = scaled(scaled(carried, weight, band), weight, reason)
    return np.where(is_answered, np.round(np.maximum(carried - 1, 0), 6), 0)
