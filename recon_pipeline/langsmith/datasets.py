"""Datasets and examples. Only an erasure deletes, because a deleted example's id stays taken."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from recon_pipeline.core.portions import portions
from recon_pipeline.core.records import JsonObject, canonical
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.failures import NotFound, Refused, Taken
from recon_pipeline.langsmith.paging import IDS_PER_URL, batches, offset_rows
from recon_pipeline.langsmith.values import as_utc, as_uuid

__all__ = [
    "RETIRED",
    "Example",
    "Taken",
    "create_examples",
    "dataset_version",
    "ensure_dataset",
    "erase_examples",
    "find_dataset",
    "read_examples",
    "update_examples",
]

BATCH_SIZE, BATCH_BYTES = 100, 10_000_000
DEFAULT_SPLITS = ("base",)
RETIRED = "retired"
"""The one split of an example that no longer counts."""


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    inputs: JsonObject
    outputs: JsonObject | None
    """None if there is no reference. An empty one reads as None."""
    metadata: JsonObject = field(default_factory=dict)
    """Without `dataset_split`, which is where LangSmith keeps `splits`."""
    splits: tuple[str, ...] = DEFAULT_SPLITS
    source_run_id: str | None = None
    """Set at creation only, and only if it is a UUID."""


def find_dataset(connection: Connection, name: str) -> str | None:
    ids = offset_rows(connection, f"read dataset `{name}`", "/datasets", {"name": name}, lambda row: row["id"])
    return str(ids[0]) if ids else None


def ensure_dataset(connection: Connection, name: str) -> str:
    def find_or_create() -> str:
        return find_dataset(connection, name) or str(connection.client.create_dataset(name).id)

    try:
        return connection.call(f"create dataset `{name}`", find_or_create)
    except Taken:
        # Another process made it between our look and our write.
        if dataset_id := find_dataset(connection, name):
            return dataset_id
        raise


def dataset_version(connection: Connection, dataset_id: str) -> datetime:
    """The latest version, for `as_of`. A dataset that never held an example has only its creation."""
    client, action = connection.client, "read the dataset's version"
    latest = partial(client.read_dataset_version, dataset_id=dataset_id, tag="latest")
    try:
        return as_utc(connection.call(action, latest).as_of)
    except NotFound:
        if read_examples(connection, dataset_id):
            raise
        return as_utc(connection.call(action, lambda: client.read_dataset(dataset_id=dataset_id)).created_at)


def read_examples(
    connection: Connection, dataset_id: str, ids: Collection[str] | None = None, as_of: datetime | None = None
) -> list[Example]:
    # The default order is by last change, so an edit between two pages would hide an example.
    query = {"dataset": dataset_id, "order": "id", "as_of": as_of and as_utc(as_of).isoformat()}
    wanted = sorted({example_id for given in ids or () if (example_id := as_uuid(given))})
    queries = [query] if ids is None else [{**query, "id": batch} for batch in batches(wanted, IDS_PER_URL)]
    read = partial(offset_rows, connection, "read examples", "/examples", read=_read)
    return [example for query in queries for example in read(query)]


def create_examples(connection: Connection, dataset_id: str, examples: Sequence[Example]) -> None:
    """Raises Taken if an id is or ever was in use. After any failure some examples may have been made."""
    _check_ids(connection, examples)
    for batch in _requests(examples):
        _create_batch(connection, dataset_id, batch)


def update_examples(connection: Connection, dataset_id: str, examples: Sequence[Example]) -> None:
    """Replaces inputs, outputs, metadata and splits. Raises NotFound if an example was deleted."""
    _check_ids(connection, examples)
    for batch in _requests(examples):
        # Here the SDK ignores `reference_outputs`, and None would leave the old reference standing.
        updates = [_fields(example) | {"outputs": example.outputs or {}} for example in batch]
        update = partial(connection.client.update_examples, dataset_id=dataset_id, updates=updates)
        connection.call("update examples", update)


def _requests(examples: Sequence[Example]) -> Iterator[list[Example]]:
    return portions(examples, lambda one: len(canonical([one.inputs, one.outputs])), BATCH_BYTES, BATCH_SIZE)


def erase_examples(connection: Connection, ids: Sequence[str]) -> None:
    """From every version of the dataset, where a plain deletion would leave the earlier ones."""
    for batch in batches(ids, BATCH_SIZE):
        try:
            connection.call("erase examples", partial(connection.client.delete_examples, batch, hard_delete=True))
        except NotFound:
            # One that was never written must not shield the others.
            for example_id in batch if len(batch) > 1 else ():
                erase_examples(connection, [example_id])
            if len(batch) == 1 and _is_listed(connection, batch[0]):
                raise


def _is_listed(connection: Connection, example_id: str) -> bool:
    return bool(offset_rows(connection, "read examples", "/examples", {"id": [example_id]}, _read))


def _create_batch(connection: Connection, dataset_id: str, batch: Sequence[Example]) -> None:
    sent = False

    def create() -> None:
        nonlocal sent
        # An attempt that seemed to fail may have made some of them.
        missing = _not_yet_made(connection, dataset_id, batch) if sent else batch
        sent = True
        if missing:
            connection.client.create_examples(dataset_id=dataset_id, examples=list(map(_upload, missing)))

    connection.call("create examples", create)


def _not_yet_made(connection: Connection, dataset_id: str, batch: Sequence[Example]) -> list[Example]:
    stored = read_examples(connection, dataset_id, [example.id for example in batch])
    made = {example.id: (example.inputs, example.outputs) for example in stored}
    return [example for example in batch if made.get(example.id) != (example.inputs, example.outputs or None)]


def _check_ids(connection: Connection, examples: Sequence[Example]) -> None:
    ids = {example.id for example in examples if as_uuid(example.id) == example.id}
    if len(ids) < len(examples):
        raise Refused(connection.message("write examples", "each needs a UUID of its own"))


def _fields(example: Example) -> JsonObject:
    return {
        "id": example.id,
        "inputs": example.inputs,
        "metadata": example.metadata,
        "split": list(example.splits or DEFAULT_SPLITS),
    }


def _upload(example: Example) -> JsonObject:
    # Another tracer's id has no dashes, and names no run in LangSmith.
    source_run_id = as_uuid(run_id) if "-" in (run_id := example.source_run_id or "") else None
    return _fields(example) | {"reference_outputs": example.outputs, "source_run_id": source_run_id}


def _read(row: JsonObject) -> Example:
    metadata = dict(row.get("metadata") or {})
    splits = metadata.pop("dataset_split", None) or DEFAULT_SPLITS
    return Example(
        id=row["id"],
        inputs=row["inputs"] or {},
        outputs=row.get("outputs") or None,
        metadata=metadata,
        splits=(splits,) if isinstance(splits, str) else tuple(splits),
        source_run_id=row.get("source_run_id"),
    )
