"""Feedback and feedback configs."""

from uuid import uuid4

from .wire import found, moment, require, route, uuid, v1_time

EDITABLE = ("score", "value", "comment", "correction")


def _check_answer(fields):
    score = fields.get("score")
    if score is not None:
        require(isinstance(score, int | float), 422, "score must be a number")
        require(abs(score) <= 99999.9999, 422, "score is out of range")
        require(round(score, 4) == score, 422, "score has more than 4 decimals")
    require(not isinstance(fields.get("value"), list), 422, "value cannot be a list")


def store_feedback(state, fields):
    _check_answer(fields)
    require(0 < len(fields.get("key", "")) <= 180, 422, "key must have 1 to 180 characters")
    require(fields.get("session_id"), 422, "session_id is required")
    project_id = found(state.projects, uuid(fields["session_id"]), "project")["id"]
    feedback_id = uuid(fields.get("id") or uuid4())
    run_id = fields.get("run_id") and uuid(fields["run_id"])
    if run_id:
        state.check_run(run_id, project_id)
    require(feedback_id not in state.feedback or state.switches.overwrite_feedback, 409, "id exists")
    now = v1_time(moment(fields.get("created_at") or state.tick()))
    row = {
        "id": feedback_id,
        "run_id": run_id,
        "trace_id": state.runs.get(run_id, {}).get("trace_id") if state.switches.feedback_names_trace else None,
        "feedback_thread_id": fields.get("feedback_thread_id"),
        "session_id": project_id,
        "key": fields["key"],
        **{name: fields.get(name) for name in EDITABLE},
        "feedback_source": {"type": "api", "metadata": None} | (fields.get("feedback_source") or {}),
        "created_at": now,
        "modified_at": now,
    }
    state.feedback[feedback_id] = state.feedback_by_run[run_id][feedback_id] = row
    if fields.get("extend_trace_retention", True):
        state.extend_retention(run_id)
    return row


def edit_feedback(state, feedback_id, changes):
    row = found(state.feedback, feedback_id, "feedback")
    _check_answer(changes)
    row.update({name: changes[name] for name in EDITABLE if name in changes})
    row["modified_at"] = v1_time(state.tick())
    return row


@route("POST", "/api/v1/feedback")
def create_feedback(state, request):
    return store_feedback(state, request.json)


@route("GET", "/api/v1/feedback/{id}")
def read_feedback(state, request, feedback_id):
    state.check_not_broken(found(state.feedback, feedback_id, "feedback")["run_id"])
    return state.feedback[feedback_id]


@route("PATCH", "/api/v1/feedback/{id}")
def update_feedback(state, request, feedback_id):
    state.check_not_broken(found(state.feedback, feedback_id, "feedback")["run_id"])
    return edit_feedback(state, feedback_id, request.json)


def _matching(state, request):
    run_ids, projects = dict.fromkeys(request.ids("run")), request.ids("session")
    keys, sources = request.query.get("key"), request.query.get("source")
    since, until = (text and v1_time(moment(text)) for text in map(request.param, ("min_created_at", "max_created_at")))
    return [
        row
        for table in [state.feedback_by_run.get(run_id, {}) for run_id in run_ids] or [state.feedback]
        for row in table.values()
        if (not keys or row["key"] in keys)
        and (not since or row["created_at"] >= since)
        and (not until or row["created_at"] < until)
        and (not projects or row["session_id"] in projects)
        and (not sources or row["feedback_source"]["type"] in sources)
    ]


@route("GET", "/api/v1/feedback")
def list_feedback(state, request):
    question = (request.query | {"offset": None}, len(state.feedback), state.last_tick)
    if request.param("offset", "0") == "0" or state.last_listing[0] != question:
        state.last_listing = question, _matching(state, request)
    page = request.page(state.last_listing[1])
    for run_id in (*request.ids("run"), *(row["run_id"] for row in page)):
        state.check_not_broken(run_id)
    return page


def configs_for(state, key):
    return [config for config in state.feedback_configs if config["feedback_key"] == key]


@route("GET", "/api/v1/feedback-configs")
def list_configs(state, request):
    keys = request.query.get("key")
    return request.page([row for row in state.feedback_configs if not keys or row["feedback_key"] in keys])


@route("POST", "/api/v1/feedback-configs")
def create_config(state, request):
    key, config = request.json["feedback_key"], request.json["feedback_config"]
    is_categorical = config["type"] == "categorical"
    require(not is_categorical or len(config.get("categories") or []) >= 2, 400, "two categories needed")
    existing = configs_for(state, key)
    if same := [row for row in existing if row["feedback_config"] == config]:
        return same[0]
    require(not existing or state.switches.second_feedback_config, 400, "Feedback config already exists")
    row = {
        "feedback_key": key,
        "feedback_config": config,
        "tenant_id": state.workspace_id,
        "modified_at": v1_time(state.tick()),
    }
    state.feedback_configs.append(row)
    return row
