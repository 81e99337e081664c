"""What the report tells its reader to do: about checks, sources and empty states."""

import re
from dataclasses import replace
from html import unescape

import pytest

from recon_pipeline.reporting.breakdown.records import Causes, ContractCauses, WeakSpot
from recon_pipeline.reporting.check_advice import advice_on
from recon_pipeline.reporting.check_quality import Judge
from recon_pipeline.reporting.html.gathering import gather
from recon_pipeline.reporting.html.page import render
from recon_pipeline.reporting.html.spots import shown_spots
from recon_pipeline.stats.check_quality import Performance, Threshold
from recon_pipeline.stats.estimates import Estimate

from ..workbench import LABELS, ago, expecting, trace
from .projects import labelled, with_judge

NO_CHARTS = dict.fromkeys(("accuracy", "releases", "states", "arrival"))


def gathered(bench):
    with bench.ledger.read() as reader:
        return gather(reader, {})


def text_of(quality, *names):
    quality = replace(quality, contracts=[one for one in quality.contracts if one.name in names])
    body = render(quality, dict.fromkeys(names, NO_CHARTS)).partition("</header>")[2]
    return " ".join(unescape(re.sub("<[^>]+>", "", body)).split())


def about(value):
    return Estimate(value, value - 0.04, value + 0.04)


@pytest.mark.parametrize(
    ("changes", "is_weighed", "action", "words"),
    [
        ({}, True, "keep", "70.0% of the wrong runs, and 10.0% of the right"),
        ({}, False, "sample", "may not be typical"),
        ({"auroc": about(0.6)}, True, "weak", "by little"),
        ({"false_pass": about(1), "false_alarm": about(0)}, True, "weak", "at this threshold"),
        ({"better": Threshold(0.8, 0.1, 0.1)}, True, "retune", "`min: 0.8`"),
        ({"reading": "noise", "auroc": about(0.5)}, True, "drop", "no better than chance"),
        ({"reading": "noise", "auroc": about(0.5)}, True, "drop", "`recon try app`"),
        ({"reading": "noise", "auroc": about(0.5)}, False, "sample", "may not be typical"),
        ({"reading": "noise", "auroc": about(0.2)}, True, "drop", "upside down"),
        ({"reading": "rule", "auroc": about(0.5)}, True, "rule", "enforces a rule"),
        ({"reading": "undecided"}, True, "wait", "More runs"),
        ({"reading": "undecided", "wrong": 3, "auroc": None}, True, "wait", "10 right and 10 wrong"),
        ({"reading": "undecided", "right": 0, "wrong": 0, "auroc": None}, False, "wait", "--sample judge"),
    ],
)
def test_advice_on_a_check_goes_as_far_as_its_figures(changes, is_weighed, action, words):
    found = replace(Performance(100, 50, about(0.3), about(0.1), about(0.8), "informative", None), **changes)
    advice = advice_on(Judge("app", "judge", 0.5, True, is_weighed, found, 0, 0, {}))
    assert (advice.action, words in advice.because) == (action, True)


def test_no_spot_and_no_example_stands_twice():
    def spot(where, runs):
        return WeakSpot(where, where, len(runs), 1, 1, 1, 0, None, None, list(runs[:2]), list(runs))

    def causes(*spots):
        return Causes(9, 9, list(spots), [], None)

    wider = spot("b", "defgh")
    overall = causes(spot("release 2 and a", "abc"), wider, spot("c", "axyz"))
    shown = shown_spots(ContractCauses(overall, {"2": causes(spot("a", "abc"), spot("b", "de"))}))
    assert [(one.spot.where, one.release, one.examples, one.in_all_releases) for one in shown] == [
        ("a", "2", ["a", "b"], None),
        ("b", "2", ["d", "e"], wider),
        ("c", None, ["x"], None),
    ]


def troubled(bench):
    """A contract for each way of having no estimate, named like its source."""
    sources = dict.fromkeys(("unmatched", "stopped", "absent", "sparse", "no_runs"), LABELS)
    bench.settings(sources=sources | {"filtered": LABELS | {"where": {"ok": ["never"]}}})
    for name in ("unmatched", "stopped", "absent", "sparse", "filtered"):
        bench.contract(expecting(name, within="30d" if name == "stopped" else "1d"), name)
    bench.contract(expecting("no_runs") | {"runs": {"name": "misspelt"}}, "no_runs")
    bench.contract({"runs": {"name": "app"}}, "no_outcomes")
    bench.runs(*(trace(name) for name in "abc"))
    for name in ("unmatched", "stopped", "sparse", "no_runs", "filtered"):
        bench.rows(f"{name}/1.csv", "id,at,ok", ("INV-a" if name == "unmatched" else "a", ago(2.5), "yes"))
    bench.run()
    bench.wait(days=9)


@pytest.mark.slow
def test_each_lack_of_an_estimate_names_its_own_next_step(bench):
    troubled(bench)
    quality = gathered(bench)
    steps = {
        "unmatched": ("no row's key matches a run", "Correct key in recon.yaml", "truth from unmatched none yet"),
        "stopped": ("No file for 9 days", "Check the export that fills inbox/stopped/", "(11 days before this report)"),
        "absent": ("Put its files in inbox/absent/", "not arriving from absent"),
        "filtered": ("check the source's where",),
        "sparse": ("To earn an estimate", "The contract has no checks", "No run in the 12 days", "None was found"),
        "no_outcomes": ("the contract has no outcomes", "No run names its release"),
        "no_runs": ("selects none of the 3 runs, whose commonest names are app",),
    }
    for name, expected in steps.items():
        text = text_of(quality, name)
        assert [words for words in expected if words.lower() not in text.lower()] == [], name
        assert ("recon review" in text) == (name in ("sparse", "no_outcomes")), name
        assert ("key matches" in text) == (name == "unmatched"), name
    [sparse] = (one for one in quality.contracts if one.name == "sparse")
    sparse.causes.overall.runs = 9_000
    assert "rest on 3 of 9,000 runs: a sample" in text_of(quality, "sparse")
    [stopped] = (one for one in quality.contracts if one.name == "stopped")
    assert "not arriving from `stopped`" in " ".join(stopped.sentences())
    assert "recon init --runs FILE" in text_of(quality)


@pytest.mark.slow
def test_truth_that_comes_before_any_run_is_no_fault_of_its_keys(bench):
    bench.set_up(expecting("qa"), qa=LABELS)
    bench.rows("qa/1.csv", "id,at,ok", ("a", ago(1), "yes"))
    bench.run()
    text = text_of(gathered(bench), "app")
    assert "Put an export of runs in inbox/runs/" in text and "(1) are kept" in text and "Source qa" not in text


@pytest.mark.slow
def test_a_check_is_measured_across_edits_of_anything_but_itself(bench):
    judge = {"use": "evaluators/judge.py"}
    checks = {"kept": judge, "copy": judge, "edited": judge, "lenient": judge | {"min": 0.1}}
    with_judge(bench, expecting("qa", checks=checks))
    labelled(bench, "good", 12, right=True)
    labelled(bench, "bad", 12, right=False, score=0.2)
    bench.run()
    with_judge(bench, expecting("qa", within="8d", checks=checks | {"edited": judge | {"min": 0.7}, "new": judge}))
    bench.run()
    labelled(bench, "later", 3, right=False, age=-1)
    bench.wait(days=2)
    bench.run()
    judges = gathered(bench).contracts[0].judges
    assert {one.check: (one.min, one.performance.wrong, one.runs_left_out, one.twins) for one in judges} == {
        "kept": (0.5, 15, 0, {"copy": 12}),
        "copy": (0.5, 15, 0, {"kept": 12}),
        "edited": (0.7, 3, 24, {}),
        "new": (0.5, 3, 24, {}),
        "lenient": (0.1, 15, 0, {}),
    }
