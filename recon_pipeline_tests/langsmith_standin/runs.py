"""Server information, projects, run ingestion and the v2 run queries."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote
from uuid import uuid4

from .feedback import store_feedback
from .wire import Reply, found, moment, require, route, uuid, v1_time, v2_time

RUN_TYPES = {"TOOL", "CHAIN", "LLM", "RETRIEVER", "EMBEDDING", "PROMPT", "PARSER"}
QUERY_ARGUMENTS = {
    *("project_ids", "ids", "trace_id", "is_root", "run_type", "has_error"),
    *("min_start_time", "max_start_time", "selects", "page_size", "cursor"),
}


@route("GET", "/api/v1/info")
def info(state, request):
    return {
        "version": "0.16.14" if state.switches.older_server else "0.18.0",
        "instance_flags": {
            "ch_query_enabled": False,
            "sdb_query_enabled": True,
            "zstd_compression_enabled": True,
            "dataset_examples_multipart_enabled": state.switches.multipart_examples,
        },
        "batch_ingest_config": {
            "use_multipart_endpoint": True,
            "size_limit": 100,
            "size_limit_bytes": 20_971_520,
            "scale_up_qsize_trigger": 1000,
            "scale_up_nthreads_limit": 16,
            "scale_down_nempty_trigger": 4,
        },
    }


def project_named(state, name):
    return next((project for project in state.projects.values() if project["name"] == name), None)


def ensure_project(state, name, **fields):
    project = project_named(state, name) or {
        "id": str(uuid4()),
        "name": name,
        "tenant_id": state.workspace_id,
        "start_time": v1_time(state.tick()),
        "reference_dataset_id": None,
        "trace_tier": "longlived" if fields.get("reference_dataset_id") else "shortlived",
        **fields,
    }
    return state.projects.setdefault(project["id"], project)


@route("GET", "/api/v1/sessions")
def list_projects(state, request):
    name, dataset = request.param("name"), request.param("reference_dataset")
    return request.page(
        [
            project
            for project in state.projects.values()
            if name in (None, project["name"]) and dataset in (None, project["reference_dataset_id"])
        ]
    )


@route("POST", "/api/v1/sessions")
def create_project(state, request):
    is_new = not project_named(state, request.json["name"])
    require(is_new or request.param("upsert"), 409, "project already exists")
    return ensure_project(state, **request.json)


@route("GET", "/api/v1/sessions/{id}")
def read_project(state, request, project_id):
    return found(state.projects, project_id, "project")


@route("PATCH", "/api/v1/sessions/{id}")
def update_project(state, request, project_id):
    project = found(state.projects, project_id, "project")
    project.update({name: value for name, value in request.json.items() if value is not None})
    return project


@route("GET", "/api/v2/sessions/{id}")
def read_project_v2(state, request, project_id):
    require(not state.switches.older_server, 404, "no such route")
    project = found(state.projects, project_id, "project")
    return project | {"trace_tier": project["trace_tier"].replace("lived", "_lived").upper()}


def store_run(state, fields):
    """Adds a run, or merges a later report of it."""
    run_id = uuid(fields["id"])
    run = state.runs.get(run_id, {}) | {name: value for name, value in fields.items() if value is not None}
    if "session_id" not in run:
        run["session_id"] = ensure_project(state, run.get("session_name", "default"))["id"]
    found(state.projects, run["session_id"], "project")
    run |= {"id": run_id, "trace_id": uuid(run.get("trace_id", run_id))}
    run["start_time"] = moment(run["start_time"])
    state.runs[run_id] = state.traces[run["trace_id"]][run_id] = run
    state.timelines.pop(run["session_id"], None)


def expire_trace(state, run_id):
    for run in state.traces.pop(state.runs[run_id]["trace_id"]).values():
        del state.runs[run["id"]]
        state.timelines.pop(run["session_id"], None)
        for feedback_id in state.feedback_by_run.pop(run["id"], {}):
            del state.feedback[feedback_id]


@route("POST", "/api/v1/runs/multipart")
def ingest(state, request):
    operations = {}
    for name, content in request.parts.items():
        kind, item_id, *field = name.split(".", 2)
        operations.setdefault((kind, item_id), {}).update({field[0]: content} if field else content)
    for (kind, _), fields in operations.items():
        if kind == "feedback":
            store_feedback(state, fields)
        elif kind in ("post", "patch"):
            require({"trace_id", "dotted_order"} <= fields.keys(), 422, "trace_id and dotted_order needed")
            store_run(state, fields)
    return Reply(202, {})


@route("POST", "/api/v1/runs")
@route("PATCH", "/api/v1/runs/{id}")
def ingest_one(state, request, run_id=None):
    store_run(state, {"id": run_id} | request.json)
    return Reply(202, {})


def _metadata(run):
    return run.get("extra", {}).get("metadata") or {}


def _ancestors(run):
    if "dotted_order" in run:
        return [segment[-36:] for segment in run["dotted_order"].split(".")[:-1]]
    return list(dict.fromkeys([run["trace_id"], run["parent_run_id"]])) if "parent_run_id" in run else []


def _status(run):
    return "ERROR" if run.get("error") else "SUCCESS" if "end_time" in run else "PENDING"


STORED = ("id", "name", "error", "inputs", "outputs", "extra", "tags", "trace_id", "dotted_order")
SELECTS = {
    **{name.upper(): lambda run, name=name: run.get(name) for name in (*STORED, "reference_example_id")},
    "RUN_TYPE": lambda run: run.get("run_type", "").upper() or None,
    "STATUS": _status,
    "START_TIME": lambda run: v2_time(run["start_time"]),
    "END_TIME": lambda run: v2_time(moment(run["end_time"])) if "end_time" in run else None,
    "METADATA": _metadata,
    "PROJECT_ID": lambda run: run["session_id"],
    "PARENT_RUN_IDS": _ancestors,
    "IS_ROOT": lambda run: "parent_run_id" not in run,
    "THREAD_ID": lambda run: str(_metadata(run).get("thread_id") or "") or None,
}


def _select(runs, selects):
    require(set(selects) <= SELECTS.keys(), 422, "unknown select")
    return [{name.lower(): SELECTS[name](run) for name in ("ID", *selects)} for run in runs]


def _position(run):
    return run["start_time"], run["id"]


def _window(query):
    now = datetime.now(UTC)
    since = datetime.fromisoformat(query.get("min_start_time", (now - timedelta(days=1)).isoformat()))
    until = datetime.fromisoformat(query.get("max_start_time", now.isoformat()))
    require(since.tzinfo and until.tzinfo, 400, "times must be RFC 3339")
    require(timedelta(0) <= until - since <= timedelta(days=401), 400, "the window spans at most 401 days")
    return since, until


def _timeline(state, project_id, query):
    found(state.projects, project_id, "project")

    def ordered(runs):
        return sorted((run for run in runs if run["session_id"] == project_id), key=_position)

    if "trace_id" in query:
        return ordered(state.traces.get(uuid(query["trace_id"]), {}).values())
    if query.get("ids"):
        return ordered(state.runs[run_id] for run_id in state.runs.keys() & map(uuid, query["ids"]))
    if project_id not in state.timelines:
        state.timelines[project_id] = ordered(state.runs.values())
    return state.timelines[project_id]


def _matches(run, query):
    facts = {
        "is_root": SELECTS["IS_ROOT"](run),
        "run_type": SELECTS["RUN_TYPE"](run),
        "has_error": bool(run.get("error")),
    }
    return all(query.get(name, fact) == fact for name, fact in facts.items())


@route("POST", "/api/v2/runs/query")
def query_runs(state, request):
    query = request.json
    size = query.get("page_size", 100)
    require(query.keys() <= QUERY_ARGUMENTS, 501, "the stand-in does not know this argument")
    require(query.get("project_ids"), 400, "project_ids is required")
    require(1 <= size <= 1000, 400, "page_size must be between 1 and 1000")
    require(query.get("run_type", "LLM") in RUN_TYPES, 422, "unknown run_type")
    since, until = _window(query)
    cursor = query.get("cursor", "")
    last_time, _, last_id = cursor.removesuffix("!").partition(" ")
    before = (moment(last_time), last_id) if last_id else (until, "")
    runs = []
    for project_id in query["project_ids"]:
        timeline = _timeline(state, uuid(project_id), query)
        start, stop = (bisect_left(timeline, edge, key=_position) for edge in ((since, ""), before))
        runs += [run for run in timeline[start:stop] if _matches(run, query)]
    if state.switches.empty_pages and not cursor.endswith("!"):
        return {"items": [], "next_cursor": cursor + "!"}
    page = sorted(runs, key=_position, reverse=True)[:size]
    return {
        "items": _select(page, query.get("selects", [])),
        "next_cursor": f"{v2_time(page[-1]['start_time'])} {page[-1]['id']}" if len(runs) > size else None,
    }


def thread_roots(state, project_id, thread_id):
    roots = (run for run in _timeline(state, project_id, {}) if "parent_run_id" not in run)
    return [run for run in roots if SELECTS["THREAD_ID"](run) == thread_id]


@route("GET", "/api/v2/threads/{id}/traces")
def list_thread(state, request, thread_id):
    roots = thread_roots(state, uuid(request.param("project_id")), unquote(thread_id))
    start, size = int(request.param("cursor", 0)), int(request.param("page_size", 20))
    require(1 <= size <= 100, 400, "page_size must be between 1 and 100")
    return {
        "items": [{"trace_id": run["trace_id"]} for run in roots[start : start + size]],
        "next_cursor": str(start + size) if start + size < len(roots) else None,
    }


@route("GET", "/api/v2/runs/{id}")
def retrieve_run(state, request, run_id):
    require(request.param("project_id"), 400, "project_id is required")
    run = found(state.runs, run_id, "run")
    require(run["session_id"] == request.param("project_id"), 404, "run not found in this project")
    return _select([run], request.query.get("selects", []))[0]
