"""Reviews of simulated runs, as the product shares out its default budget, draws the picks and weighs the answers."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from recon_pipeline.config.settings import ReviewSettings
from recon_pipeline.review.picking import FAILED, NEEDS_CORRECTION, RANDOM, share_out
from recon_pipeline.stats.leaning import can_lean, draw_leaning
from recon_pipeline.stats.review_weights import represented
from recon_pipeline.stats.runs import PASSING, REVIEWS, UNKNOWN, WRONG, Arrivals, Runs, places_by

ANSWERED = 0.7
BUDGET = ReviewSettings().daily_budget


class Reviewed(NamedTuple):
    runs: Runs
    picks: np.ndarray
    """The places of those that have no other truth."""


def reviewed(runs: Runs, is_right, chance: np.random.Generator, risks=None, answered=ANSWERED) -> Reviewed:
    """`answered` is the chance that a pick is, for all runs or for each. Picks are answered as their day ends."""
    picks, day = [], np.floor(runs.start)
    is_known = runs.delay <= day + 1 - runs.start
    for cohort, places in places_by(day):
        waiting = places[~is_known[places]]
        pools = {why: waiting[(runs.stratum[waiting] == PASSING) == (why == RANDOM)] for why in (RANDOM, FAILED)}
        sizes = {why: len(pool) for why, pool in pools.items()}
        sizes[NEEDS_CORRECTION] = np.count_nonzero(is_known[places] & (runs.truth[places] == WRONG))
        shares = share_out(BUDGET, sizes)
        for why, pool in pools.items():
            shuffled, count = chance.permutation(pool), shares[why]
            if risks is not None and can_lean(risks[shuffled], count):
                chosen, chances = draw_leaning(risks[shuffled], count, chance.random())
            else:
                chosen, chances = range(count), np.full(len(pool), count) / len(pool)
            least = chances.min(initial=1)
            picks += [(shuffled[one], chances[one], least, why, cohort) for one in chosen]
    places, *drawn_by = map(np.array, zip(*(pick for pick in picks if runs.truth[pick[0]] == UNKNOWN), strict=True))
    is_answered = chance.random(len(places)) < np.broadcast_to(answered, len(runs))[places]
    says, represents, is_leaned = np.full(len(runs), UNKNOWN), np.zeros(len(runs)), np.zeros(len(runs), bool)
    says[places[is_answered]] = is_right[places[is_answered]]
    represents[places] = represented(*drawn_by, is_answered)
    if risks is not None:
        is_leaned[places] = chance.random(len(places)) * drawn_by[0] >= drawn_by[1]
    delay = np.where(says == UNKNOWN, np.inf, day + 1 - runs.start)
    arrivals = (*runs.arrivals, Arrivals(REVIEWS, None, says, delay, runs.now - runs.start, is_leaned))
    truth = np.where(says == UNKNOWN, runs.truth, says)
    is_representative = runs.is_representative & (says == UNKNOWN)
    return Reviewed(
        replace(runs, truth=truth, represents=represents, arrivals=arrivals, is_representative=is_representative),
        places,
    )
