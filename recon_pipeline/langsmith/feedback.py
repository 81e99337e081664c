"""Feedback on runs. Rows are updated in place and never deleted, because deleted rows have come back."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import uuid4

import msgspec

from recon_pipeline.core.records import Json, JsonObject
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.failures import LangSmithFailure, NotFound, Refused, Taken, may_be_one_item
from recon_pipeline.langsmith.paging import IDS_PER_URL, OFFSET_PAGE, batches, offset_page, offset_rows
from recon_pipeline.langsmith.values import as_utc, as_uuid

LARGEST_SCORE = 99999.9999
MAX_KEY = 180
MAX_UNREADABLE = 10
"""So many rows in a row that cannot be read are an outage, not bad rows."""


class Period(NamedTuple):
    """None leaves that end open."""

    since: datetime | None
    until: datetime | None


@dataclass(frozen=True, slots=True)
class Feedback:
    id: str
    run_id: str
    project_id: str
    start_time: datetime
    """The run's."""
    key: str
    score: float | None = None
    """LangSmith keeps four decimals."""
    value: str | float | JsonObject | None = None
    comment: str | None = None
    source_info: JsonObject | None = None
    """Fixed when the row is first written."""


@dataclass(frozen=True, slots=True)
class StoredFeedback:
    id: str
    run_id: str | None
    """None for feedback on a whole project or thread."""
    trace_id: str | None
    thread_id: str | None
    key: str
    score: float | None
    value: Json
    comment: str | None
    correction: JsonObject | str | None
    source_type: str | None
    """`app` for a person in the UI; otherwise `api`, `model` or `auto_eval`."""
    user_id: str | None
    source_metadata: JsonObject
    created_at: datetime
    modified_at: datetime

    def says(self, feedback: Feedback) -> bool:
        score = None if feedback.score is None else round(feedback.score, 4)
        return (self.score, self.value, self.comment) == (score, feedback.value, feedback.comment)


@dataclass(frozen=True, slots=True)
class FeedbackListing:
    rows: list[StoredFeedback] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    """Why, by run id. These runs may have feedback, so the lack of rows says nothing about them."""


def put_feedback(connection: Connection, feedback: Feedback, *, exists: bool, extend_retention: bool) -> None:
    """Makes the row with this id say what `feedback` says.

    Pass `exists` whenever an earlier attempt may have landed: a server that overwrites on a second
    create would lose a person's correction. Some servers accept feedback on an expired run where others
    raise NotFound, so success does not show that the run is there.
    """
    action = f"write feedback `{feedback.key[:MAX_KEY]}`"
    if fault := _fault(feedback):
        raise Refused(connection.message(action, fault))
    client = connection.client
    answer: JsonObject = {"score": feedback.score, "value": feedback.value, "comment": feedback.comment}

    def update() -> None:
        client.update_feedback(feedback.id, **answer)

    def create() -> None:
        client.create_feedback(
            feedback.run_id,
            feedback.key,
            feedback_id=feedback.id,
            session_id=feedback.project_id,
            start_time=as_utc(feedback.start_time),
            source_info=feedback.source_info,
            extend_trace_retention=extend_retention,
            stop_after_attempt=1,
            **answer,
        )

    if exists:
        with suppress(NotFound):
            return connection.call(action, update)
    try:
        connection.call(action, create)
    except Taken:
        connection.call(action, update)


def list_created(
    connection: Connection, project_id: str, keys: Collection[str], period: Period
) -> tuple[list[StoredFeedback], list[str]]:
    """A project's feedback of a period, and for each row that breaks the server, why it was skipped."""
    # Whether the server's bounds are inclusive is not documented.
    edge = timedelta(milliseconds=1)
    query = {
        "key": sorted(keys),
        "session": project_id,
        "min_created_at": period.since and as_utc(period.since - edge).isoformat(),
        "max_created_at": period.until and as_utc(period.until + edge).isoformat(),
    }
    rows: dict[str, StoredFeedback] = {}
    skipped: list[str] = []
    offset = singly_until = failures_in_a_row = 0
    while True:
        limit = 1 if offset < singly_until else OFFSET_PAGE
        try:
            page = offset_page(connection, "read feedback", "/feedback", query, _read, offset, limit)
        except LangSmithFailure as failure:
            failures_in_a_row += 1
            if not may_be_one_item(failure) or failures_in_a_row > MAX_UNREADABLE:
                raise
            if limit > 1:
                singly_until = offset + limit
                continue
            skipped.append(str(failure))
        else:
            failures_in_a_row = 0
            rows.update(page)
            if len(page) < limit:
                return list(rows.values()), skipped
        offset += limit


def find_feedback(connection: Connection, feedback_id: str) -> StoredFeedback | None:
    def fetch() -> StoredFeedback:
        response = connection.client.request_with_retries("GET", f"/feedback/{feedback_id}")
        return _read(msgspec.convert(response.json(), JsonObject))

    try:
        return connection.call("read feedback", fetch)
    except NotFound:
        return None


def list_feedback(
    connection: Connection,
    *,
    run_ids: Collection[str],
    project_id: str | None = None,
    keys: Collection[str] | None = None,
) -> FeedbackListing:
    """Feedback on some runs. A run that breaks the server costs only itself."""
    listing = FeedbackListing()
    # To the server, an empty filter means everything.
    if keys is not None and not keys:
        return listing
    query = {"key": keys and sorted(keys), "session": project_id}
    wanted = sorted({run_id for given in run_ids if (run_id := as_uuid(given))})
    for batch in batches(wanted, IDS_PER_URL):
        _collect(connection, query, batch, listing)
    return listing


def _collect(connection: Connection, query: JsonObject, run_ids: Sequence[str], listing: FeedbackListing) -> None:
    try:
        listing.rows.extend(_rows(connection, query | {"run": run_ids}))
    except LangSmithFailure as failure:
        if not may_be_one_item(failure):
            raise
        # If even a run with no feedback cannot be listed, the server is at fault and this raises.
        _rows(connection, {"run": str(uuid4())})
        if len(run_ids) == 1:
            listing.unreadable[run_ids[0]] = str(failure)
            return
        for run_id in run_ids:
            _collect(connection, query, [run_id], listing)


def _rows(connection: Connection, query: JsonObject) -> list[StoredFeedback]:
    return offset_rows(connection, "read feedback", "/feedback", query, _read)


def _read(row: JsonObject) -> StoredFeedback:
    source = row.get("feedback_source") or {}
    return StoredFeedback(
        id=row["id"],
        run_id=row.get("run_id"),
        trace_id=row.get("trace_id"),
        thread_id=row.get("feedback_thread_id"),
        key=row["key"],
        score=None if row.get("score") is None else float(row["score"]),
        value=row.get("value"),
        comment=row.get("comment"),
        correction=row.get("correction"),
        source_type=source.get("type"),
        user_id=source.get("user_id"),
        source_metadata=source.get("metadata") or {},
        created_at=as_utc(row["created_at"]),
        modified_at=as_utc(row["modified_at"]),
    )


def _fault(feedback: Feedback) -> str | None:
    if not all(map(as_uuid, (feedback.id, feedback.run_id, feedback.project_id))):
        return "its id, run and project must be UUIDs"
    if not 0 < len(feedback.key) <= MAX_KEY:
        return f"a key has 1 to {MAX_KEY} characters"
    # Also true of NaN, which the SDK would send as no score.
    if feedback.score is not None and not abs(feedback.score) <= LARGEST_SCORE:
        return f"a score is a number within ±{LARGEST_SCORE}"
    if not isinstance(feedback.value, str | int | float | dict | None):
        return "a value is text, a number or an object"
    return None
