"""Picks lean towards risky runs, and nothing that is made of them does."""

from dataclasses import replace

import numpy as np
import pytest

from recon_pipeline.ledger.views.population import runs_by_contract
from recon_pipeline.review.picking import pick_for_review
from recon_pipeline.review.sheets import open_reviews
from recon_pipeline.stats.accuracy import Sample, Weighed
from recon_pipeline.stats.contrast import contrast
from recon_pipeline.stats.forecast import Forecaster
from recon_pipeline.stats.leaning import FLOOR, can_lean, draw_leaning
from recon_pipeline.stats.review_weights import represented
from recon_pipeline.stats.runs import REVIEWS, UNKNOWN, Arrivals

from ..quality.counted import Alike, counted
from ..workbench import run_id, trace

NAN = np.nan


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize(
    "risks",
    [[0.1, 0.9, 0.3, 0.3, 0.02, 0.6], [0, 0, 0, 1, 0, 0], [NAN, 0.2, NAN, 0.8, 0.5, NAN], [1, 1, 0, 0.99, 1, 1e-9]],
)
def test_a_runs_chance_is_how_often_it_is_picked(risks, count):
    risks, starts = np.array(risks, float), (np.arange(200) + 0.5) / 200
    draws = [draw_leaning(risks, count, start) for start in starts]
    chances, even = draws[0].chances, count / len(risks)
    assert {len(set(draw.picked)) for draw in draws} == {count}
    frequencies = np.bincount(np.concatenate([draw.picked for draw in draws]), minlength=len(risks)) / len(starts)
    assert frequencies == pytest.approx(chances, abs=1 / len(starts))
    assert chances.min() >= FLOOR * even and chances[np.nanargmax(risks)] > even
    assert (chances[np.isnan(risks)] == even).all()


@pytest.mark.parametrize(
    ("risks", "count"), [([NAN, NAN], 1), ([0.3, 0.3, NAN], 1), ([0.1, 0.9], 2), ([0.1, 0.9], 0), ([], 0)]
)
def test_there_may_be_nothing_to_lean_on(risks, count):
    assert not can_lean(np.array(risks), count)


def give_risks(batch, risks):
    same = {"contract": "app", "judgement": 1, "model": 1, "is_ahead": True}
    batch.append("risks", [same | {"run_id": name, "risk": risk} for name, risk in risks.items()])


def judged(bench, *traces):
    bench.settings(review={"daily_budget": 0})
    bench.contract({"runs": {"name": "app"}})
    bench.runs(*traces)
    bench.run()


@pytest.mark.slow
def test_a_later_draw_keeps_the_first_ones_lean_and_only_even_picks_are_compared(bench):
    judged(bench, *(trace(str(n), error="x") for n in range(40)))
    risks = {run_id(str(n)): 0.9 if n < 4 else 0.1 for n in range(40)}
    first = dict(zip(risks, draw_leaning(np.array(list(risks.values())), 10, 0).chances, strict=True))
    for given, passed_over in ((risks, 1), ({name: 1 - risk for name, risk in risks.items()}, 2 / 3)):
        with bench.ledger.write("risks") as batch:
            give_risks(batch, given)
        pick_for_review(bench.ledger, 10)
        bench.wait(days=1)
        picks = bench.query("FROM current_picks")
        expected = [1 - (1 - first[pick["run_id"]]) * passed_over for pick in picks]
        assert [pick["probability"] for pick in picks] == pytest.approx(expected)
    assert len({pick["run_id"] for pick in picks}) == 20
    with bench.ledger.read() as reader:
        assert not any("risk" in title.lower() for row in open_reviews(reader) for title in row)
    answers = ((pick["run_id"], "app", "wrong", "", "Ada") for pick in picks)
    bench.rows("review/1.csv", "Run,Contract,Right or wrong,Corrected answer,Reviewer", *answers)
    bench.run()
    with bench.ledger.read() as reader:
        runs = runs_by_contract(reader)["app"]
    assert 20 > np.sum(runs.arrivals[0].even.says != UNKNOWN) == sum(pick["is_even"] for pick in picks)
    assert runs.is_leaned.sum() == sum(not pick["is_even"] for pick in picks)


def test_recorded_probabilities_are_frequencies_over_many_runs_and_draws(bench):
    kinds = {"low": 0.05, "middle": 0.6, "high": 0.9, "none": None}
    kind_of = {f"{kind} {n}": kind for kind in kinds for n in range(500)}
    judged(bench, *(trace(name, error="x") for name in kind_of))
    kind_of = {run_id(name): kind for name, kind in kind_of.items()}
    for turn in (lambda risk: risk, lambda risk: 1 - risk, lambda risk: risk):
        with bench.ledger.write("risks") as batch:
            give_risks(batch, {name: turn(kinds[kind]) for name, kind in kind_of.items() if kinds[kind]})
        pick_for_review(bench.ledger, 400)
        bench.wait(days=1)
        picks = bench.query("FROM current_picks")
        for kind in kinds:
            own = [pick for pick in picks if kind_of[pick["run_id"]] == kind]
            assert [pick["probability"] for pick in own] == pytest.approx([len(own) / 500] * len(own), abs=0.05)
            assert sum(pick["is_even"] for pick in own) / 500 == pytest.approx(own[0]["least_probability"], abs=0.05)


def test_picks_of_format_1_have_their_cohorts_last_probability_and_are_even(bench):
    with bench.ledger.write("review_picks") as batch:
        same = {"contract": "app", "why": "failed", "cohort": 1}
        batch.append("review_picks", [same | {"run_id": str(n), "probability": 0.2 + n % 2 / 2} for n in range(20)])
    assert bench.query("SELECT DISTINCT probability, is_even FROM current_picks") == [
        {"probability": 0.7, "is_even": True}
    ]


@pytest.mark.parametrize("answered", [(1, 1), (0.2, 0.2), (0.2, 0.9)])
def test_risky_picks_keep_their_weight_whichever_are_answered(answered):
    is_risky, cohort = np.tile([False, False, True], 2_000), np.repeat(np.arange(2_000), 3)
    probability, least = np.where(is_risky, 0.1, 0.01), np.full(len(cohort), 0.01)
    is_answered = np.random.default_rng(0).random(len(cohort)) < np.where(is_risky, *answered[::-1])
    weights = represented(probability, least, np.full(len(cohort), "random"), cohort, is_answered) + is_answered
    assert (weights[is_risky].sum(), weights[~is_risky].sum()) == pytest.approx((2_000 * 10, 4_000 * 100))


def reviewed(*kinds, representative=False):
    """Runs that represent others have a review, and no other truth. Those of the release `leaned` are not even."""
    runs = counted(*kinds, representative=representative)
    [source], is_reviewed = runs.arrivals, runs.represents > 0

    def part(name, own, is_leaned=None):
        says, delay = np.where(own, source.says, UNKNOWN), np.where(own, source.delay, np.inf)
        return Arrivals(name, None, says, delay, source.age, is_leaned)

    return replace(runs, arrivals=(part("qa", ~is_reviewed), part(REVIEWS, is_reviewed, runs.release == 0)))


def a_tenth_wrong(leaned, **when):
    """1,000 runs, 200 of them reviewed evenly."""
    others = (800 - leaned) / 200
    return (
        Alike("pass", True, 180, others, **when),
        Alike("pass", False, 20, (80 - leaned) / 20, **when),
        Alike("pass", False, leaned, 1e-6, release="leaned", **when),
        Alike("pass", None, 800 - leaned, **when),
    )


def test_a_model_that_comes_into_force_moves_neither_comparison_nor_forecast():
    runs = reviewed(*a_tenth_wrong(0), *a_tenth_wrong(60, age=2, phase="open"))
    waiting, earlier = runs[runs.is_waiting], runs[~runs.is_waiting]
    assert contrast(waiting, earlier).z == pytest.approx(0, abs=1e-6)
    assert Forecaster(Weighed.of(runs)).forecast(waiting).right.estimate == pytest.approx(0.9, abs=0.002)


def test_a_source_does_not_count_again_the_wrong_runs_that_picks_took_out():
    labels = Alike("pass", True, 450), Alike("pass", False, 50)
    runs = reviewed(*labels, Alike("pass", False, 4, 1, release="leaned"), Alike("pass", None, 96), representative=True)
    assert Sample(Weighed.of(runs)).accuracy.estimate == pytest.approx(0.9)
