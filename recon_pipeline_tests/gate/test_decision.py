import random
import re
from collections import Counter
from math import sqrt

import pytest
from scipy.optimize import minimize_scalar
from scipy.special import xlogy
from scipy.stats import binomtest

from recon_pipeline.gate.decision import decide
from recon_pipeline.stats.late_cases import hold_pass, regression_in
from recon_pipeline.stats.paired import Z, paired_difference, share
from recon_pipeline.stats.paired_cases import PairedCases

BOTH, NEITHER, LOST, GAINED = ("right", "right"), ("wrong", "wrong"), ("wrong", "right"), ("right", "wrong")


def cases_of(counts, size=1):
    return PairedCases(Counter({(pair,) * size: count for pair, count in counts.items() if count}))


def decided(counts, margin=0.02, floor=None, size=1, **more):
    return decide(cases_of(counts, size), margin, floor, **more)


@pytest.mark.parametrize(("gained", "lost", "cases"), [(35, 44, 500), (0, 0, 10), (5, 0, 20), (0, 1, 44), (2, 7, 9)])
def test_the_interval_ends_where_a_numerically_fitted_score_test_rejects(gained, lost, cases):
    interval = paired_difference(+Counter({(1, 1): gained, (1, -1): lost, (1, 0): cases - gained - lost}))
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
        return sum(times for pairs, times in trials.items() if decided(Counter(pairs)).outcome == outcome) / 600

    assert rate("pass", loss=0.02) <= 0.05
    assert rate("regression", loss=0) <= 0.05


@pytest.mark.parametrize(("right", "cases"), [(0, 5), (7, 7), (89, 100)])
def test_a_share_of_single_cases_has_wilsons_interval(right, cases):
    found = share(+Counter({(1, 1): right, (1, 0): cases - right}))
    assert (found.low, found.high) == pytest.approx(binomtest(right, cases).proportion_ci(method="wilson"), abs=1e-9)


@pytest.mark.parametrize(
    ("counts", "floor", "alone"),
    [
        ({BOTH: 40}, None, "pass"),
        ({BOTH: 37, LOST: 3}, None, "regression"),
        ({("right", None): 19, ("wrong", None): 1}, 0.9, "pass"),
        ({BOTH: 200, ("failed", "pending"): 2}, None, "regression"),
        ({("right", None): 200, ("failed", None): 1, ("pending", None): 3}, 0.85, "regression"),
    ],
)
def test_a_group_whose_cases_agree_says_as_much_as_one_case(counts, floor, alone):
    grouped, single = decided(counts, floor=floor, size=25), decided(counts, floor=floor)
    assert grouped.outcome == single.outcome != alone
    assert grouped.accuracy.low == pytest.approx(single.accuracy.low)
    assert decided({pair: 25 * count for pair, count in counts.items()}, floor=floor).outcome == alone


def test_more_cases_are_asked_for_in_new_groups():
    assert "about 900 more cases in new groups" in decided({BOTH: 10}, size=5).reason


def test_a_loss_in_many_groups_is_a_regression_and_the_loss_of_one_large_group_is_not():
    spread = PairedCases(Counter({(LOST, *[BOTH] * 4): 50, (BOTH,) * 5: 150}))
    together = PairedCases(Counter({(LOST,) * 50: 1, (BOTH,): 950}))
    assert [decide(cases, 0.02, None).outcome for cases in (spread, together)] == ["regression", "undecided"]


@pytest.mark.parametrize(
    ("counts", "floor", "size", "outcome"),
    [
        ({}, None, 1, "undecided"),
        ({BOTH: 160, NEITHER: 40}, None, 1, "held"),
        ({BOTH: 80, NEITHER: 20}, None, 1, "undecided"),
        ({BOTH: 95, LOST: 5}, None, 1, "undecided"),  # the gate's rule alone would call this a regression
        ({BOTH: 90, LOST: 10}, None, 1, "overturned"),
        ({BOTH: 9, LOST: 1}, None, 30, "undecided"),
        ({BOTH: 5000, LOST: 20}, None, 1, "held"),
        ({BOTH: 400, ("unscored", "right"): 30}, None, 1, "overturned"),
        ({BOTH: 400, ("unscored", "right"): 30, ("right", "unscored"): 30}, None, 1, "undecided"),
        ({BOTH: 400, ("masked", "right"): 30}, None, 1, "undecided"),
        ({BOTH: 400, ("unscored", "unscored"): 30}, None, 1, "held"),
        ({("wrong", None): 500}, None, 1, "undecided"),
        ({("wrong", None): 1}, 0.9, 1, "undecided"),
        ({("right", None): 70, ("wrong", None): 30}, 0.9, 1, "overturned"),
        ({("right", None): 70, ("unscored", None): 30}, 0.9, 1, "undecided"),
        ({("right", None): 190, ("wrong", None): 10}, 0.9, 1, "held"),
        ({("right", None): 500, ("wrong", None): 1}, 1, 1, "overturned"),
        ({BOTH: 400, NEITHER: 100}, 0.9, 1, "overturned"),
    ],
)
def test_what_late_cases_say_of_a_pass(counts, floor, size, outcome):
    late, revised = cases_of(counts, size), cases_of({})
    assert hold_pass(late, revised, 0, 0.02, floor, passed=True).outcome == outcome
    assert hold_pass(late, revised, 0, 0.02, floor, passed=False).outcome is None


def test_looking_after_every_case_overturns_few_harmless_passes():
    chance = random.Random(1)

    def is_ever_overturned():
        counts = Counter()
        for pair in chance.choices([LOST, GAINED], k=60):
            counts[pair] += 1
            if regression_in(cases_of(counts), 0.02, None):
                return True
        return False

    assert sum(is_ever_overturned() for _ in range(100)) <= 5
