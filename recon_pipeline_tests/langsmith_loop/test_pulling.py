from datetime import timedelta

import pytest

from recon_pipeline.defs.steps import production_runs

from ..workbench import LABELS, NOW, ago, expecting, run_id, trace
from .projects import connect, delete_feedback, serve

GROUNDED = {"runs": {"name": "app"}, "checks": {"grounded": "lexical_grounding"}}
PLAIN = {"runs": {"name": "app"}}


def queries(langsmith):
    return sum("runs/query" in str(request) for request in langsmith.requests)


@pytest.mark.parametrize("switch", [None, "empty_pages", "older_server", "org_key"])
def test_roots_and_children_of_several_projects_within_the_look_back(bench, langsmith, monkeypatch, switch):
    if switch:
        setattr(langsmith.switches, switch, True)
    monkeypatch.setenv("LANGSMITH_WORKSPACE_ID", langsmith.workspace_id)
    monkeypatch.setenv("LANGSMITH_ENDPOINT", f"{langsmith.url}/api/v1/")
    connect(bench, GROUNDED, projects=["live", "eu"], look_back="5d")
    serve(
        langsmith,
        trace("a", context=["answer a"]),
        trace("too old", age=6),
        *(trace(str(n), age=1) for n in range(300)),
    )
    serve(langsmith, trace("b", context=["answer b"], age=0.01), project="eu")
    assert bench.run().counts["runs"] == 2 * 302  # pulled, then judged
    assert bench.states("a", "b", "too old") == ["PASS", "PASS", None]
    batches = bench.batches()
    bench.run()
    assert (bench.batches(), langsmith.writes) == (batches, 0)


def test_late_roots_late_children_and_late_ends_are_all_found(bench, langsmith):
    connect(bench, GROUNDED)
    root, child = trace("late child", context=["answer late child"], age=0.01)
    serve(
        langsmith, [root], trace("pending for days", {}, age=5, end_time=None), trace("never", {}, age=5, end_time=None)
    )
    bench.run()
    serve(
        langsmith,
        [child],
        *(
            trace(name, context=[f"answer {name}"], age=age)
            for name, age in (("pending for days", 5), ("late root", 2))
        ),
    )
    bench.run()
    assert bench.states("late child", "pending for days", "late root", "never") == [
        "PASS",
        "PASS",
        "PASS",
        "MISSING_EVIDENCE",
    ]


def test_a_child_that_starts_long_after_its_root_ended_is_pulled(bench, langsmith):
    def outlived(name, age, child_age):
        root, child = trace(name, context=["x"], age=age)
        return [root, child | {"start_time": ago(child_age), "end_time": ago(child_age)}]

    def pulled(**window):
        production_runs(bench.job(**window))
        return {row["trace_id"] for row in bench.query("FROM spans WHERE NOT is_root")}

    connect(bench, GROUNDED, look_back="1d")
    root, child = outlived("next job", 0.9, 0.001)
    serve(langsmith, outlived("same job", 0.9, 0.1), outlived("backfill", 2.1, 0.2), [root])
    assert pulled() == {run_id("same job")}
    serve(langsmith, [child])
    assert pulled() == {run_id("same job"), run_id("next job")}
    assert run_id("backfill") in pulled(since=NOW - timedelta(days=2.2), until=NOW - timedelta(days=2))


def test_a_pull_that_breaks_off_keeps_what_it_got_and_resumes_there(bench, langsmith):
    connect(bench, PLAIN)
    serve(langsmith, trace("early", age=13), trace("recent", age=1))
    langsmith.interrupt("runs/query", *[None] * 20, *[503] * 6)
    [problem] = bench.run(problems=True).problems
    assert "503" in str(problem) and bench.states("early", "recent") == ["PASS", None]
    bench.run()
    assert bench.states("recent") == ["PASS"]
    assert len(bench.query("FROM pulls WHERE since < now() - INTERVAL 13 DAY - INTERVAL 20 HOUR")) == 1


def test_a_backfill_reaches_back_and_leaves_the_regular_pull_alone(bench, langsmith):
    connect(bench, PLAIN)
    serve(langsmith, trace("before", age=43), trace("within", age=41), trace("recent"))
    window = {"since": NOW - timedelta(days=42), "until": NOW - timedelta(days=40)}
    bench.run(**window)
    assert bench.states("before", "within", "recent") == [None, "PASS", None]
    asked = queries(langsmith)
    bench.run(**window)
    assert queries(langsmith) == asked, "a repeated backfill resumes"
    bench.run()
    assert bench.states("recent") == ["PASS"]


def test_after_downtime_it_catches_up_and_says_what_may_have_expired(bench, langsmith):
    connect(bench, PLAIN, look_back="1d")
    serve(langsmith, trace("before", age=20.5))
    bench.wait(days=-20)
    bench.run()
    serve(langsmith, trace("meanwhile", age=10))
    bench.wait(days=20)
    [warning] = bench.run().warnings
    assert "may have expired" in str(warning) and ago(20)[:10] in str(warning)
    assert bench.states("before", "meanwhile") == ["PASS", "PASS"]


@pytest.mark.parametrize("fault", ["down", "wrong key", "no key", "no project"])
def test_langsmith_trouble_is_a_short_message_and_stops_no_settling(bench, langsmith, monkeypatch, fault):
    connect(bench, expecting("qa", dataset="d"), {"qa": LABELS}, write=["feedback", "datasets", "queue"])
    bench.runs(trace("a"))
    bench.rows("qa/1.csv", "id,at,ok", ("a", ago(1), "yes"))
    if fault == "down":
        langsmith.stop()
    elif fault != "no project":
        monkeypatch.setenv("LANGSMITH_API_KEY", "lsv2_wrong" if fault == "wrong key" else "")
    problems = list(map(str, bench.run(problems=True).problems))
    assert all(len(problem) < 200 and "lsv2_wrong" not in problem for problem in problems)
    assert bench.states("a") == ["CONFIRMED"]


class TestFeedbackAsASource:
    @pytest.fixture(autouse=True)
    def thumbs(self, bench, langsmith):
        outcomes = [{"source": "thumbs", "key": ["id"], "within": "7d"}]
        self.contract = PLAIN | {"outcomes": outcomes}
        connect(bench, self.contract, {"thumbs": {"feedback": "user_score"}}, write=["feedback"])
        serve(langsmith, *map(trace, "abcd"))

    def test_edits_deletions_and_people_who_differ(self, bench, langsmith):
        given = {name: langsmith.give_feedback(run_id(name), "user_score", score=1) for name in "abcd"}
        bench.run()
        assert bench.states(*"abcd") == ["CONFIRMED"] * 4
        langsmith.edit_feedback(given["a"], score=0)
        langsmith.give_feedback(run_id("b"), "user_score", score=0, user_id=run_id("someone else"))
        delete_feedback(langsmith, given["c"])
        langsmith.expire(run_id("d"))
        bench.run()
        assert bench.states(*"abcd") == ["DISAGREED", "PENDING", "PENDING", "CONFIRMED"]
        assert said_by_source(langsmith, "c") == ("withdrawn", None)
        batches = bench.batches()
        bench.run()
        assert bench.batches() == batches

    def test_ratings_in_their_own_words(self, bench, langsmith):
        stars = {"feedback": "stars", "label": {"column": "score", "right": [4, 5], "wrong": [1, 2]}}
        connect(bench, self.contract, {"thumbs": stars})
        for name, score in zip("abc", (5, 1, 3), strict=True):
            langsmith.give_feedback(run_id(name), "stars", score=score)
        bench.run()
        assert bench.states(*"abc") == ["CONFIRMED", "DISAGREED", "PENDING"]

    def test_neither_our_own_feedback_nor_a_models_is_truth(self, bench, langsmith):
        langsmith.give_feedback(run_id("a"), "user_score", score=1, feedback_source={"type": "model"})
        langsmith.give_feedback(
            run_id("b"), "user_score", score=1, feedback_source={"type": "api", "metadata": {"written_by": "recon"}}
        )
        bench.run()
        assert bench.states("a", "b") == ["PENDING", "PENDING"]

    @pytest.mark.parametrize("status", [500, 422])
    def test_a_run_whose_feedback_breaks_the_listing_costs_only_itself(self, bench, langsmith, status):
        connect(bench, self.contract, {"thumbs": {"feedback": "user_score"}})
        for name in "ab":
            langsmith.give_feedback(run_id(name), "user_score", score=1)
        langsmith.broken[run_id("a")] = status
        assert "1 of its rows cannot be read" in str(bench.run().warnings[0])
        assert bench.states("a", "b") == ["PENDING", "CONFIRMED"]


def said_by_source(langsmith, name):
    [row] = [row for row in langsmith.feedback_on(run_id(name)) if row["key"] == "recon.app.outcome.thumbs"]
    return row.get("value"), row.get("score")
