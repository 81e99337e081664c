import pytest

from recon_pipeline.upkeep.erasure.recording import erase

from ..workbench import LABELS, ago, expecting, run_id, trace
from .projects import SECOND_REVIEWER, connect, delete_feedback, feedback, said, serve

VERDICT, CORRECTION, TURN = (f"recon.app.{name}" for name in ("review", "correction", "wrong_turn"))
QUOTING = "def evaluate(question):\n    return {'score': 0.9, 'comment': 'It asks ' + question}\n"


def ticket(name, turns=3, *, thread=None, age=3, has_history=False):
    """Turns `name1`, `name2` and so on, a minute apart, with the key `zq-name`."""
    history = []
    for number in range(1, turns + 1):
        history.append({"role": "user", "content": f"zq question {name}{number}"})
        inputs = {"messages": list(history)} if has_history else {"question": history[-1]["content"]}
        metadata = {"thread_id": thread or f"thread/{name}"}
        yield trace(f"{name}{number}", age=age - number / 1440, key=f"zq-{name}", metadata=metadata, inputs=inputs)
        history.append({"role": "assistant", "content": f"answer {name}{number}"})


def queued(langsmith):
    return sorted(item.get("thread_id") or item["run_id"] for item in langsmith.queue_items("recon: app"))


def corrections(bench):
    return {
        row["outputs"]["answer"]: len(row["inputs"]["messages"]) for row in bench.table("examples") if row["corrected"]
    }


def test_a_conversation_is_queued_once_and_answers_find_their_turn(bench, langsmith):
    langsmith.switches.duplicate_queue_items = True
    connect(bench, {"runs": {"name": "app"}, "conversation": True, "dataset": "d"}, write=["queue"])
    serve(langsmith, *ticket("a"), *ticket("b"), *ticket("c", thread="shared", has_history=True), *ticket("f"))
    # The thread of c has a conversation from before the first pull.
    serve(langsmith, *ticket("old", thread="shared", age=20))
    bench.run()
    assert queued(langsmith) == sorted(["thread/a", "thread/b", "thread/f", run_id("c3")])
    assert "[Turn 2]\nUser: zq question c2" in feedback(langsmith, "c3")["conversation"]["comment"]

    langsmith.rate_thread("live", "thread/a", VERDICT, score=1)
    langsmith.give_feedback(run_id("a1"), VERDICT, score=1)
    langsmith.give_feedback(run_id("b1"), VERDICT, score=1)
    langsmith.rate_thread("live", "thread/f", VERDICT, score=0)
    langsmith.rate_thread("live", "thread/f", TURN, value="7")
    langsmith.give_feedback(run_id("c3"), TURN, value="Turn 2")
    langsmith.give_feedback(run_id("c3"), CORRECTION, value="Nine")
    [warning] = bench.run().warnings
    assert "no turn of a queued conversation" in warning.cause
    assert bench.states("a1", "b1", "c1", "f1") == ["CONFIRMED", "PASS", "DISAGREED", "DISAGREED"]
    assert (corrections(bench), len(queued(langsmith))) == ({"Nine": 3}, 4)


@pytest.mark.slow
def test_answers_read_again_touch_only_what_was_said_on_that_run(bench, langsmith):
    connect(bench, {"runs": {"name": "app"}, "conversation": {"by": "metadata.key"}, "dataset": "d"}, write=["queue"])
    serve(langsmith, *ticket("c", thread="shared"), *ticket("d", thread="shared"))
    bench.run()
    turn = langsmith.give_feedback(run_id("c3"), TURN, value="2")
    correction = langsmith.give_feedback(run_id("c3"), CORRECTION, value="Nine")
    bench.run()
    on_the_turn = langsmith.give_feedback(run_id("c2"), VERDICT, score=0, user_id=SECOND_REVIEWER)
    assert bench.run().counts["reviews"] == 1
    delete_feedback(langsmith, on_the_turn)
    assert (bench.run().counts["reviews"], corrections(bench)) == (1, {"Nine": 3})
    langsmith.edit_feedback(turn, value="1")
    bench.run()
    assert bench.query("SELECT turn_id FROM current_reviews") == [{"turn_id": run_id("c1")}]
    assert corrections(bench) == {"Nine": 1}
    delete_feedback(langsmith, turn)
    delete_feedback(langsmith, correction)
    bench.run()
    assert bench.states("c1", "d1") == ["PASS", "PASS"]


@pytest.mark.slow
def test_an_answer_covers_only_what_was_queued_and_seen(bench, langsmith):
    contract = {"runs": {"name": "app"}, "conversation": True}
    connect(bench, contract, write=["queue"])
    serve(langsmith, *ticket("a"), *ticket("b"))
    bench.run()
    serve(langsmith, *ticket("x", thread="thread/a", age=1), *ticket("y", thread="thread/b", age=1))
    langsmith.rate_thread("live", "thread/a", VERDICT, score=0)
    langsmith.rate_thread("live", "thread/b", TURN, value="2")
    langsmith.give_feedback(run_id("x3"), VERDICT, score=1)
    warnings = bench.run().warnings + bench.run().warnings
    assert ["not just the conversation" in warning.cause for warning in warnings] == [True]
    assert run_id("x3") in queued(langsmith)
    # Reading x3 again does not turn what was said of that turn into an answer about its conversation.
    langsmith.give_feedback(run_id("x3"), CORRECTION, value=" ", user_id=SECOND_REVIEWER)
    bench.run()
    assert bench.states("a1", "x1", "b1", "y1") == ["PASS", "PASS", "DISAGREED", "PASS"]


@pytest.mark.parametrize("ending", ["erased", pytest.param("masked", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_write_back_counts_a_conversation_once_and_takes_its_content_back(bench, langsmith, ending):
    bench.write("evaluators/quoting.py", QUOTING)
    contract = expecting("qa", checks={"quoting": {"use": "evaluators/quoting.py"}}, conversation=True)
    connect(bench, contract, {"qa": LABELS}, write=["feedback", "queue"])
    serve(langsmith, *ticket("a", thread="shared"), *ticket("b", thread="shared", age=0.1))
    bench.rows("qa/1.csv", "id,at,ok", ("zq-a", ago(1), "no"))
    bench.run()
    assert said(langsmith, "a1") == {
        "state": ("DISAGREED", 0),
        "outcome.qa": ("wrong", 0),
        "check.completed": ("pass", 1),
        "check.quoting": ("pass", 0.9),
    }
    assert said(langsmith, "a2") == {"state": ("conversation: DISAGREED", None)}
    assert (said(langsmith, "b1"), said(langsmith, "b2")) == ({"state": ("PENDING", None)}, {})
    assert feedback(langsmith, "a1")["state"]["comment"].startswith(
        "qa says it was wrong\nAbout the whole conversation of 3 turns. Key: zq-a\n"
    )
    assert "Key: zq-a\nOutcome: qa says it was wrong" in feedback(langsmith, "a3")["conversation"]["comment"]
    if ending == "erased":
        erase(bench.ledger, [run_id("a2")])
        erase(bench.ledger, ["zq-b"])
    else:
        bench.contract(contract | {"mask": "email"})
    bench.run()
    assert "zq" not in str(langsmith.feedback)


@pytest.mark.slow
def test_rows_on_what_has_become_a_later_turn_lose_their_scores(bench, langsmith):
    bench.write("evaluators/quoting.py", QUOTING)
    contract = {"runs": {"name": "app"}, "checks": {"quoting": {"use": "evaluators/quoting.py"}}}
    connect(bench, contract, write=["feedback"])
    serve(langsmith, *ticket("a"))
    bench.run()
    assert said(langsmith, "a2")["check.quoting"] == ("pass", 0.9)
    bench.contract({"runs": {"name": "app"}, "conversation": True})
    bench.recon("rejudge", "app")
    bench.run()
    assert said(langsmith, "a2") == {
        "state": ("conversation: PASS", None),
        "check.completed": ("see conversation", None),
        "check.quoting": ("see conversation", None),
    }
    assert run_id("a1") in feedback(langsmith, "a2")["check.quoting"]["comment"]
    assert said(langsmith, "a1")["check.quoting"] == ("withdrawn", None)
    assert "zq" not in str(langsmith.feedback)
    assert bench.run().counts["written"] == 0


@pytest.mark.slow
def test_users_feedback_on_any_part_settles_the_conversation(bench, langsmith):
    outcomes = [{"source": "thumbs", "key": "id", "within": "7d"}]
    connect(
        bench, {"runs": {"name": "app"}, "conversation": True, "outcomes": outcomes}, {"thumbs": {"feedback": "up"}}
    )
    serve(langsmith, *(turn for name in "abcde" for turn in ticket(name)))
    serve(langsmith, trace("b2", age=3 - 2 / 1440, context=["a page"])[1:])
    langsmith.give_feedback(run_id("a2"), "up", score=0)
    langsmith.give_feedback(run_id("a3"), "up", score=1)
    langsmith.give_feedback(run_id("b2 search"), "up", score=0)
    langsmith.give_feedback(run_id("c3"), "up", score=1)
    langsmith.rate_thread("live", "thread/d", "up", score=1, created_at=ago(2))
    langsmith.rate_thread("live", "thread/e", "up", score=1, created_at=ago(3 - 1.5 / 1440))
    bench.run()
    bench.run()
    assert bench.states("a1", "b1", "c1", "d1", "e1") == ["DISAGREED", "DISAGREED", "CONFIRMED", "CONFIRMED", "PENDING"]
