import random
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, mannwhitneyu

from recon_pipeline.stats.accuracy import Cell, Sample, strata_with_review_sample
from recon_pipeline.stats.check_quality import Scored, performance
from recon_pipeline.stats.estimates import percent
from recon_pipeline.stats.rises import rise_in_disagreement, rise_in_missing_evidence
from recon_pipeline.stats.splitting import Pair, split
from recon_pipeline.stats.summary import summarise


def accuracy(*cells):
    return Sample(cells, strata_with_review_sample(cells)).accuracy


def on(day):
    return date(2026, 3, 1) + timedelta(days=day)


@pytest.mark.parametrize("right", [0, 1, 17, 25])
def test_with_every_run_labelled_the_interval_is_the_exact_binomial_one(right):
    found = accuracy(*(cell for cell in (Cell("pass", True, right), Cell("pass", False, 25 - right)) if cell.runs))
    assert (found.low, found.high) == pytest.approx(binomtest(right, 25).proportion_ci())


def test_a_few_passing_runs_that_are_all_right_leave_real_doubt():
    found = accuracy(Cell("pass", True, 6), Cell("pass", None, 9_000), Cell("fail", False, 1_000))
    assert found.estimate == pytest.approx(0.9, abs=0.001)
    assert found.low < 0.5


CELLS = st.builds(
    Cell,
    st.sampled_from(["pass", "fail", "unscored", "incomplete"]),
    st.sampled_from([True, False, None]),
    st.integers(1, 100_000),
    st.sampled_from([0, 0, 0.01, 3, 5_000]),
    st.sampled_from(["closed", "closed", "closed", "open", "uncovered", "replaced"]),
    st.integers(0, 20).map(on),
    st.sampled_from([None, "1", "2"]),
)


@given(st.lists(CELLS, max_size=12))
def test_any_counts_give_an_ordered_interval_or_a_reason(cells):
    summary = summarise(cells)
    for figures in (summary.overall, *summary.releases.values(), *summary.periods.values()):
        assert bool(figures.accuracy) != bool(figures.reason)
        if rate := figures.accuracy:
            assert 0 <= rate.low <= rate.estimate <= rate.high <= 1
            assert figures.worst_case - 1e-9 <= rate.estimate <= figures.best_case + 1e-9
    if rate := summary.forecast:
        assert 0 <= rate.low <= rate.estimate <= rate.high <= 1


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ([Cell("pass", True, 50, phase="open")], "no run's window has closed"),
        ([Cell("pass", True, 50, phase="uncovered")], "covered by its event source"),
        ([Cell("pass", True, 12), Cell("pass", None, 99)], "8 more are needed"),
        ([Cell("fail", False, 300), Cell("pass", None, 99)], "0 of 99 passing runs"),
        ([Cell("pass", True, 50), Cell("fail", None, 50)], "50 runs with the verdict fail"),
    ],
)
def test_too_little_evidence_gives_no_number_and_says_what_would_earn_one(cells, reason):
    overall = summarise(cells).overall
    assert overall.accuracy is None
    assert reason in overall.reason


def test_runs_with_no_labelled_runs_of_their_verdict_count_as_wrong_and_widen_the_interval():
    found = accuracy(Cell("pass", True, 900), Cell("unscored", None, 100))
    assert (found.estimate, found.high) == (0.9, 1)


def test_a_few_random_reviews_overrule_labels_that_are_only_complaints():
    found = accuracy(Cell("pass", False, 100), Cell("pass", True, 10, represents=89), Cell("pass", None, 890))
    assert found.estimate == pytest.approx(0.9)


def test_a_release_is_forecast_from_its_own_record():
    old = [Cell("pass", True, 900, release="old")]
    new = [Cell("pass", right, 50, release="new") for right in (True, False)]
    waiting = [Cell("pass", False, 80, phase="open", release="new")]
    assert summarise(old + new + waiting).forecast.estimate == 0.5


def test_a_release_is_not_blamed_for_an_edit_of_the_contract():
    def runs(release, snapshot, right):
        return [
            Cell("pass", r, n, release=release, contract_hash=snapshot)
            for r, n in ((True, right), (False, 500 - right))
        ]

    assert summarise(runs("1", "lax", 480) + runs("1", "strict", 350) + runs("2", "strict", 350)).fall is None
    assert "contract changed too" in summarise(runs("1", "lax", 480) + runs("2", "strict", 350)).fall.evidence


def test_only_all_is_shown_as_100_percent():
    assert [percent(share) for share in (1, 0.9999, 0.0001, 0)] == ["100%", ">99.9%", "<0.1%", "0%"]


def judge(separation, threshold=0.5, runs=600):
    chance = random.Random(1)
    scores = [(round(chance.random() * 0.6 + separation * (n % 3 > 0), 3), n % 3 > 0) for n in range(runs)]
    return [Scored(score, score >= threshold, is_right, 1, 1) for score, is_right in scores]


def test_auroc_is_the_mann_whitney_statistic():
    scored = judge(0.2)
    right, wrong = ([one.score for one in scored if one.is_right is side] for side in (True, False))
    found = performance(scored)
    assert found.auroc.estimate == pytest.approx(mannwhitneyu(right, wrong).statistic / len(right) / len(wrong))
    assert found.reading == "informative"


def test_a_judge_is_called_noise_only_on_enough_labels():
    assert performance(judge(0)).reading == "noise"
    assert performance(judge(0, runs=33)).reading == "undecided"
    assert performance([Scored(1, True, True, 1, 300), Scored(1, True, False, 1, 100)]).reading == "noise"


def test_a_threshold_is_proposed_only_where_it_is_clearly_better():
    assert performance(judge(0.4, threshold=0.5)).better is None
    assert 0.39 < performance(judge(0.4, threshold=0.9)).better.min < 0.61


def test_no_false_pass_among_thinly_sampled_passing_runs_is_no_proof_of_none():
    found = performance([Scored(1, True, True, 200, 20), Scored(0, False, False, 1, 100)])
    assert found.false_pass.estimate == 0
    assert found.false_pass.high > 0.8
    assert found.auroc.low < 0.9


def days(first, last, right, wrong=0, missing=0, phase="closed"):
    kinds = ((True, right), (False, wrong), (None, missing))
    return [
        Cell("pass", is_right, runs, phase=phase, day=on(day), missed_deadline=is_right is None)
        for day in range(first, last)
        for is_right, runs in kinds
        if runs
    ]


def test_alerts_tell_a_rise_from_a_wobble_and_from_a_fall():
    steady = days(0, 20, 90, 10, 5)
    assert "from 10.0% to 30.0%" in rise_in_disagreement(steady + days(20, 23, 70, 30, 5))
    assert rise_in_disagreement(steady + days(20, 23, 86, 14, 5)) is None
    assert rise_in_disagreement(steady + days(20, 23, 100)) is None
    assert rise_in_disagreement(steady + days(20, 23, 0, 30, phase="open")) is None
    assert rise_in_missing_evidence(steady + days(20, 23, 45, 5, 55))


def test_waiting_for_the_next_export_is_no_rise_but_a_hole_in_the_exports_is():
    waiting = days(0, 20, 100) + days(20, 22, 0, missing=100, phase="uncovered")
    assert rise_in_missing_evidence(waiting) is None
    assert rise_in_missing_evidence(waiting + days(22, 23, 100))


PAIRS = st.lists(st.builds(Pair, st.floats(1, 500), st.booleans(), st.booleans()), min_size=1, max_size=30)


@given(PAIRS, PAIRS)
def test_the_two_parts_add_up_to_the_change(before, after):
    found = split(before, after, same_snapshot=False)
    assert found.contract.estimate + found.outputs.estimate == pytest.approx(found.change, abs=1e-9)
