import pytest

from recon_pipeline.ledger.views.population import runs_by_contract
from recon_pipeline.reporting.html.gathering import gather
from recon_pipeline.stats.runs import UNKNOWN

from ..workbench import EVENTS, LABELS, VALUES, ago, day, expecting, run_id, trace
from .projects import FAIR, figures, labelled, with_judge


@pytest.mark.slow
def test_flagged_runs_that_get_most_labels_bend_neither_accuracy_nor_the_judges_rates(bench):
    with_judge(bench)
    labelled(bench, "a", 18, right=True)
    labelled(bench, "b", 2, right=False)
    labelled(bench, "c", 140, right=None)
    labelled(bench, "d", 10, right=True, score=0)
    labelled(bench, "e", 30, right=False, score=0)
    bench.run()
    shown = " ".join(bench.recon("status").stdout.split())
    assert figures(bench)["accuracy"] is None
    assert "at worst 14.0% are right, at best 84.0%. Right among the labelled: 46.7%." in shown
    bench.settings(sources={"qa": FAIR})
    assert not bench.run().counts["files"], "no file is read again for it"
    found = figures(bench)
    assert found["accuracy"]["estimate"] == pytest.approx((144 + 10) / 200)
    evidence = found["evidence"]
    assert [evidence[name] for name in ("evidence_share", "worst_case", "best_case", "pass_rate")] == [
        0.3,
        0.14,
        0.84,
        0.8,
    ]
    assert "rests on `representative: true`" in evidence["caution"]
    with bench.ledger.read() as reader:
        [judge] = gather(reader, {}).contracts[0].judges
    assert judge.performance.false_pass.estimate == pytest.approx(16 / 46)
    assert judge.performance.false_alarm.estimate == pytest.approx(10 / 154)


@pytest.mark.slow
def test_open_windows_with_little_truth_are_only_forecast_until_they_close(bench):
    with_judge(bench, qa=FAIR)
    labelled(bench, "old", 30, right=True)
    labelled(bench, "early", 10, right=False, age=2)
    labelled(bench, "waiting", 10, right=None, age=2)
    bench.run()
    before, found = bench.now(), figures(bench)
    assert found["accuracy"]["estimate"] == 1 and found["forecast"]["high"] <= 0.5 + 0.3
    bench.wait(days=6)
    bench.run()
    assert (figures(bench)["accuracy"]["estimate"], figures(bench)["forecast"]) == (0.75, None)
    assert figures(bench, before)["accuracy"]["estimate"] == 1


def test_a_case_a_thread_or_a_values_key_makes_a_group(bench):
    bench.set_up(expecting("gold", map={"case": "metadata.document"}), gold=VALUES)
    shared = [{"document": "d"}, {"thread_id": "t"}, {"key": "k"}, {"document": "e", "thread_id": "t"}, {}]
    keyed = {f"{kind}-{n}": metadata for kind, metadata in enumerate(shared) for n in range(3)}
    bench.runs(*(trace(name, {"total": 1}, metadata=metadata) for name, metadata in keyed.items()))
    bench.rows("gold/1.csv", "id,at,amount", *((key, ago(1), 1) for key in [*keyed, "k"]))
    bench.run()
    assert [figures(bench)["evidence"][name] for name in ("labels", "groups")] == [15, 4 + 3]


def test_a_reviewed_run_keeps_the_time_at_which_its_source_spoke(bench):
    with_judge(bench)
    labelled(bench, "a", 1, right=False)
    bench.run()
    sheet = (run_id("a-0"), "app", "wrong", "", "x")
    bench.rows("review/sheet.csv", "Run,Contract,Right or wrong,Corrected answer,Reviewer", sheet)
    bench.run()
    with bench.ledger.read() as reader:
        label, review = runs_by_contract(reader)["app"].arrivals
    assert (bench.row("a-0")["basis"], label.delay[0], review.says[0]) == ("review", pytest.approx(0.5), UNKNOWN)


def test_uncovered_and_replaced_runs_are_left_out_and_silence_counts_on_a_failed_run(bench):
    with_judge(bench, expecting("reopened", within="2d"), reopened=EVENTS)
    names = labelled(bench, "covered", 30, right=None)
    labelled(bench, "flagged", 10, right=None, score=0)
    labelled(bench, "uncovered", 7, right=None, age=20)
    bench.runs(trace("first try", key=names[-1], age=10.1))
    bench.rows(f"reopened/{day(12)}_{day(1)}.csv", "id,at", *((name, ago(9)) for name in names[:4]))
    bench.run()
    found = figures(bench)
    assert found["accuracy"]["estimate"] == 0.9
    assert [found["evidence"][name] for name in ("runs", "uncovered", "replaced")] == [40, 7, 1]


def test_a_run_that_did_not_complete_is_wrong_without_any_label(bench):
    with_judge(bench)
    labelled(bench, "fine", 30, right=True)
    labelled(bench, "flagged", 10, right=True, score=0)
    labelled(bench, "crashed", 10, right=None, error="boom")
    bench.run()
    assert (figures(bench)["accuracy"]["estimate"], figures(bench)["evidence"]["best_case"]) == (0.8, 0.8)


@pytest.mark.slow
def test_reviews_are_weighted_by_their_chance_and_stand_for_the_runs_without_truth(bench):
    with_judge(bench)
    bench.settings(sources={"qa": LABELS}, review={"daily_budget": 40})
    quiet_day = {run_id(name) for name in labelled(bench, "quiet", 60, right=None)}
    bench.run()
    bench.wait(days=1)
    labelled(bench, "busy", 300, right=None)
    labelled(bench, "complaint", 40, right=False)
    bench.run()
    picks = [row["run_id"] for row in bench.table("reviews") if row["why"] == "random"]
    # All of the quiet day is wrong and all of the busy day right, where a few picks go unanswered.
    answered = [pick for pick in picks if pick in quiet_day] + [pick for pick in picks if pick not in quiet_day][3:]
    bench.rows(
        "review/sheet.csv",
        "Run,Contract,Right or wrong,Corrected answer,Reviewer",
        *((pick, "app", "wrong" if pick in quiet_day else "right", "", "a") for pick in answered),
    )
    bench.run()
    assert figures(bench)["accuracy"]["estimate"] == pytest.approx(300 / 400)
