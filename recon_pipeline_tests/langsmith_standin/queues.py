"""Annotation queues and their items."""

from uuid import uuid4

from .feedback import configs_for
from .runs import thread_roots
from .wire import Reply, found, require, route, uuid, v1_time, v2_time

STATUSES = ("needs_my_review", "needs_others_review", "archived")
NEWER_STATUSES = {"open": STATUSES[:2], "waiting_on_others": STATUSES[1:2]}


def queues_named(state, name):
    return [queue for queue in state.queues.values() if name in (None, queue["name"])]


def _check_rubric(state, fields):
    for item in fields.get("rubric_items") or []:
        require(configs_for(state, item["feedback_key"]), 400, "a rubric key has no feedback config")


@route("GET", "/api/v1/annotation-queues")
def list_queues(state, request):
    newest_first = reversed(queues_named(state, request.param("name")))
    return request.page([queue | {"total_runs": len(state.items[queue["id"]])} for queue in newest_first])


@route("POST", "/api/v1/annotation-queues")
def create_queue(state, request):
    queue_id = uuid(request.json.get("id") or uuid4())
    is_new = not queues_named(state, request.json["name"])
    require(queue_id not in state.queues, 409, "id exists")
    require(is_new or state.switches.duplicate_queue_names, 409, "name exists")
    _check_rubric(state, request.json)
    state.queues[queue_id] = request.json | {
        "id": queue_id,
        "tenant_id": state.workspace_id,
        "queue_type": "single",
        "created_at": v1_time(state.tick()),
    }
    return state.queues[queue_id]


@route("GET", "/api/v1/annotation-queues/{id}")
def read_queue(state, request, queue_id):
    return found(state.queues, queue_id, "queue")


@route("PATCH", "/api/v1/annotation-queues/{id}")
def update_queue(state, request, queue_id):
    _check_rubric(state, request.json)
    found(state.queues, queue_id, "queue").update(request.json)
    return {}


@route("POST", "/api/v1/platform/annotation-queues/{id}/items")
def add_items(state, request, queue_id):
    found(state.queues, queue_id, "queue")
    require(1 <= len(request.json.get("items", [])) <= 100, 400, "send 1 to 100 items")

    def check(item):
        if item.get("item_type") == "THREAD":
            require(thread_roots(state, uuid(item.get("project_id")), item.get("thread_id")), 404, "thread not found")
        else:
            require(item.get("item_type") == "RUN", 400, "unknown item_type")
            state.check_run(uuid(item.get("run_id")), uuid(item.get("project_id")))

    def name(item):
        return item.get("thread_id") or uuid(item["run_id"])

    def write(items):
        present = {name(item): item for item in state.items[queue_id]}
        for item in items:
            run_id = item.get("run_id") and uuid(item["run_id"])
            if name(item) not in present or state.switches.duplicate_queue_items:
                present[name(item)] = item | {
                    "id": str(uuid4()),
                    "run_id": run_id,
                    "queue_id": queue_id,
                    "added_at": v2_time(state.tick()),
                    "status": "needs_my_review",
                }
                state.items[queue_id].append(present[name(item)])
            if request.param("extend_trace_retention") == "true":
                state.extend_retention(run_id)
        return [present[name(item)] for item in items]

    return Reply(201, {"items": state.write_batch(request.json["items"], check, write)})


@route("GET", "/api/v1/platform/annotation-queues/{id}/items")
def list_items(state, request, queue_id):
    found(state.queues, queue_id, "queue")
    sections = {name: [name] for name in STATUSES} | ({} if state.switches.older_server else NEWER_STATUSES)
    status, size = request.param("status"), int(request.param("page_size", 20))
    require(status in sections, 400, "unknown status")
    require(1 <= size <= 100, 400, "page_size must be between 1 and 100")
    cursor = request.param("cursor", "0")
    if state.switches.empty_pages and not cursor.endswith("!"):
        return {"items": [], "next_cursor": cursor + "!"}
    rest = [
        (position, item)
        for position, item in enumerate(state.items[queue_id])
        if position >= int(cursor.removesuffix("!")) and item["status"] in sections[status]
    ]
    return {
        "items": [item for _, item in rest[:size]],
        "next_cursor": str(rest[size][0]) if len(rest) > size else None,
    }
