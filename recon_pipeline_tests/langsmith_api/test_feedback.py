from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC

import pytest

from recon_pipeline.langsmith.failures import NotFound, Refused, Unavailable
from recon_pipeline.langsmith.feedback import (
    Feedback,
    FeedbackListing,
    Period,
    list_created,
    list_feedback,
    put_feedback,
)

from ..langsmith_standin import DROP
from .traffic import START, either, roots, uid

overwrite = either("overwrite_feedback")
accept_expired = either("accept_expired")


@pytest.fixture
def state(langsmith):
    project_id = langsmith.add_runs("bot", roots(120))
    return Feedback(uid("state"), uid(0), project_id, START, "state", 1, "CONFIRMED", "ok", {"by": "recon"})


def put(connection, feedback, exists=False):
    put_feedback(connection, feedback, exists=exists, extend_retention=False)


def stored(connection):
    return list_feedback(connection, run_ids=[uid(0)]).rows


@pytest.mark.parametrize("exists", [False, True])
def test_a_row_is_updated_in_place_whatever_the_caller_believes(connection, state, overwrite, exists):
    put(connection, state, exists)
    put(connection, replace(state, score=None, value="PENDING", comment=None), exists)
    [row] = stored(connection)
    assert (row.id, row.score, row.value, row.comment) == (state.id, None, "PENDING", None)
    assert (row.source_type, row.source_metadata) == ("api", {"by": "recon"})


def test_a_persons_correction_survives_an_update(langsmith, connection, state, overwrite):
    put(connection, state)
    langsmith.correct_feedback(state.id, 0)
    put(connection, replace(state, score=2 / 3), exists=True)
    [row] = stored(connection)
    assert (row.score, row.correction) == (0.6667, {"score": 0})


def test_retention_is_extended_only_on_request(langsmith, connection, state):
    put(connection, state)
    assert langsmith.extended_traces == set()
    put_feedback(connection, replace(state, id=uid("other")), exists=False, extend_retention=True)
    assert langsmith.extended_traces == {uid(0)}


def test_trace_sampling_drops_no_feedback(langsmith, connection, state, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING_SAMPLING_RATE", "0")
    put(connection, state)
    assert list(langsmith.feedback) == [state.id]


def test_an_expired_run_is_not_found_or_takes_an_orphan(langsmith, connection, state, accept_expired):
    put(connection, state)
    langsmith.expire(state.run_id)
    if accept_expired:
        put(connection, state, exists=True)
    else:
        with pytest.raises(NotFound):
            put(connection, state, exists=True)
    assert (len(langsmith.feedback), langsmith.writes) == (accept_expired, 3)


@pytest.mark.parametrize(
    "change",
    [{"score": float("nan")}, {"score": 1e5}, {"value": ["a"]}, {"key": "k" * 181}, {"run_id": "row-1"}],
    ids=lambda change: next(iter(change)),
)
def test_bad_feedback_is_refused_before_any_request(langsmith, connection, state, change):
    with pytest.raises(Refused):
        put(connection, replace(state, **change))
    assert langsmith.requests == []


def test_peoples_feedback_is_listed_with_its_edits(langsmith, connection, state):
    feedback_id = langsmith.give_feedback(uid(0), "thumbs", score=True, user_id=uid("reviewer"))
    langsmith.edit_feedback(feedback_id, score=False, comment="on second thoughts")
    [row] = stored(connection)
    assert (row.score, row.comment) == (0.0, "on second thoughts")
    assert (row.source_type, row.user_id) == ("app", uid("reviewer"))
    assert row.created_at < row.modified_at
    assert row.created_at.tzinfo is UTC


def test_listing_pages_and_filters_under_chaos(langsmith, connection, state):
    ids = {key: {langsmith.give_feedback(uid(n), key) for n in range(120)} for key in "abcd"}
    langsmith.add_runs("other", [roots(121)[-1]])
    langsmith.give_feedback(uid(120), "a")
    langsmith.chaos(0.3, seed=3)
    by_run = list_feedback(connection, keys="abc", run_ids=[uid(n) for n in range(120)]).rows
    for rows in (by_run, list_created(connection, state.project_id, "abc", Period(None, None))[0]):
        assert sorted(row.id for row in rows) == sorted(ids["a"] | ids["b"] | ids["c"])


def test_an_empty_filter_asks_for_nothing(langsmith, connection, state):
    for scope in ({"run_ids": []}, {"run_ids": ["row-1"]}, {"run_ids": [uid(0)], "keys": []}):
        assert list_feedback(connection, **scope) == FeedbackListing()
    assert langsmith.requests == []


@pytest.mark.parametrize(("status", "chaos"), [(500, 0), (500, 0.3), (422, 0), (404, 0)])
def test_a_run_that_breaks_the_listing_is_isolated(langsmith, connection, state, status, chaos):
    run_ids = [uid(n) for n in range(60)]
    for run_id in run_ids:
        langsmith.give_feedback(run_id, "thumbs", score=1)
    langsmith.broken = dict.fromkeys(run_ids[:4], status)
    langsmith.chaos(chaos, seed=4)
    listing = list_feedback(connection, run_ids=run_ids)
    assert sorted(row.run_id for row in listing.rows) == sorted(run_ids[4:])
    assert listing.unreadable.keys() == set(run_ids[:4])


def test_an_outage_is_not_blamed_on_the_runs(langsmith, connection):
    langsmith.interrupt("/feedback", *[500] * 1000)
    with pytest.raises(Unavailable):
        list_feedback(connection, run_ids=[uid(n) for n in range(50)])
    assert len(langsmith.requests) < 25


def test_threads_under_chaos_leave_one_row_each(langsmith, connection, state, overwrite):
    def settle(number):
        pending = replace(state, id=uid(f"state {number}"), run_id=uid(number), score=None, value="PENDING")
        put(connection, pending)
        put(connection, replace(pending, score=number, value="CONFIRMED"), exists=True)

    langsmith.chaos(0.2, seed=5)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(settle, range(60)))
    rows = sorted((row["score"], row["run_id"], row["value"]) for row in langsmith.feedback.values())
    assert rows == [(number, uid(number), "CONFIRMED") for number in range(60)]
    assert DROP in {request.status for request in langsmith.requests}
