import logging
import socket
import subprocess
import sys

import pytest

from recon_pipeline.core.errors import ReconError
from recon_pipeline.langsmith import connection as module
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.datasets import erase_examples, find_dataset
from recon_pipeline.langsmith.failures import Denied, NotFound, Refused, Taken, Unavailable
from recon_pipeline.langsmith.feedback import Feedback, put_feedback
from recon_pipeline.langsmith.queues import ensure_queue, queued_runs
from recon_pipeline.langsmith.runs import existing_runs, find_project

from ..langsmith_standin import DROP, Reply
from .traffic import START, roots, uid


def through_handwritten_client(connection):
    return find_dataset(connection, "golden")


def through_generated_client(connection):
    return existing_runs(connection, uid("project"), {uid(0): START})


both_clients = pytest.mark.parametrize("use", [through_handwritten_client, through_generated_client])


@pytest.fixture
def waits(monkeypatch):
    recorded = []
    monkeypatch.setattr(module.time, "sleep", recorded.append)
    return recorded


@pytest.mark.parametrize("suffix", ["", "/", "/api", "/api/v1", "/api/v1/"])
@pytest.mark.parametrize("prefix", ["LANGSMITH", "LANGCHAIN"])
def test_every_spelling_of_the_settings_reaches_the_server(langsmith, monkeypatch, prefix, suffix):
    project_id = langsmith.add_runs("bot", [])
    langsmith.switches.org_key = True
    monkeypatch.setenv("LANGSMITH_ENDPOINT", "")
    monkeypatch.setenv("LANGSMITH_API_KEY", " ")
    monkeypatch.setenv(f"{prefix}_ENDPOINT", langsmith.url + suffix)
    monkeypatch.setenv(f"{prefix}_API_KEY", f'"{langsmith.api_key}"\n')
    monkeypatch.setenv(f"{prefix}_WORKSPACE_ID", langsmith.workspace_id)
    with Connection.from_environment() as connection:
        assert find_project(connection, "bot").id == project_id
    assert [request.status for request in langsmith.requests] == [200, 200, 200]


@pytest.mark.parametrize(
    ("given", "base"),
    [
        ("https://eu.api.example.test", "https://eu.api.example.test"),
        ("https://example.test:8443/smith/api/v1", "https://example.test:8443/smith"),
        ("http://api/api/v1", "http://api"),
        ("http://api", "http://api"),
    ],
)
def test_only_the_api_suffix_is_dropped_from_an_endpoint(given, base):
    assert Connection(given, "key").endpoint == base


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LANGSMITH_API_KEY", ""),
        ("LANGSMITH_API_KEY", "secret\nsecret"),
        ("LANGSMITH_ENDPOINT", "127.0.0.1"),
        ("LANGSMITH_ENDPOINT", "http://me:secret@127.0.0.1"),
        ("LANGSMITH_WORKSPACE_ID", "My workspace"),
    ],
)
def test_a_bad_setting_is_named_and_not_quoted(langsmith, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ReconError, match=name) as raised:
        Connection.from_environment()
    assert "secret" not in str(raised.value)


@both_clients
def test_a_wrong_key_and_a_missing_workspace_are_told_apart(langsmith, connection, use):
    with Connection(langsmith.url, "wrong") as stranger, pytest.raises(Denied, match="LANGSMITH_API_KEY"):
        use(stranger)
    langsmith.switches.org_key = True
    with pytest.raises(Denied, match="set LANGSMITH_WORKSPACE_ID"):
        use(connection)


@both_clients
@pytest.mark.parametrize(
    ("status", "kind", "attempts"),
    [
        (403, Denied, 1),
        (404, NotFound, 1),
        (409, Taken, 1),
        (422, Refused, 1),
        (429, Unavailable, 14),
        (500, Unavailable, 6),
        (503, Unavailable, 6),
    ],
)
def test_statuses_are_sorted_and_retries_are_bounded(langsmith, waits, use, status, kind, attempts):
    for fragment in ("/datasets", "/runs"):
        langsmith.interrupt(fragment, *[status] * 50)
    with Connection.from_environment() as connection, pytest.raises(kind, match=f"HTTP {status}") as raised:
        use(connection)
    assert langsmith.url in str(raised.value)
    assert sum("/sessions" not in request.path for request in langsmith.requests) == 1 + attempts


def test_a_short_retry_after_is_obeyed_and_a_long_one_gives_up(langsmith, connection):
    langsmith.interrupt("/datasets", *(Reply(429, {}, {"Retry-After": wait}) for wait in ("7", "3600")))
    with pytest.raises(Unavailable, match="429"):
        find_dataset(connection, "golden")
    assert langsmith.clock.skipped == pytest.approx(7, abs=0.1)


@both_clients
def test_a_server_that_goes_away_is_reported_after_short_waits(langsmith, waits, use):
    with Connection.from_environment() as connection:
        find_dataset(connection, "golden")
        langsmith.stop()
        with pytest.raises(Unavailable, match="refused"):
            use(connection)
    assert 0 < sum(waits) < 5


def test_a_dropped_connection_during_an_erasure_is_retried_and_then_a_message(langsmith, connection):
    langsmith.interrupt("examples/delete", *[DROP] * 10)
    with pytest.raises(Unavailable, match="cannot erase examples: no reply"):
        erase_examples(connection, [uid(0)])
    erase_examples(connection, [uid(0)])


def test_a_server_that_is_too_old_is_told_from_a_missing_project(langsmith, connection):
    langsmith.switches.before_v2 = True
    with pytest.raises(Unavailable, match=r"needs LangSmith 0\.16 or later"):
        existing_runs(connection, langsmith.add_runs("bot", []), {uid(0): START})
    with pytest.raises(NotFound):
        through_generated_client(connection)
    with pytest.raises(Unavailable, match=r"needs LangSmith 0\.16\.14 or later"):
        queued_runs(connection, ensure_queue(connection, "queue", "", []))


def test_a_silent_server_is_tried_only_twice(monkeypatch, waits):
    monkeypatch.setattr(module, "READ_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Unavailable, match="timed out"):
        find_dataset(Connection(f"http://127.0.0.1:{silent.getsockname()[1]}", "key"), "golden")
    assert len(waits) == 1


@pytest.mark.parametrize("reply", [Reply(404), Reply(200, b"<html>"), Reply(301, {}, {"Location": "/x"})])
def test_an_address_that_is_not_langsmith_is_unavailable_and_not_a_missing_item(langsmith, connection, reply):
    langsmith.interrupt("/info", reply)
    with pytest.raises(Unavailable, match="cannot connect"):
        find_project(connection, "bot")
    assert len(langsmith.requests) == 1


def test_a_refusal_leaks_neither_key_nor_content(langsmith, connection, caplog):
    project_id = langsmith.add_runs("bot", roots(1))
    langsmith.broken[uid(0)] = 422
    feedback = Feedback(uid("f"), uid(0), project_id, START, "state", comment="private")
    with pytest.raises(Refused) as raised:
        put_feedback(connection, feedback, exists=False, extend_retention=False)
    cause = "cannot write feedback `state`: HTTP 422 Unprocessable"
    assert str(raised.value).startswith(f"LangSmith at {langsmith.url}: {cause}")
    assert "private" not in str(raised.value)
    assert raised.value.__context__ is None
    logging.getLogger("langsmith.client").warning("the application's own")
    assert caplog.messages == ["the application's own"]


def test_the_sdk_is_not_imported_until_needed():
    modules = ", ".join(f"recon_pipeline.langsmith.{name}" for name in ("runs", "feedback", "queues", "datasets"))
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'langsmith' not in sys.modules"], check=True)
