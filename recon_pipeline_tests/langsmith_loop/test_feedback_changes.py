from dataclasses import replace

import pytest

from recon_pipeline.defs.steps import production_runs
from recon_pipeline.langsmith import feedback_plan
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.feedback_changes import read_feedback
from recon_pipeline.ledger.database import holding

from ..langsmith_standin import Reply
from ..workbench import ago, run_id, trace
from .projects import connect, delete_feedback, serve

NAMES = {run_id(name): name for name in (*"abcdefgh", "first", "second", "third")}


@pytest.fixture
def changes(bench, langsmith):
    """Reads and records as a job does. Gives the scores of each root that changed."""
    connect(bench, {"runs": {"name": "app"}}, look_back="12h")

    def read(record=lambda read, batch: read.record(batch)):
        found = read_feedback(bench.ledger, connection, ["live"], "topic", ["thumbs"])
        with bench.ledger.write("feedback") as batch:
            record(found, batch)
        return {NAMES[root]: sorted(row.score for row in rows) for root, rows in found.by_run.items()}

    with Connection.from_environment() as connection, holding(bench.ledger.path, False, 60):
        yield read


def rate(langsmith, name, score=1, **more):
    return langsmith.give_feedback(run_id(name), "thumbs", score=score, **more)


def test_a_job_reads_what_is_recent_and_goes_round_the_rest(bench, langsmith, changes, monkeypatch):
    monkeypatch.setattr(feedback_plan, "OLDER_ROWS_AN_HOUR", 1)
    serve(langsmith, *(trace(name, age=90) for name in "abcdefgh"))
    production_runs(bench.job())
    given = {name: rate(langsmith, name, created_at=ago(40 + n)) for n, name in enumerate("abcdef")}
    given["g"] = rate(langsmith, "g")
    assert changes().keys() == set("abcdefg")

    for name in "acg":
        langsmith.edit_feedback(given[name], score=0)
    delete_feedback(langsmith, given["e"])
    langsmith.expire(run_id("d"))
    rate(langsmith, "f", 0)
    rate(langsmith, "h", created_at=ago(80))
    assert changes() == {"a": [0], "f": [0, 1], "g": [0]}
    assert changes() == {"c": [0]}
    assert changes() == {"e": []}
    assert changes() == {"h": [1]}

    langsmith.edit_feedback(given["f"], score=0)
    bench.wait(hours=10)
    assert changes() == {"f": [0, 0]}, "a job after a longer pause reads more"


def test_a_row_that_listings_skip_is_not_deleted(bench, langsmith, changes):
    serve(langsmith, trace("a", age=0.1))
    given = rate(langsmith, "a")
    assert changes() == {"a": [1]}, "even before the first pull"
    production_runs(bench.job())
    langsmith.interrupt("GET /api/v1/feedback", Reply(200, []), Reply(200, []))
    assert changes() == {} and langsmith.requests[-1].path.endswith(given)

    # Nor is its deletion forgotten because the trace was not shown for a while.
    langsmith.expire(run_id("a"))
    assert changes() == {}
    serve(langsmith, trace("a", age=0.1))
    assert changes() == {"a": []}


@pytest.mark.parametrize("names_trace", [False, True])
def test_feedback_on_a_child_labels_its_root(bench, langsmith, changes, names_trace):
    langsmith.switches.feedback_names_trace = names_trace
    root, unpulled = trace("b", context=[], age=0.1)
    serve(langsmith, trace("a", context=[], age=0.1), [root, unpulled | {"run_type": "llm"}])
    production_runs(bench.job())
    given = [rate(langsmith, name, score) for name, score in (("a", 1), ("a search", 0), ("b search", 0))]
    rate(langsmith, "b", feedback_source={"type": "api", "metadata": {"__run": {"run_id": run_id("a judge")}}})
    assert changes() == {"a": [0, 1], "b": [0]}
    delete_feedback(langsmith, given[1])
    assert changes() == {"a": [1]}


def test_feedback_on_a_thread_labels_the_last_turn_before_it(bench, langsmith, changes):
    def turn(name, **when):
        return trace(name, metadata={"thread_id": "t-1"}, **when)

    serve(langsmith, turn("first", age=0.3), turn("second", age=0.1))
    production_runs(bench.job())
    langsmith.rate_thread("live", "t-1", "thumbs", score=0, created_at=ago(0.2))
    langsmith.rate_thread("live", "unknown", "thumbs", score=0)
    given = langsmith.rate_thread("live", "t-1", "thumbs", score=1)
    assert changes() == {"first": [0], "second": [1]}

    serve(langsmith, turn("third", start=bench.now().isoformat()))
    langsmith.rate_thread("live", "t-1", "thumbs", score=0)
    assert changes() == {}, "the turn that was rated is not pulled yet"
    production_runs(bench.job())
    delete_feedback(langsmith, given)
    assert changes() == {"second": [], "third": [0]}


def test_what_format_1_read_is_not_read_again_and_its_deletions_are_noticed(bench, langsmith, changes):
    def as_format_1(read, batch):
        replace(read, rows=[], listings=[]).record(batch)

    serve(langsmith, *(trace(name, age=40) for name in "abc"))
    production_runs(bench.job())
    given = {name: rate(langsmith, name) for name in "abc"}
    changes(as_format_1)
    delete_feedback(langsmith, given["b"])
    langsmith.expire(run_id("c"))
    assert changes() == {"b": []}
