from dataclasses import replace

import pytest

from recon_pipeline.langsmith.failures import NotFound, Refused, Unavailable
from recon_pipeline.langsmith.queues import QueueRun, RubricItem, add_to_queue, ensure_queue, queued_runs

from ..langsmith_standin import DROP, Reply
from .traffic import either, roots, uid

VERDICT = RubricItem("verdict", "Was it right?", {"right": 1, "wrong": 0}, required=True)
RUBRIC = [VERDICT, RubricItem("answer", "The corrected answer")]
ADDING = "POST /api/v1/platform/annotation-queues"

duplicate_names = either("duplicate_queue_names")
duplicate_items = either("duplicate_queue_items")
second_config = either("second_feedback_config")
accept_expired = either("accept_expired")
older_server = either("older_server")
empty_pages = either("empty_pages")
atomic = either("atomic_batches")


@pytest.fixture
def queue(connection):
    return ensure_queue(connection, "review", "Check each answer.", RUBRIC)


@pytest.fixture
def runs(langsmith):
    project_id = langsmith.add_runs("bot", roots(250))
    return [QueueRun(run["id"], project_id, run["start_time"]) for run in roots(250)]


def ids(runs):
    return [run.run_id for run in runs]


def in_queue(langsmith):
    return [item["run_id"] for item in langsmith.queue_items("review")]


def test_a_queue_is_made_once_despite_lost_replies(langsmith, connection, duplicate_names):
    langsmith.interrupt("POST /api/v1/annotation-queues", DROP)
    langsmith.interrupt("POST /api/v1/feedback-configs", DROP)
    queue_id = ensure_queue(connection, "review", "Check each answer.", RUBRIC)
    writes = langsmith.writes
    assert ensure_queue(connection, "review", "Check each answer.", RUBRIC) == queue_id
    assert (list(langsmith.queues), langsmith.writes) == ([queue_id], writes)
    assert langsmith.queues[queue_id]["rubric_instructions"] == "Check each answer."
    assert [row["feedback_config"] for row in langsmith.feedback_configs] == [
        {
            "type": "categorical",
            "categories": [{"label": "right", "value": 1}, {"label": "wrong", "value": 0}],
        },
        {"type": "freeform"},
    ]


def test_two_processes_that_race_settle_on_one_queue(langsmith, connection, queue, duplicate_names):
    langsmith.interrupt("GET /api/v1/annotation-queues", Reply(200, []))
    assert ensure_queue(connection, "review", "", RUBRIC) == queue


def test_an_existing_queue_gains_the_missing_rubric_keys(langsmith, connection):
    queue_id = ensure_queue(connection, "review", "Ours.", [RubricItem("tone", "Polite?")])
    ensure_queue(connection, "review", "Theirs.", RUBRIC)
    stored = langsmith.queues[queue_id]
    assert [item["feedback_key"] for item in stored["rubric_items"]] == ["tone", "verdict", "answer"]
    assert stored["rubric_instructions"] == "Ours."


def test_a_key_that_means_something_else_is_refused(connection, queue, second_config):
    with pytest.raises(Refused, match=r"`verdict`.*other choices"):
        ensure_queue(connection, "other", "", [replace(VERDICT, categories={"right": 0, "wrong": 1})])


def test_reviewed_runs_are_not_queued_again(langsmith, connection, queue, runs, older_server, empty_pages):
    langsmith.switches.duplicate_queue_items = True
    assert add_to_queue(connection, queue, runs[:150]) == {}
    langsmith.mark_reviewed("review", uid(1))
    langsmith.mark_reviewed("review", uid(2), "needs_others_review")
    assert queued_runs(connection, queue) == set(ids(runs[:150]))
    assert add_to_queue(connection, queue, runs + runs) == {}
    assert in_queue(langsmith) == ids(runs)
    assert langsmith.extended_traces == set()


def test_lost_replies_and_chaos_never_queue_a_run_twice(langsmith, connection, queue, runs, duplicate_items):
    langsmith.interrupt(ADDING, DROP, 503, DROP, 429, DROP)
    langsmith.chaos(0.3, seed=6)
    assert add_to_queue(connection, queue, runs) == {}
    assert in_queue(langsmith) == ids(runs)


def test_bad_runs_do_not_hold_up_the_rest(langsmith, connection, queue, runs, atomic, accept_expired):
    langsmith.switches.duplicate_queue_items = True
    langsmith.expire(uid(2))
    langsmith.broken = {uid(4): 422, uid(6): 500}
    failures = add_to_queue(connection, queue, [*runs[:9], replace(runs[0], run_id="row-1")])
    expected = {uid(4): Refused, uid(6): Unavailable, "row-1": Refused}
    expected |= {} if accept_expired else {uid(2): NotFound}
    assert {run_id: type(failure) for run_id, failure in failures.items()} == expected
    assert in_queue(langsmith) == [run_id for run_id in ids(runs[:9]) if run_id not in expected]


@pytest.mark.parametrize("status", [500, 503])
def test_an_outage_is_not_blamed_on_the_runs(langsmith, connection, queue, runs, status):
    langsmith.interrupt(ADDING, *[status] * 1000)
    with pytest.raises(Unavailable):
        add_to_queue(connection, queue, runs)
    assert langsmith.writes < 50


def test_a_deleted_queue_is_not_blamed_on_the_runs(connection, runs):
    with pytest.raises(NotFound, match="read the queue"):
        add_to_queue(connection, uid("gone"), runs)
