import json

import pytest

from recon_pipeline.config.settings import JudgeSettings
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.files import hash_file
from recon_pipeline.demo.building import EDIT_AGE
from recon_pipeline.demo.traffic import BAD_RELEASE_AGE
from recon_pipeline.settling.attribution.attribution import attribute_change

from ..workbench import EVENTS, ago, day, expecting, trace
from .projects import FAIR, JUDGED, labelled, with_judge


@pytest.mark.slow
def test_the_demos_edit_and_its_bad_release_each_get_their_own_cause(demo):
    edit, release = (ago(age.total_seconds() / 86_400 - 0.02) for age in (EDIT_AGE, BAD_RELEASE_AGE))
    until_edit, until_release = (ago(age.total_seconds() / 86_400 + 0.02) for age in (EDIT_AGE, BAD_RELEASE_AGE))
    untouched, between = hash_file(demo.project.ledger_file), f"{edit}..{until_release}"

    edited = attribute_change(demo.ledger, "invoices", f"..{until_edit}", between, most=2_000)
    assert [(one.path, one.before, one.after) for one in edited.differences] == [
        ("compare.tolerance.total", 0.05, 0.01)
    ]
    assert edited.accuracy.split.cause == "contract"
    shipped = attribute_change(demo.ledger, "invoices", between, f"{release}..", most=2_000)
    assert (shipped.accuracy.split.cause, shipped.pass_rate.split.cause) == ("outputs", "neither")
    both = json.loads(demo.recon("compare", "invoices", "1.4", "1.5", "--json").stdout)["accuracy"]["split"]
    assert both["outputs"]["high"] < both["contract"]["low"] < both["contract"]["high"] < 0
    assert hash_file(demo.project.ledger_file) == untouched


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sides", "cause"),
    [
        (("1.4", "1.55"), "Did you mean `1.5`"),
        (("1.4", ".."), "do not overlap"),
        (("2020-01-01", "1.5"), "has no run in 2020-01-01"),
        (("2020-02-01..2020-01-01", "1.5"), "ends before it begins"),
        (("01.02.2020..", "1.5"), "is not a time"),
    ],
)
def test_sides_that_make_no_sense_are_refused(demo, sides, cause):
    with pytest.raises(ReconError, match=cause):
        attribute_change(demo.ledger, "invoices", *sides, most=20)


def two_releases(bench, edit, runs):
    """`runs(release, age)` lands the same traffic before and after the edit."""
    bench.wait(days=-30)
    bench.run()
    bench.wait(days=10)
    edit()
    bench.run()
    bench.wait(days=20)
    runs("old", 25)
    runs("new", 15)
    bench.run()


@pytest.mark.slow
def test_a_stricter_evaluator_is_shown_and_a_sample_keeps_the_weights(bench):
    def runs(release, age):
        labelled(bench, f"{release} sound", 60, right=True, age=age, release=release)
        labelled(bench, f"{release} unseen", 100, right=None, age=age, release=release, score=0.7)
        labelled(bench, f"{release} flagged", 40, right=False, age=age, release=release, score=0)

    with_judge(bench, qa=FAIR)
    stricter = "def evaluate(metadata):\n    return metadata['score'] > 0.9\n"
    two_releases(bench, lambda: bench.write("evaluators/judge.py", stricter), runs)
    found = attribute_change(bench.ledger, "app", "old", "new", most=2_000)
    assert (found.pass_rate.split.contract.estimate, found.pass_rate.split.cause) == (pytest.approx(-0.5), "contract")
    assert "+    return metadata['score'] > 0.9" in bench.recon("compare", "app", "old", "new").stdout
    sampled = attribute_change(bench.ledger, "app", "old", "new", most=20)
    assert sampled.accuracy.split.before.old.estimate == pytest.approx(0.8)
    assert "a random sample of its 200 runs" in sampled.notes[0]


@pytest.mark.slow
def test_a_longer_window_for_events_is_the_contracts_doing(bench):
    def runs(release, age):
        names = labelled(bench, release, 60, right=None, age=age, release=release)
        events = [(name, ago(age - (0.5 if number < 3 else 4))) for number, name in enumerate(names[:18])]
        bench.rows(f"reopened/{day(age + 1)}_{day(age - 8)}.csv", "id,at", *events)

    with_judge(bench, expecting("reopened", within="1d"), reopened=EVENTS)
    two_releases(bench, lambda: bench.contract(JUDGED | expecting("reopened", within="7d")), runs)
    split = attribute_change(bench.ledger, "app", "old", "new", most=2_000).accuracy.split
    assert (split.contract.estimate, split.outputs.estimate) == pytest.approx((-0.25, 0))


@pytest.mark.slow
def test_a_model_is_asked_only_when_allowed_and_only_up_to_the_cap(bench, model):
    def rubric(text):
        bench.contract(
            JUDGED | {"runs": {"name": "app"}, "checks": {"j": {"use": "llm_rubric", "model": "m", "rubric": text}}}
        )

    rubric("Be kind.")
    two_releases(
        bench,
        lambda: rubric("Be brief."),
        lambda name, age: labelled(bench, name, 4, right=None, age=age, release=name),
    )
    model.requests.clear()
    states = bench.query("FROM states")
    assert "8 scores need a call" in bench.recon("compare", "app", "old", "new", code=3).stdout
    assert model.requests == []
    spent = bench.query("SELECT count(*) AS n FROM model_calls WHERE called_at >= current_date")[0]["n"]
    capped = attribute_change(bench.ledger, "app", "old", "new", most=20, paying=JudgeSettings(daily_calls=spent + 5))
    assert (capped.pass_rate.split, capped.model_calls) == (None, 5)
    assert "3 calls to judge models were paid for" in bench.recon("compare", "app", "old", "new", "--ask-model").stdout
    assert attribute_change(bench.ledger, "app", "old", "new", most=20).pass_rate.split.change == 0
    assert (len(model.requests), bench.query("FROM states")) == (8, states)


@pytest.mark.slow
def test_sides_that_count_different_things_are_not_compared(bench):
    def runs(release, age):
        metadata = [{"release": release, "thread_id": f"{release} {number // 2}"} for number in range(20)]
        bench.runs(*(trace(f"{release} {age} {n}", age=age, metadata=one) for n, one in enumerate(metadata)))

    contract = {"runs": {"name": "app"}, "map": {"release": "metadata.release"}}
    bench.set_up(contract)
    two_releases(bench, lambda: bench.contract(contract | {"conversation": True}), runs)
    said = " ".join(bench.recon("compare", "app", "old", "new", code=3).stdout.split())
    assert said.count("release old counts single runs and release new counts conversations by thread_id") == 2

    runs("new", 0.1)
    bench.recon("rejudge", "app")
    bench.run()
    found = attribute_change(bench.ledger, "app", "old", "new", most=2_000)
    assert (found.pass_rate.split.before.runs, found.pass_rate.split.after.runs) == (10, 10)
    assert found.notes == ["release new: 10 conversations may still go on, and are not in the pass rate."]
