"""Annotation queues. A server may accept the same queue or item twice, so every retry looks first."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from recon_pipeline.core.records import JsonObject
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.failures import LangSmithFailure, NotFound, Refused, Taken, Unavailable, may_be_one_item
from recon_pipeline.langsmith.paging import batches, cursor_pages, offset_rows
from recon_pipeline.langsmith.values import as_utc, as_uuid

MAX_ITEMS = 100
MAX_SERVER_ERRORS = 3
"""So many runs in a row that each get a 500 are an outage, not bad runs."""


@dataclass(frozen=True, slots=True)
class RubricItem:
    key: str
    description: str
    categories: Mapping[str, float] | None = None
    """The score of each label. None asks for free text."""
    required: bool = False


@dataclass(frozen=True, slots=True)
class QueueRun:
    run_id: str
    project_id: str
    start_time: datetime
    thread_id: str | None = None
    """If given, the run's whole thread is queued in its place."""

    @property
    def item(self) -> JsonObject:
        where = {"item_type": "RUN", "run_id": self.run_id, "start_time": as_utc(self.start_time)}
        if self.thread_id:
            where = {"item_type": "THREAD", "thread_id": self.thread_id}
        return where | {"project_id": self.project_id}


def ensure_queue(connection: Connection, name: str, instructions: str, rubric: Sequence[RubricItem]) -> str:
    """The queue's id. One that exists gains the rubric keys that it lacks, and keeps people's edits."""
    for item in rubric:
        _ensure_config(connection, item)
    action = f"set up queue `{name}`"
    client = connection.client
    items: list[Any] = [
        {"feedback_key": item.key, "description": item.description, "is_required": item.required} for item in rubric
    ]

    def find_or_create() -> str:
        if queue_id := _find_queue(connection, name):
            return queue_id
        made = client.create_annotation_queue(name=name, rubric_instructions=instructions, rubric_items=items)
        return _find_queue(connection, name) or str(made.id)

    try:
        queue_id = connection.call(action, find_or_create)
    except Taken:
        # Another process made it between our look and our write.
        queue_id = connection.call(action, find_or_create)
    present = connection.call(action, lambda: client.read_annotation_queue(queue_id)).rubric_items or []
    keys = {item["feedback_key"] for item in present}
    if missing := [item for item in items if item["feedback_key"] not in keys]:
        connection.call(action, lambda: client.update_annotation_queue(queue_id, rubric_items=present + missing))
    return queue_id


def queued_runs(connection: Connection, queue_id: str) -> set[str]:
    """Every run and thread in the queue, reviewed or not."""
    # Read in the order in which items move, so that one finished meanwhile is not missed.
    try:
        waiting = _section(connection, queue_id, "open")
    except NotFound:
        connection.call("read the queue", lambda: connection.client.read_annotation_queue(queue_id))
        raise connection.too_old("read the queue", "0.16.14") from None
    except Refused:
        # Older servers do not know `open`.
        waiting = _section(connection, queue_id, "needs_my_review")
        waiting |= _section(connection, queue_id, "needs_others_review")
    return waiting | _section(connection, queue_id, "archived")


def add_to_queue(connection: Connection, queue_id: str, runs: Iterable[QueueRun]) -> dict[str, LangSmithFailure]:
    """Adds the runs that are not in the queue yet. Returns, by run id, why any could not be added."""
    failures: dict[str, LangSmithFailure] = {}
    valid: dict[str, QueueRun] = {}
    for run in runs:
        if run_id := as_uuid(run.run_id):
            valid[run_id] = run
        else:
            failures[run.run_id] = Refused(connection.message("queue a run", "its id is not a UUID"))
    if not valid:
        return failures
    queue = _Queue(connection, queue_id)
    for batch in batches(queue.missing(list(valid.values())), MAX_ITEMS):
        if queue.add(batch) is not None:
            failures |= _add_singly(queue, batch)
    return failures


class _Queue:
    def __init__(self, connection: Connection, queue_id: str) -> None:
        self._connection = connection
        self._id = queue_id
        self._present: set[str] | None = None
        """None until listed, and again after a write whose effect is not known."""

    def add(self, runs: Sequence[QueueRun]) -> LangSmithFailure | None:
        """Returns a failure for which one of the runs may be to blame, and raises any other."""
        if not self.missing(runs):
            return None
        try:
            self._connection.call("queue a run", partial(self._send, runs))
        except LangSmithFailure as failure:
            if not may_be_one_item(failure):
                raise
            return failure if self.missing(runs) else None
        return None

    def missing(self, runs: Sequence[QueueRun]) -> list[QueueRun]:
        if self._present is None:
            self._present = queued_runs(self._connection, self._id)
        return [run for run in runs if _name_of(run.item) not in self._present]

    def _send(self, runs: Sequence[QueueRun]) -> None:
        items: list[Any] = [run.item for run in self.missing(runs)]
        if items:
            present, self._present = self._present, None
            self._connection.api.annotation_queues.items.create(self._id, items=items, extend_trace_retention=False)
            # Each run is sent in one batch only, so the listing still serves for the others.
            self._present = present


def _add_singly(queue: _Queue, runs: Sequence[QueueRun]) -> dict[str, LangSmithFailure]:
    failures: dict[str, LangSmithFailure] = {}
    server_errors = 0
    for run in runs:
        if failure := queue.add([run]):
            failures[run.run_id] = failure
        server_errors = server_errors + 1 if isinstance(failure, Unavailable) else 0
        if failure and server_errors == MAX_SERVER_ERRORS:
            raise failure
    return failures


def _section(connection: Connection, queue_id: str, status: Any) -> set[str]:
    list_items = connection.api.annotation_queues.items.with_raw_response.list
    request = partial(list_items, queue_id, status=status, page_size=MAX_ITEMS)
    pages = cursor_pages(connection, "read the queue", request, _name_of)
    return {name for page in pages for name in page if name}


def _name_of(item: JsonObject) -> str | None:
    if item.get("item_type") == "THREAD":
        return f"{item['project_id']} {item['thread_id']}"
    return as_uuid(item.get("run_id") or "")


def _find_queue(connection: Connection, name: str) -> str | None:
    """The oldest of that name, so that everyone settles on the same one."""

    def read(row: JsonObject) -> tuple[datetime, str]:
        return as_utc(row["created_at"]), row["id"]

    queues = offset_rows(connection, f"read queue `{name}`", "/annotation-queues", {"name": name}, read)
    return min(queues)[1] if queues else None


def _ensure_config(connection: Connection, item: RubricItem) -> None:
    client, action = connection.client, f"set up feedback key `{item.key}`"
    categories = dict(item.categories or {})
    config: Any = {"type": "categorical" if categories else "freeform"}
    if categories:
        config["categories"] = [{"label": label, "value": value} for label, value in categories.items()]
    stored = connection.call(action, lambda: list(client.list_feedback_configs(feedback_key=[item.key])))
    meanings = [
        (
            row.feedback_config["type"],
            {c.get("label"): c["value"] for c in row.feedback_config.get("categories") or ()},
        )
        for row in stored
    ]
    if not meanings:
        connection.call(action, lambda: client.create_feedback_config(item.key, feedback_config=config))
    elif (config["type"], categories) not in meanings:
        # Reviewers would answer on that other scale, and we would misread their scores.
        raise Refused(connection.message(action, "the workspace already uses it with other choices"))
