import pytest

from ..workbench import run_id, trace
from .projects import SECOND_REVIEWER, connect, delete_feedback, serve

VERDICT, CORRECTION = "recon.app.review", "recon.app.correction"


@pytest.fixture(autouse=True)
def queued(bench, langsmith):
    langsmith.switches.duplicate_queue_items = True
    connect(bench, {"runs": {"name": "app"}, "dataset": "d"}, write=["queue"])
    serve(langsmith, *map(trace, "abc"), trace("object", {"total": 1, "currency": "EUR"}))
    bench.run()


def references(bench):
    return {row["run_id"]: row["outputs"] for row in bench.table("examples")}


def test_each_pick_is_queued_once_with_a_rubric(bench, langsmith):
    bench.run()
    assert sorted(item["run_id"] for item in langsmith.queue_items("recon: app")) == sorted(
        map(run_id, [*"abc", "object"])
    )
    [queue] = langsmith.queues.values()
    assert [item["feedback_key"] for item in queue["rubric_items"]] == [VERDICT, CORRECTION]
    assert not langsmith.extended_traces


def test_scores_and_corrections_come_back_with_their_later_edits(bench, langsmith):
    right = langsmith.give_feedback(run_id("a"), VERDICT, score=1)
    langsmith.give_feedback(run_id("b"), VERDICT, value="wrong")
    correction = langsmith.give_feedback(run_id("b"), CORRECTION, value="Nine o'clock")
    langsmith.give_feedback(run_id("object"), CORRECTION, comment='{"total": 2, "currency": "EUR"}')
    bench.run()
    assert bench.states("a", "b", "c", "object") == ["CONFIRMED", "DISAGREED", "PASS", "DISAGREED"]
    assert references(bench) == {
        run_id("a"): {"answer": "answer a"},
        run_id("b"): {"answer": "Nine o'clock"},
        run_id("object"): {"total": 2, "currency": "EUR"},
    }
    delete_feedback(langsmith, right)
    langsmith.edit_feedback(correction, value="Ten o'clock")
    langsmith.expire(run_id("object"))
    bench.run()
    assert bench.states("a", "object") == ["PASS", "DISAGREED"]
    assert references(bench) == {
        run_id("b"): {"answer": "Ten o'clock"},
        run_id("object"): {"total": 2, "currency": "EUR"},
    }


def test_reviewers_who_differ_are_a_conflict_until_they_settle_it(bench, langsmith):
    for name, scores in {"a": (1, 0), "b": (1, 1), "c": (0, 0)}.items():
        langsmith.give_feedback(run_id(name), VERDICT, score=scores[0])
        langsmith.give_feedback(run_id(name), VERDICT, score=scores[1], user_id=SECOND_REVIEWER)
    langsmith.give_feedback(run_id("c"), CORRECTION, value="this")
    langsmith.give_feedback(run_id("c"), CORRECTION, value="that", user_id=SECOND_REVIEWER)
    bench.run()
    assert bench.states(*"abc") == ["MISSING_EVIDENCE", "CONFIRMED", "DISAGREED"]
    assert references(bench).keys() == {run_id("b")}
    langsmith.give_feedback(run_id("a"), f"{VERDICT}.final", score=0)
    bench.run()
    assert bench.states("a") == ["DISAGREED"]


@pytest.mark.parametrize("text", ["the total is 2", "{total: 2}"])
def test_a_correction_that_cannot_be_the_answer_is_not_promoted(bench, langsmith, text):
    langsmith.give_feedback(run_id("object"), CORRECTION, value=text)
    assert "corrected answer is not used" in str(bench.run().warnings[0])
    assert (bench.states("object"), references(bench)) == (["DISAGREED"], {})
