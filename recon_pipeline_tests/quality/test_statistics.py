from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest, mannwhitneyu

from recon_pipeline.core.records import canonical
from recon_pipeline.stats.accuracy import Sample, Weighed
from recon_pipeline.stats.check_quality import Scored, performance
from recon_pipeline.stats.estimates import percent
from recon_pipeline.stats.runs import ALONE
from recon_pipeline.stats.splitting import Pair, split
from recon_pipeline.stats.summary import summarise

from .counted import Alike, counted


def accuracy(*kinds, **options):
    return Sample(Weighed.of(counted(*kinds, **options))).accuracy


@pytest.mark.parametrize("right", [0, 1, 17, 25])
def test_with_every_run_labelled_the_interval_is_the_exact_binomial_one(right):
    found = accuracy(Alike("pass", True, right), Alike("pass", False, 25 - right))
    assert (found.low, found.high) == pytest.approx(binomtest(right, 25).proportion_ci())


def test_runs_that_nothing_speaks_for_count_both_ways():
    found = accuracy(Alike("pass", True, 760), Alike("pass", False, 190), Alike("pass", None, 50))
    assert (found.low, found.high) == pytest.approx(
        (binomtest(760, 1_000).proportion_ci().low, binomtest(810, 1_000).proportion_ci().high)
    )
    assert found.estimate == pytest.approx(0.8)


def test_groups_are_the_independent_draws():
    found = accuracy(*(Alike("pass", group % 4 > 0, 25, group=group) for group in range(40)))
    assert (found.low, found.high) == pytest.approx(binomtest(30, 40).proportion_ci(), abs=0.01)
    assert accuracy(*(Alike("pass", True, 100, group=group) for group in range(10))).low < 0.7


def test_a_few_passing_runs_that_are_all_right_leave_real_doubt():
    kinds = (Alike("pass", True, 6), Alike("pass", None, 9_000), Alike("fail", False, 1_000))
    found = accuracy(*kinds, representative=True)
    assert found.estimate == pytest.approx(0.9, abs=0.001)
    assert found.low < 0.5


KINDS = st.builds(
    Alike,
    st.sampled_from(["pass", "pass", "fail", "unscored", "incomplete"]),
    st.sampled_from([True, False, None]),
    st.sampled_from([1, 7, 30, 200]),
    st.sampled_from([0, 0, 0.01, 3, 5_000]),
    st.sampled_from(["closed", "closed", "closed", "open", "uncovered", "replaced"]),
    st.sampled_from([-9, 0, 1, 5, 15, 20, 30, 3_000]),
    st.sampled_from([None, "1", "2"]),
    st.sampled_from(["a", "b"]),
    st.sampled_from([ALONE, ALONE, ALONE, 0, 1]),
)


@settings(max_examples=150)
@pytest.mark.filterwarnings("error")
@given(st.lists(KINDS, max_size=12), st.booleans())
def test_any_counts_give_an_ordered_interval_or_a_reason(kinds, representative):
    summary = summarise(counted(*kinds, representative=representative))
    releases = summary.releases.values()
    for figures in (summary.overall, *(one.figures for one in releases), *summary.periods.values()):
        assert bool(figures.accuracy) != bool(figures.reason)
        if rate := figures.accuracy:
            assert 0 <= rate.low <= rate.estimate <= rate.high <= 1
            assert figures.worst_case - 1e-9 <= rate.estimate <= figures.best_case + 1e-9
    for rate in filter(None, [summary.forecast, *(one.forecast for one in releases)]):
        assert 0 <= rate.low <= rate.estimate + 1e-9 and rate.estimate <= rate.high + 1e-9 <= 1 + 1e-9
    assert b"nan" not in canonical([asdict(summary.overall), asdict(summary.now), *map(asdict, releases)])


@pytest.mark.parametrize(
    ("kinds", "reason"),
    [
        ([Alike("pass", True, 30, phase="open"), Alike("pass", None, 50, phase="open")], "Most still wait for it"),
        ([Alike("pass", None, 50, phase="uncovered")], "covered by its event source"),
        ([Alike("pass", True, 12)], "8 more are needed"),
        ([Alike("pass", True, 79), Alike("pass", None, 21)], "`recon review`), or set `representative: true`"),
        ([Alike("pass", True, 50, group=0), Alike("pass", False, 50, group=1)], "only 2 of the 5 groups"),
    ],
)
def test_too_little_evidence_gives_no_number_and_says_what_would_earn_one(kinds, reason):
    overall = summarise(counted(*kinds)).overall
    assert overall.accuracy is None
    assert reason in overall.reason


def test_a_representative_source_speaks_neither_for_another_verdict_nor_for_open_windows():
    assert accuracy(Alike("fail", False, 300), Alike("pass", None, 99), representative=True) is None
    early = [Alike("pass", right, 50, phase="open", age=1) for right in (True, None)]
    assert accuracy(*early, representative=True) is None


def test_open_windows_count_for_as_long_as_most_have_truth():
    def day(age, known):
        return [
            Alike("pass", right, runs, phase="open", age=age) for right, runs in ((True, known), (None, 100 - known))
        ]

    overall = summarise(counted(*day(3, 95), *day(2, 80), *day(1, 60), *day(0, 85))).overall
    assert (overall.runs, overall.worst_case, overall.open) == (200, 0.875, 400)


def test_reviews_speak_for_runs_of_their_own_time_and_overrule_a_source_that_is_not_representative():
    kinds = (Alike("pass", False, 100), Alike("pass", True, 10, represents=89), Alike("pass", None, 890))
    assert accuracy(*kinds).estimate == pytest.approx(0.9)
    assert accuracy(*kinds, Alike("pass", None, 1_000, age=15)) is None
    claimed = summarise(counted(*kinds, representative=True))
    assert claimed.overall.accuracy.estimate == pytest.approx(0.9)
    assert "contradict" in claimed.caution


def test_only_all_is_shown_as_100_percent():
    assert [percent(share) for share in (1, 0.9999, 0.0001, 0)] == ["100%", ">99.9%", "<0.1%", "0%"]


def scored(score, is_right, threshold=0.5, weight=1.0, group=ALONE):
    return Scored(score, score >= threshold, is_right, np.zeros(len(score)) + weight, np.zeros(len(score), int) + group)


def judge(separation, threshold=0.5, runs=600):
    is_right = np.arange(runs) % 3 > 0
    return scored(np.round(np.random.default_rng(1).random(runs) * 0.6 + separation * is_right, 3), is_right, threshold)


def test_auroc_is_the_mann_whitney_statistic():
    runs = judge(0.2)
    right, wrong = runs.score[runs.is_right], runs.score[~runs.is_right]
    found = performance(runs)
    assert found.auroc.estimate == pytest.approx(mannwhitneyu(right, wrong).statistic / len(right) / len(wrong))
    assert found.reading == "informative"


def test_copies_of_a_run_in_its_group_tell_no_more_about_a_judge():
    once = judge(0.2, runs=90)
    copied = performance(scored(np.tile(once.score, 20), np.tile(once.is_right, 20), group=np.tile(np.arange(90), 20)))
    for figure in ("auroc", "false_pass"):
        assert getattr(copied, figure).low == pytest.approx(getattr(performance(once), figure).low, abs=0.01)


def test_a_judge_is_called_noise_only_on_enough_labels():
    assert performance(judge(0)).reading == "noise"
    assert performance(judge(0, runs=33)).reading == "undecided"
    assert performance(scored(np.ones(400), np.arange(400) < 300)).reading == "noise"


def test_a_threshold_is_proposed_only_where_it_is_clearly_better():
    assert performance(judge(0.4, threshold=0.5)).better is None
    assert 0.39 < performance(judge(0.4, threshold=0.9)).better.min < 0.61


def test_no_false_pass_among_thinly_sampled_passing_runs_is_no_proof_of_none():
    passed = np.arange(120) < 20
    found = performance(scored(passed * 1.0, passed, weight=np.where(passed, 200, 1)))
    assert found.false_pass.estimate == 0
    assert found.false_pass.high > 0.8
    assert found.auroc.low < 0.9


PAIRS = st.lists(
    st.builds(Pair, st.floats(1, 500), st.booleans(), st.booleans(), st.integers(-1, 3)), min_size=1, max_size=30
)


@given(PAIRS, PAIRS)
def test_the_two_parts_add_up_to_the_change(before, after):
    found = split(before, after, same_snapshot=False)
    assert found.contract.estimate + found.outputs.estimate == pytest.approx(found.change, abs=1e-9)


def test_runs_without_truth_can_explain_a_change():
    before, after = ([Pair(1, n < right, n < right) for n in range(2_000)] for right in (1_800, 1_650))
    assert split(before, after, same_snapshot=True).cause == "outputs"
    assert split(before, after, same_snapshot=True, open_shares=(0.15, 0)).cause == "neither"
