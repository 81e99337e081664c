import random
import re
from collections import Counter
from math import sqrt

import pytest
from scipy.optimize import minimize_scalar
from scipy.special import xlogy

from recon_pipeline.gate.decision import decide
from recon_pipeline.stats.paired import Z, paired_difference

BOTH, NEITHER, LOST, GAINED = ("right", "right"), ("wrong", "wrong"), ("wrong", "right"), ("right", "wrong")


def decided(counts, margin=0.02, floor=None, **more):
    return decide([pair for pair, count in counts.items() for _ in range(count)], margin, floor, **more)


@pytest.mark.parametrize(("gained", "lost", "cases"), [(35, 44, 500), (0, 0, 10), (5, 0, 20), (0, 1, 44), (2, 7, 9)])
def test_the_interval_ends_where_a_numerically_fitted_score_test_rejects(gained, lost, cases):
    interval = paired_difference(gained, lost, cases)
    for edge, sign in ((interval.low, 1), (interval.high, -1)):

        def unlikeliness(share, edge=edge):
            same = cases - gained - lost
            return -(xlogy(gained, share + edge) + xlogy(lost, share) + xlogy(same, 1 - 2 * share - edge))

        fit = minimize_scalar(unlikeliness, bounds=(max(0, -edge), (1 - edge) / 2), options={"xatol": 1e-10})
        score = (gained - lost - cases * edge) / sqrt(cases * (2 * fit.x + edge - edge**2))
        assert score == pytest.approx(sign * Z, abs=1e-4)


@pytest.mark.parametrize(
    ("counts", "floor", "outcome"),
    [
        ({BOTH: 189}, None, "pass"),
        ({BOTH: 188}, None, "undecided"),
        ({BOTH: 421, LOST: 44, GAINED: 35}, None, "undecided"),
        ({BOTH: 90, LOST: 10}, None, "regression"),
        ({BOTH: 5000, LOST: 20}, None, "pass"),  # surely worse, and surely by less than the margin
        ({NEITHER: 500}, None, "regression"),
        ({("unscored", "unscored"): 500}, None, "undecided"),
        ({BOTH: 480, ("unscored", "right"): 20}, None, "regression"),
        ({BOTH: 480, ("unscored", "unscored"): 20}, None, "undecided"),
        ({BOTH: 100, ("right", "unscored"): 50}, None, "undecided"),  # no gain over what may have been right
        ({("pending", "pending"): 500}, None, "undecided"),
        ({BOTH: 10, ("pending", "failed"): 500}, None, "undecided"),
        ({BOTH: 500, ("failed", "pending"): 10}, None, "regression"),
        ({BOTH: 500, ("failed", "failed"): 10}, None, "pass"),
        ({BOTH: 500, ("failed", None): 10}, None, "regression"),
        ({("right", None): 190, ("wrong", None): 10}, 0.9, "pass"),
        ({("right", None): 10}, 0.9, "undecided"),
        ({("right", None): 89, ("wrong", None): 11}, 0.9, "regression"),
        ({("right", None): 89, ("unscored", None): 11}, 0.9, "regression"),
        ({BOTH: 400, NEITHER: 100}, 0.9, "regression"),
    ],
)
def test_outcomes(counts, floor, outcome):
    assert decided(counts, floor=floor).outcome == outcome


def test_a_baseline_that_never_answered_is_not_beaten():
    assert decided({GAINED: 500}, baseline_worked=False).outcome == "undecided"


def test_the_cases_that_it_asks_for_do_decide_it():
    more = int(re.search(r"about (\d+) more", decided({BOTH: 10}).reason)[1])
    assert [decided({BOTH: 10 + extra}).outcome for extra in (more - 10, more)] == ["undecided", "pass"]
    assert "no number of cases" in decided({BOTH: 10}, margin=0).reason


@pytest.mark.parametrize(("cases", "churn"), [(30, 0.1), (200, 0), (200, 0.02), (500, 0.08)])
def test_error_rates_in_a_seeded_simulation(cases, churn):
    chance = random.Random(cases)

    def rate(outcome, loss):
        weights = [1 - 2 * churn - loss, churn + loss, churn]
        trials = Counter(tuple(sorted(chance.choices([BOTH, LOST, GAINED], weights, k=cases))) for _ in range(600))
        return sum(times for pairs, times in trials.items() if decide(pairs, 0.02, None).outcome == outcome) / 600

    assert rate("pass", loss=0.02) <= 0.05
    assert rate("regression", loss=0) <= 0.05
