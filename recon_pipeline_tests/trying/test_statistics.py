import numpy as np
import pytest

from recon_pipeline.risk.trying.sampling import Labels
from recon_pipeline.stats.check_quality import Scored, performance
from recon_pipeline.stats.held_out import added_by, best_threshold
from recon_pipeline.stats.paired_checks import difference, with_skips_as_mistakes
from recon_pipeline.stats.runs import ALONE

RUNS = 400
IS_RIGHT = np.arange(RUNS) % 4 > 0


def check(strength, seed=0, threshold=0.5):
    score = 1 / (1 + np.exp(-strength * (IS_RIGHT - 0.5) - np.random.default_rng(seed).normal(size=RUNS)))
    return Scored(score, score >= threshold, IS_RIGHT, np.ones(RUNS), np.full(RUNS, ALONE))


@pytest.mark.parametrize(
    ("new", "old", "finding", "decided_by"),
    [
        (check(2, 1), check(1), "better", "auroc"),
        (check(0, 1), check(1), "worse", "auroc"),
        (check(1, 1), check(1), "cannot_tell", "auroc"),
        (check(1), check(1), "same", "errors"),
        (check(2), check(2, threshold=0.9), "better", "errors"),
        (check(2, threshold=0.9), check(2), "worse", "errors"),
    ],
)
def test_a_difference_is_that_of_the_two_checks_own_figures(new, old, finding, decided_by):
    weight = np.random.default_rng(5).integers(1, 3, RUNS).astype(float)
    new, old = new._replace(weight=weight), old._replace(weight=weight)
    found = difference(new, old)
    assert (found.finding, found.decided_by) == (finding, decided_by)
    for figure in ("auroc", "false_pass", "false_alarm"):
        after, before = (getattr(performance(one), figure).estimate for one in (new, old))
        assert getattr(found, figure).estimate == pytest.approx(after - before)


def test_copies_of_a_run_in_one_group_are_no_further_evidence():
    copies = np.repeat(np.arange(RUNS), 8)
    new, old = check(1, 1), check(1)
    grouped = difference(*(one.only(copies)._replace(group=copies) for one in (new, old)))
    assert grouped.auroc.above == pytest.approx(difference(new, old).auroc.above, rel=0.05)


def test_skipping_its_mistakes_gains_a_check_nothing():
    old = check(1)
    errs = old.passed != IS_RIGHT
    skipping = old._replace(score=np.where(errs, np.nan, old.score), passed=old.passed & ~errs)
    found = difference(with_skips_as_mistakes(skipping), old)
    assert (found.finding, found.false_pass.estimate, found.false_alarm.estimate) == ("worse", 0, 0)


def test_a_missing_score_ties_with_every_other():
    perfect = check(100)
    half = perfect._replace(score=np.where(np.arange(RUNS) < RUNS / 2, np.nan, perfect.score))
    assert performance(half).auroc.estimate == pytest.approx(0.25 * 1 + 0.75 * 0.5)


def test_the_best_threshold_is_short_to_write_and_does_not_flatter_noise():
    score = np.where(IS_RIGHT, 0.8312, 0.7654)
    best = best_threshold(check(1)._replace(score=score, passed=score >= 0.5))
    assert (best.min, best.false_pass.estimate, best.false_alarm.estimate, best.is_better) == (0.8, 0, 0, True)
    of_noise = [best_threshold(check(0, seed).only(np.arange(60))) for seed in range(12)]
    assert np.mean([one.false_pass.estimate + one.false_alarm.estimate for one in of_noise]) > 0.93


def test_nothing_is_held_out_where_one_group_has_all_the_wrong_runs():
    scored = check(2)._replace(group=np.where(IS_RIGHT, ALONE, 0))
    assert (best_threshold(scored), added_by(scored, [check(1).score])) == (None, None)


@pytest.mark.slow
def test_a_check_adds_only_what_the_others_do_not_know():
    known = check(1.5)
    assert added_by(check(1.5, 1), [known.score]).gain.low > 0
    assert added_by(known, [known.score]).gain.estimate == pytest.approx(0, abs=0.005)


def test_the_first_runs_of_the_order_stand_for_all():
    age, weight = np.arange(RUNS), np.where(np.arange(RUNS) % 10 == 1, 9.0, 1.0)
    means = []
    for salt in range(20):
        labels = Labels.ordered(np.array([f"{salt} {n}" for n in age], object), IS_RIGHT, age, weight, weight)
        weights = labels.weights(80) * labels.is_right
        assert 25 < np.count_nonzero(weights) < 55
        means.append([np.average(values, weights=weights) for values in (labels.group, labels.group % 10 == 1)])
    expected = [np.average(values, weights=weight * IS_RIGHT) for values in (age, age % 10 == 1)]
    assert np.mean(means, axis=0) == pytest.approx(expected, rel=0.08)
