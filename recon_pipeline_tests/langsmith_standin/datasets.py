"""Datasets, their examples and their versions."""

from uuid import uuid4

from .wire import Reply, found, moment, require, route, uuid, v1_time, v2_time


def datasets_named(state, name):
    return [dataset for dataset in state.datasets.values() if name in (None, dataset["name"])]


@route("GET", "/api/v1/datasets")
def list_datasets(state, request):
    return request.page(datasets_named(state, request.param("name")))


@route("POST", "/api/v1/datasets")
def create_dataset(state, request):
    require(not datasets_named(state, request.json["name"]), 409, "name exists")
    dataset_id, now = str(uuid4()), v1_time(state.tick())
    state.datasets[dataset_id] = {
        "id": dataset_id,
        "name": request.json["name"],
        "description": request.json.get("description"),
        "data_type": "kv",
        "tenant_id": state.workspace_id,
        "session_count": 0,
        "created_at": now,
        "modified_at": now,
    }
    return state.datasets[dataset_id]


@route("GET", "/api/v1/datasets/{id}")
def read_dataset(state, request, dataset_id):
    return found(state.datasets, dataset_id, "dataset")


def _versions(state, dataset_id, as_of=None):
    """Newest first."""
    found(state.datasets, dataset_id, "dataset")
    versions = state.versions[dataset_id]
    return [
        {"as_of": v1_time(version), "tags": ["latest"] if version == versions[-1] else []}
        for version in reversed(versions)
        if as_of is None or version <= moment(as_of)
    ]


@route("GET", "/api/v1/datasets/{id}/versions")
def list_versions(state, request, dataset_id):
    return request.page(_versions(state, dataset_id))


@route("GET", "/api/v1/datasets/{id}/version")
def read_version(state, request, dataset_id):
    versions = _versions(state, dataset_id, request.param("as_of"))
    require(versions and request.param("tag") in (None, "latest"), 404, "version not found")
    return versions[0]


def example_at(state, example_id, as_of=None):
    """Empty if the example did not exist then."""
    history = reversed(state.example_history.get(example_id, []))
    return next((row for version, row in history if as_of is None or version <= as_of), {})


def examples_in(state, dataset_id, ids=(), as_of=None):
    rows = (example_at(state, example_id, as_of) for example_id in ids or state.example_history)
    return [row for row in rows if row and dataset_id in (None, row["dataset_id"])]


@route("GET", "/api/v1/examples")
def list_examples(state, request):
    dataset_id, ids, as_of = request.param("dataset"), set(request.ids("id")), request.param("as_of")
    require(dataset_id or ids, 400, "dataset or id is required")
    if dataset_id:
        found(state.datasets, uuid(dataset_id), "dataset")
    rows = examples_in(state, dataset_id, ids, None if as_of in (None, "latest") else moment(as_of))
    if splits := set(request.query.get("splits", [])):
        rows = [row for row in rows if splits.intersection(row["metadata"]["dataset_split"])]
    if request.param("order") == "id":
        return request.page(sorted(rows, key=lambda row: row["id"]))
    return request.page(sorted(rows, key=lambda row: (row["modified_at"], row["id"]), reverse=True))


@route("GET", "/api/v1/examples/{id}")
def read_example(state, request, example_id):
    require(row := example_at(state, example_id), 404, "example not found")
    return row


def _new_version(state, dataset_id):
    state.versions[dataset_id].append(version := state.tick())
    state.datasets[dataset_id]["modified_at"] = v1_time(version)
    return version


def write_examples(state, dataset_id, changes):
    """Creates or updates examples as one version. A field that is left out keeps its value."""
    version = _new_version(state, dataset_id)
    rows = []
    for change in changes:
        example_id = uuid(change["id"])
        before = example_at(state, example_id) or {
            "name": f"#{example_id[:4]}",
            "dataset_id": dataset_id,
            "created_at": v1_time(version),
            "inputs": {},
            "outputs": None,
            "source_run_id": change.get("source_run_id"),
            "metadata": {"dataset_split": ["base"]},
        }
        row = before | {name: change[name] for name in ("inputs", "outputs", "metadata") if name in change}
        splits = change.get("split") or before["metadata"]["dataset_split"]
        row["metadata"] = row["metadata"] | {"dataset_split": [splits] if isinstance(splits, str) else splits}
        rows.append(row | {"id": example_id, "modified_at": v1_time(version)})
        state.example_history.setdefault(example_id, []).append((version, rows[-1]))
    return rows


def delete_example(state, example_id):
    version = _new_version(state, example_at(state, example_id)["dataset_id"])
    state.example_history[example_id].append((version, {}))


@route("POST", "/api/v1/platform/datasets/examples/delete")
def hard_delete(state, request):
    ids = [uuid(example_id) for example_id in request.json["example_ids"]]
    require(request.json["hard_delete"] and len(ids) <= 1000, 400, "only a hard delete of up to 1000")
    require(all(example_id in state.example_history for example_id in ids), 404, "example not found")
    for example_id in ids:
        if example_at(state, example_id):
            delete_example(state, example_id)
        blank = {"inputs": {}, "outputs": None, "metadata": {"dataset_split": []}}
        state.example_history[example_id] = [(at, row and row | blank) for at, row in state.example_history[example_id]]
    return {"count": len(ids), "example_ids": ids}


def _write_batch(state, request, dataset_id, changes):
    found(state.datasets, dataset_id, "dataset")
    require(changes, 422, "no examples")

    def check(change):
        example_id = uuid(change["id"])
        state.check_not_broken(example_id)
        if request.method == "POST":
            require(example_id not in state.example_history, 409, "id exists")
        else:
            require(example_at(state, example_id).get("dataset_id") == dataset_id, 404, "example not found")

    return state.write_batch(changes, check, lambda accepted: write_examples(state, dataset_id, accepted))


@route("POST", "/api/v1/platform/datasets/{id}/examples")
@route("PATCH", "/api/v1/platform/datasets/{id}/examples")
def write_multipart(state, request, dataset_id):
    require(state.switches.multipart_examples, 404, "no such route")
    changes = {}
    for name, content in request.parts.items():
        example_id, _, field = name.partition(".")
        changes.setdefault(example_id, {"id": example_id}).update({field: content} if field else content)
    rows = _write_batch(state, request, dataset_id, list(changes.values()))
    as_of = v2_time(state.versions[dataset_id][-1])
    return Reply(201, {"count": len(rows), "example_ids": [row["id"] for row in rows], "as_of": as_of})


@route("POST", "/api/v1/examples/bulk")
def create_bulk(state, request):
    changes = [{"id": str(uuid4())} | change for change in request.json]
    return _write_batch(state, request, changes[0]["dataset_id"], changes)


@route("PATCH", "/api/v1/examples/bulk")
def update_bulk(state, request):
    dataset_id = example_at(state, uuid(request.json[0]["id"])).get("dataset_id")
    return {"message": f"{len(_write_batch(state, request, dataset_id, request.json))} examples updated"}
