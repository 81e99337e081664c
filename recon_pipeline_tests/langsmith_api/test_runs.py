import gzip
import json
from datetime import timedelta

import pytest

from recon_pipeline.core.times import utc_now
from recon_pipeline.formats.traces.spans import pulled_spans
from recon_pipeline.langsmith.failures import NotFound, Unavailable
from recon_pipeline.langsmith.runs import Project, existing_runs, fetch_traces, fetch_window, find_project

from ..langsmith_standin import Reply
from ..shared_data import SHARED, needs_shared
from .traffic import DAY, START, child, either, root, roots, uid

empty_pages = either("empty_pages")


def names(pages):
    return [run["name"] for page in pages for run in page]


def test_a_project_is_found_with_its_retention(langsmith, connection):
    langsmith.add_runs("other", [])
    project_id = langsmith.add_runs("bot & co", [])
    assert find_project(connection, "bot & co") == Project(project_id, "bot & co", langsmith.workspace_id, 14 * DAY)
    langsmith.projects[project_id]["trace_tier"] = "longlived"
    assert find_project(connection, "bot & co").retention is None
    langsmith.projects[project_id]["longlived_ttl_days"] = 90
    assert find_project(connection, "bot & co").retention == 90 * DAY
    langsmith.switches.older_server = True
    assert find_project(connection, "bot & co") == Project(project_id, "bot & co", langsmith.workspace_id, None)


def test_a_missing_project_is_named(connection):
    with pytest.raises(NotFound, match="project `bot`: not found"):
        find_project(connection, "bot")


def test_a_window_holds_its_roots_with_their_evidence_and_nothing_else(langsmith, connection, empty_pages):
    until = START + DAY
    early, first = root("early", START - timedelta(seconds=1)), root("first")
    last, late = root("last", until - timedelta(seconds=1)), root("late", until)
    children = [child(parent, kind) for parent in (early, first, last, late) for kind in ("tool", "llm")]
    project_id = langsmith.add_runs("bot", [early, first, last, late, *children, child(first, "retriever")])
    langsmith.add_runs("other", [root("elsewhere")])
    pages = fetch_window(connection, project_id, START, until)
    assert names(pages) == ["first/retriever", "last/tool", "first/tool", "last", "first"]


def test_runs_come_back_raw(langsmith, connection):
    extra = {"metadata": {"thread_id": "t-1"}}
    parent = root("a", outputs={"n": None}, error="boom", tags=["x"], extra=extra)
    project_id = langsmith.add_runs("bot", [parent, child(parent, "tool")])
    [[tool, run]] = fetch_window(connection, project_id, START, START + DAY)
    assert tool["parent_run_ids"] == [parent["id"]]
    assert run == {
        "id": parent["id"],
        "trace_id": parent["id"],
        "project_id": project_id,
        "parent_run_ids": [],
        "dotted_order": None,
        "thread_id": "t-1",
        "name": "a",
        "run_type": "CHAIN",
        "status": "ERROR",
        "error": "boom",
        "start_time": "2025-03-01T00:00:00.000000Z",
        "end_time": "2025-03-01T00:00:02.000000Z",
        "inputs": {"question": "question a"},
        "outputs": {"n": None},
        "extra": extra,
        "metadata": extra["metadata"],
        "tags": ["x"],
    }


def test_long_and_unfinished_traces_keep_their_late_children(langsmith, connection):
    long, stuck = root("long", lasting=3 * DAY), root("stuck", lasting=None)
    tool_root = root("tool", run_type="tool")
    runs = [long, stuck, tool_root, child(long, "tool", 2 * DAY), child(stuck, "retriever", 9 * DAY)]
    project_id = langsmith.add_runs("bot", [*runs, child(stuck, "llm")])
    pulled = names(fetch_window(connection, project_id, START, START + DAY))
    assert sorted(pulled) == sorted(run["name"] for run in runs)


@pytest.mark.parametrize("lasting", [timedelta(seconds=2), DAY], ids=["brief", "long"])
def test_a_child_with_an_error_comes_once_and_whole_whatever_its_type(langsmith, connection, lasting):
    parent, failed = root("a", lasting=lasting), {"error": "boom", "extra": {"metadata": {"triggered": True}}}
    children = [child(parent, kind) | failed for kind in ("chain", "llm", "tool")]
    project_id = langsmith.add_runs("bot", [parent, *children, child(parent, "prompt")])
    [[*pulled, _]] = fetch_window(connection, project_id, START, START + DAY)
    assert sorted(names([pulled])) == ["a/chain", "a/llm", "a/tool"]
    for run in pulled:
        assert (run["error"], run["metadata"], run["parent_run_ids"]) == ("boom", {"triggered": True}, [parent["id"]])


@pytest.mark.parametrize("flaw", [{}, {"run_type": None, "trace_id": None}, {"end_time": "soon"}], ids=str)
def test_one_flawed_run_fails_no_window(langsmith, connection, flaw):
    runs = [{"id": uid(1), "name": "flawed", "start_time": START.isoformat()} | flaw]
    langsmith.interrupt("runs/query", Reply(200, {"items": runs}))
    assert names(fetch_window(connection, langsmith.add_runs("bot", []), START, START + DAY)) == ["flawed"]


def test_every_page_holds_whole_traces_under_chaos(langsmith, connection, empty_pages):
    parents = roots(600)
    project_id = langsmith.add_runs("bot", parents + [child(parent, "tool") for parent in parents])
    langsmith.chaos(0.3, seed=1)
    pages = list(fetch_window(connection, project_id, START, START + DAY))
    assert len(pages) == 3
    assert len(names(pages)) == len(set(names(pages))) == 1200
    for page in pages:
        tools, chains = page[: len(page) // 2], page[len(page) // 2 :]
        assert {run["trace_id"] for run in tools} == {run["id"] for run in chains}
    assert {request.status for request in langsmith.requests} != {200}


def test_spans_wider_than_the_servers_limit_are_split(langsmith, connection):
    runs = [root(days, START + days * DAY) for days in (0, 100, 500, 899)]
    project_id = langsmith.add_runs("bot", runs)
    assert names(fetch_window(connection, project_id, START, START + 900 * DAY)) == ["899", "500", "100", "0"]
    started = {run["id"]: run["start_time"] for run in runs}
    assert existing_runs(connection, project_id, started) == started.keys()


@pytest.mark.parametrize(
    "body",
    [{}, {"runs": []}, [], {"items": [{"id": uid(1)}]}, {"items": "x"}, b"<html>Sign in</html>"],
    ids=str,
)
def test_a_wrong_envelope_is_an_error_and_not_zero_runs(langsmith, connection, body):
    project_id = langsmith.add_runs("bot", roots(1))
    langsmith.interrupt("runs/query", Reply(200, body))
    with pytest.raises(Unavailable, match="not in the form"):
        list(fetch_window(connection, project_id, START, START + DAY))


def test_a_cursor_that_never_moves_is_an_error(langsmith, connection):
    langsmith.interrupt("runs/query", *[Reply(200, {"items": [], "next_cursor": "same"})] * 2)
    with pytest.raises(Unavailable, match="repeats a page"):
        list(fetch_window(connection, uid("project"), START, START + DAY))


def test_a_revisit_sees_a_trace_that_has_finished_since(langsmith, connection, empty_pages):
    slow = root("slow", lasting=None)
    project_id = langsmith.add_runs("bot", [slow, *roots(2)])
    started = {slow["id"]: START, uid("gone"): START}
    [[before]] = fetch_traces(connection, project_id, started)
    langsmith.add_runs("bot", [slow | {"end_time": START + DAY}, child(slow, "tool", DAY / 2)])
    [[tool, after]] = fetch_traces(connection, project_id, started)
    assert (before["status"], after["status"], tool["name"]) == ("PENDING", "SUCCESS", "slow/tool")


def test_expired_and_foreign_runs_do_not_exist(langsmith, connection, empty_pages):
    runs = roots(300)
    project_id = langsmith.add_runs("bot", runs)
    langsmith.expire(uid(7))
    started = {run["id"].upper(): run["start_time"] for run in runs} | {"from-a-file": START}
    assert started.keys() - existing_runs(connection, project_id, started) == {uid(7).upper(), "from-a-file"}


def test_no_ids_ask_for_nothing(langsmith, connection):
    assert existing_runs(connection, uid("project"), {}) == set()
    assert list(fetch_traces(connection, uid("project"), {})) == []
    assert langsmith.requests == []


@needs_shared
@pytest.mark.parametrize("name", ["ag_max_turns", "lc_interrupt"])
def test_agents_errors_on_chain_children_are_pulled(langsmith, connection, name):
    recorded = (SHARED / "data/sdk_traces" / f"{name}.jsonl").read_text().splitlines()
    project_id = langsmith.add_runs("bot", sorted(map(json.loads, recorded), key=lambda run: "start_time" not in run))
    failed = {run["id"]: run for run in langsmith.runs.values() if run.get("error") and run["run_type"] == "chain"}
    pages = fetch_window(connection, project_id, START, utc_now() + 900 * DAY)
    spans = {span.run_id: span.payload for page in pages for run in page for span in pulled_spans(run)}
    assert failed
    for run_id, run in failed.items():
        assert all(spans[run_id][field] == run[field] for field in ("error", "name", "parent_run_id"))
        assert spans[run_id]["metadata"].items() >= run["extra"]["metadata"].items()


@needs_shared
@pytest.mark.parametrize("folder", ["rct_extraction", "ragtruth", "tau_retail"])
def test_real_traces_arrive_whole(langsmith, connection, folder):
    with gzip.open(SHARED / "data" / folder / "runs.jsonl.gz") as lines:
        runs = [json.loads(line) for line in lines]
    project_id = langsmith.add_runs(folder, runs)
    pages = fetch_window(connection, project_id, START, utc_now() + 900 * DAY)
    assert {run["id"]: (run["inputs"], run["outputs"]) for page in pages for run in page} == {
        run["id"]: (run["inputs"], run["outputs"])
        for run in runs
        if not run["parent_run_id"] or run.get("error") or run["run_type"] in ("tool", "retriever")
    }
