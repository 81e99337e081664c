"""The stand-in is only evidence if it rejects what LangSmith rejects."""

import warnings
from datetime import timedelta

import pytest
import requests
from langsmith import Client, Langsmith, evaluate, traceable, tracing_context

from recon_pipeline.core.times import utc_now
from recon_pipeline.langsmith.datasets import Example, create_examples, ensure_dataset
from recon_pipeline.langsmith.runs import fetch_window, find_project

from ..langsmith_standin import DROP, Reply
from ..langsmith_standin.fixture import fail_on_violations
from ..langsmith_standin.openapi import description
from ..langsmith_standin.wire import Request
from ..shared_data import needs_shared
from .traffic import DAY, START, either, root, roots, uid

QUERY = "/api/v2/runs/query"

overwrite = either("overwrite_feedback")
duplicate_items = either("duplicate_queue_items")
duplicate_names = either("duplicate_queue_names")
second_config = either("second_feedback_config")


@pytest.fixture
def send(langsmith):
    with requests.Session() as session:
        session.headers["X-API-Key"] = langsmith.api_key
        yield lambda method, path, body=None: session.request(method, langsmith.url + path, json=body)


@pytest.fixture
def project_id(langsmith):
    return langsmith.add_runs("bot", [*roots(101), root("recent", utc_now() - timedelta(hours=1))])


def test_a_bare_query_gives_only_the_ids_of_the_last_day(send, project_id):
    page = send("POST", QUERY, {"project_ids": [project_id]}).json()
    assert page == {"items": [{"id": uid("recent")}], "next_cursor": None}


def test_the_sdk_pages_and_retrieves(langsmith, project_id):
    with Langsmith(base_url=langsmith.url, _strict_response_validation=True) as api:
        page = api.runs.query(project_ids=[project_id], min_start_time=START, max_start_time=START + DAY)
        assert (len(page.items), len(list(page))) == (100, 101)
        run = api.runs.retrieve(uid(3), project_id=project_id, selects=["NAME"])
        assert (run.name, run.inputs) == ("3", None)
        langsmith.switches.empty_pages = True
        page = api.runs.query(project_ids=[project_id])
        assert (page.items, bool(page.next_cursor)) == ([], True)


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"page_size": 1001}, 400),
        ({"min_start_time": "2020-01-01T00:00:00Z", "max_start_time": "2021-02-06T00:00:00Z"}, 400),
        ({"min_start_time": "2025-03-01T00:00:00"}, 400),
        ({"project_ids": []}, 400),
        ({"project_ids": [uid("unknown")]}, 404),
        ({"ids": ["row-1"]}, 422),
        ({"selects": ["inputs"]}, 422),
        ({"run_type": "tool"}, 422),
        ({"filter": "name:x"}, 501),
    ],
    ids=str,
)
def test_bad_queries_are_rejected(langsmith, send, project_id, change, status):
    assert send("POST", QUERY, {"project_ids": [project_id]} | change).status_code == status
    langsmith.violations.clear()


@pytest.mark.parametrize(
    "change",
    [{"session_id": None}, {"id": "f-1"}, {"score": 0.12345}, {"score": 1e5}, {"key": "k" * 181}],
    ids=lambda change: next(iter(change)),
)
def test_bad_feedback_is_rejected_and_echoed(langsmith, send, project_id, change):
    good = {"run_id": uid(0), "session_id": project_id, "key": "k", "comment": "private"}
    reply = send("POST", "/feedback", good | change)
    assert (reply.status_code, "private" in reply.text, langsmith.feedback) == (422, True, {})
    langsmith.violations.clear()


def test_feedback_posted_twice_follows_its_switch(langsmith, send, project_id, overwrite):
    body = {"id": uid("f"), "run_id": uid(0), "session_id": project_id, "key": "k"}
    send("POST", "/feedback", body | {"score": 0})
    assert send("POST", "/feedback", body | {"score": 1}).status_code == (200 if overwrite else 409)
    assert send("GET", f"/feedback/{uid('f')}").json()["score"] == overwrite
    assert langsmith.extended_traces == {uid(0)}


def test_queues_follow_their_switches_and_caps(langsmith, send, project_id, duplicate_items, duplicate_names):
    queue_id = send("POST", "/annotation-queues", {"name": "review"}).json()["id"]
    assert send("POST", "/annotation-queues", {"name": "review"}).ok == duplicate_names
    path = f"/v1/platform/annotation-queues/{queue_id}/items"
    items = [{"item_type": "RUN", "run_id": uid(n), "project_id": project_id} for n in range(101)]
    statuses = [send("POST", path, {"items": items[:count]}).status_code for count in (101, 1, 1)]
    assert statuses == [400, 201, 201]
    assert len(langsmith.queue_items("review")) == 1 + duplicate_items
    assert send("GET", f"{path}?status=archived&page_size=101").status_code == 400
    langsmith.violations.clear()


def test_a_second_feedback_config_follows_its_switch(send, second_config):
    configs = [{"feedback_key": "k", "feedback_config": {"type": kind}} for kind in ("freeform", "continuous")]
    assert [send("POST", "/feedback-configs", config).ok for config in configs] == [True, second_config]


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("POST", "/runs/query"),
        ("GET", f"/runs/{uid(0)}"),
        ("POST", f"/annotation-queues/{uid(0)}/runs"),
        ("DELETE", f"/feedback/{uid(0)}"),
        ("GET", "/api/v1/api/v2/runs/query"),
    ],
)
def test_unknown_and_deprecated_routes_fail_the_test(langsmith, send, method, path):
    assert send(method, path).status_code == 404
    with pytest.raises(pytest.fail.Exception, match="unknown or deprecated route"):
        fail_on_violations(langsmith)
    langsmith.violations.clear()


@needs_shared
def test_the_openapi_check_catches_requests_and_replies(langsmith, send, project_id):
    assert send("GET", "/feedback?limit=101").status_code == 422
    send("POST", "/feedback", {"session_id": project_id, "key": "k", "comment": 7})
    del langsmith.projects[project_id]["tenant_id"]
    send("GET", "/sessions")
    places = [violation.split(": ")[:2] for violation in langsmith.violations]
    assert places == [
        ["GET /api/v1/feedback", "limit"],
        ["POST /api/v1/feedback", "request"],
        ["POST /api/v1/feedback", "reply"],
        ["GET /api/v1/sessions", "reply"],
    ]
    lower_case = Reply(200, {"items": [{"status": "success"}]})
    assert description().breaches(Request("POST", QUERY, body=b"{}"), lower_case)
    langsmith.violations.clear()


def test_a_dropped_write_has_taken_effect_and_a_failed_one_has_not(langsmith, send):
    langsmith.interrupt("POST", 503, DROP)
    assert (send("POST", "/datasets", {"name": "a"}).status_code, langsmith.datasets) == (503, {})
    with pytest.raises(requests.ConnectionError):
        send("POST", "/datasets", {"name": "a"})
    assert len(langsmith.datasets) == 1


@pytest.mark.parametrize("batched", [True, False])
def test_a_traced_application_can_be_pulled(langsmith, connection, batched):
    @traceable(run_type="retriever")
    def search(query):
        return [query.upper()]

    @traceable
    def answer(question):
        return {"answer": search(question)[0]}

    client = Client(auto_batch_tracing=batched)
    with tracing_context(enabled=True, client=client, project_name="bot"):
        answer("hi", langsmith_extra={"metadata": {"ticket": "T-1"}})
    client.flush()
    client.close()
    project = find_project(connection, "bot")
    [[found, run]] = fetch_window(connection, project.id, utc_now() - DAY, utc_now())
    assert (found["outputs"], found["parent_run_ids"]) == ({"output": ["HI"]}, [run["id"]])
    assert (run["outputs"], run["metadata"]["ticket"], run["status"]) == ({"answer": "HI"}, "T-1", "SUCCESS")


def test_an_experiment_is_recorded(langsmith, connection):
    dataset_id = ensure_dataset(connection, "golden")
    examples = [Example(uid(n), {"n": n}, {"double": 2 * n}, splits=(f"split {n % 2}",)) for n in range(4)]
    create_examples(connection, dataset_id, examples)

    def exact(outputs, reference_outputs):
        return outputs == reference_outputs

    def count(outputs):
        return len(outputs)

    # `evaluate` trips one of the SDK's own warnings, and as an error that silently loses the summary score.
    warnings.filterwarnings("ignore", "The following arguments are no longer used")
    client = Client()
    results = evaluate(
        lambda inputs: {"double": inputs["n"] ** 2},
        data="golden",
        evaluators=[exact],
        summary_evaluators=[count],
        client=client,
    )
    client.flush()
    assert {example.inputs["n"] for example in client.list_examples(dataset_id, splits=["split 1"])} == {1, 3}
    client.close()
    experiment = langsmith.projects[find_project(connection, results.experiment_name).id]
    assert experiment["reference_dataset_id"] == dataset_id
    scores = {
        langsmith.runs[row["run_id"]]["reference_example_id"] if row["run_id"] else row["key"]: row["score"]
        for row in langsmith.feedback.values()
    }
    assert scores == {uid(0): True, uid(1): False, uid(2): True, uid(3): False, "count": 4}
