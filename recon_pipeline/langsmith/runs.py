"""Projects, and their traces through the v2 query API."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Self, TypeVar

from recon_pipeline.core.records import JsonObject
from recon_pipeline.core.times import utc_now
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.failures import Denied, NotFound
from recon_pipeline.langsmith.paging import cursor_pages
from recon_pipeline.langsmith.values import as_utc, as_uuid

T = TypeVar("T")

SELECTS = (
    *("ID", "NAME", "RUN_TYPE", "STATUS", "START_TIME", "END_TIME", "ERROR", "INPUTS", "OUTPUTS", "EXTRA"),
    *("METADATA", "TAGS", "TRACE_ID", "PROJECT_ID", "PARENT_RUN_IDS", "DOTTED_ORDER", "THREAD_ID"),
)
CHILD_TYPES = ("RETRIEVER", "TOOL")
BASE_RETENTION = timedelta(days=14)
PAGE_SIZE = 250
WIDEST_WINDOW = timedelta(days=400)
"""A day short of the server's limit, which leaves room for the margins."""
MARGIN = timedelta(minutes=1)
"""How far outside its root a child may start: clocks differ, and some work outlives its caller."""
INGESTION_DELAY = timedelta(days=1)
"""A younger run that LangSmith does not show may be late rather than gone."""
LONG_TRACE = timedelta(minutes=10)


@dataclass(frozen=True, slots=True)
class Project:
    id: str
    name: str
    retention: timedelta | None
    """How long a trace is kept unless it is upgraded. None if the server does not say."""


@dataclass(frozen=True, slots=True)
class _Run:
    raw: JsonObject
    trace_id: str
    run_type: str
    start: datetime
    end: datetime | None

    @classmethod
    def read(cls, raw: JsonObject) -> Self:
        end = as_utc(raw["end_time"]) if raw.get("end_time") else None
        return cls(raw, raw["trace_id"], raw["run_type"], as_utc(raw["start_time"]), end)

    @property
    def is_brief(self) -> bool:
        return self.end is not None and self.end - self.start <= LONG_TRACE

    @property
    def last_activity(self) -> datetime:
        return min(max(self.end or utc_now(), self.start), self.start + WIDEST_WINDOW)


def find_project(connection: Connection, name: str) -> Project:
    action = f"read project `{name}`"
    project_id = connection.call(action, lambda: str(connection.client.read_project(project_name=name).id))
    try:
        details = connection.call(action, lambda: connection.api.sessions.retrieve_v2(project_id))
    except (NotFound, Denied):
        # Older servers lack the route, and a pull can do without it.
        return Project(project_id, name, None)
    if details.trace_tier == "LONG_LIVED" and details.longlived_ttl_days:
        return Project(project_id, name, timedelta(days=details.longlived_ttl_days))
    return Project(project_id, name, BASE_RETENTION if details.trace_tier == "SHORT_LIVED" else None)


def fetch_window(
    connection: Connection, project_id: str, since: datetime, until: datetime
) -> Iterator[list[JsonObject]]:
    """The traces whose root started at or after `since` and before `until`, newest first.

    A page holds whole traces: retriever and tool runs, then their roots. Roots are read before their
    children, so a root that finishes during the pull never comes back finished with children missing.
    """
    while since < until:
        start = max(since, until - WIDEST_WINDOW)
        for roots in _runs(connection, project_id, start, until, is_root=True):
            # One long or unfinished trace would stretch the shared query over everyone else's runs.
            children = _children_by_time(connection, project_id, [root for root in roots if root.is_brief])
            children += _children_by_trace(connection, project_id, [r for r in roots if not r.is_brief])
            yield [run.raw for run in (*children, *roots)]
        until = start


def fetch_traces(
    connection: Connection, project_id: str, started: Mapping[str, datetime]
) -> Iterator[list[JsonObject]]:
    """Pages like those of `fetch_window`, for given roots. Roots that are gone are left out."""
    for ids, since, until in _id_batches(started):
        for roots in _runs(connection, project_id, since, until, ids=ids):
            yield [run.raw for run in (*_children_by_trace(connection, project_id, roots), *roots)]


def existing_runs(connection: Connection, project_id: str, started: Mapping[str, datetime]) -> set[str]:
    present: set[str] = set()
    for ids, since, until in _id_batches(started):
        for page in _query(connection, project_id, since, until, lambda run: run["id"], ids=ids):
            present.update(page)
    return {run_id for run_id in started if as_uuid(run_id) in present}


def locate_runs(connection: Connection, runs: Sequence[JsonObject], now: datetime) -> tuple[set[str], set[str]]:
    """Of rows with `run_id`, `project_id` and `started_at`: the runs that are there, and those gone for good.

    Some servers take a write for a trace that is gone, so the write's success would prove nothing.
    """
    present: set[str] = set()
    old: set[str] = set()
    for project_id in {run["project_id"] for run in runs}:
        started = {run["run_id"]: run["started_at"] for run in runs if run["project_id"] == project_id}
        # A project that is not found was deleted, or the key is another workspace's. Its runs are in neither set.
        with suppress(NotFound):
            present |= existing_runs(connection, project_id, started)
            old |= {run_id for run_id, start in started.items() if now - start > INGESTION_DELAY}
    return present, old - present


def root_starts(connection: Connection, project_id: str, since: datetime, until: datetime) -> dict[str, datetime]:
    """When each root of a window started, by id: a cheap way to find those that came in late."""

    def read(raw: JsonObject) -> tuple[str, datetime]:
        return raw["id"], as_utc(raw["start_time"])

    pages = _query(connection, project_id, since, until, read, is_root=True, selects=["ID", "START_TIME"])
    return {run_id: start for page in pages for run_id, start in page}


def _id_batches(started: Mapping[str, datetime]) -> Iterator[tuple[list[str], datetime, datetime]]:
    """Ids with a window that holds them: without one, the server looks at the last day only."""
    runs = sorted((start, run_id) for given, start in started.items() if (run_id := as_uuid(given)))
    position = 0
    while position < len(runs):
        first = runs[position][0]
        batch = [run for run in runs[position : position + PAGE_SIZE] if run[0] - first <= WIDEST_WINDOW]
        yield [run_id for _, run_id in batch], first - MARGIN, batch[-1][0] + MARGIN
        position += len(batch)


def _children_by_time(connection: Connection, project_id: str, roots: Sequence[_Run]) -> list[_Run]:
    if not roots:
        return []
    traces = {root.trace_id for root in roots}
    since = min(root.start for root in roots) - MARGIN
    until = max(root.last_activity for root in roots) + MARGIN
    return [
        child
        for run_type in CHILD_TYPES
        for page in _runs(connection, project_id, since, until, is_root=False, run_type=run_type)
        for child in page
        if child.trace_id in traces
    ]


def _children_by_trace(connection: Connection, project_id: str, roots: Sequence[_Run]) -> list[_Run]:
    children: list[_Run] = []
    for root in roots:
        since, until = root.start - MARGIN, root.last_activity + MARGIN
        for page in _runs(connection, project_id, since, until, is_root=False, trace_id=root.trace_id):
            children += [child for child in page if child.run_type in CHILD_TYPES]
    return children


def _runs(
    connection: Connection, project_id: str, since: datetime, until: datetime, **filters: Any
) -> Iterator[list[_Run]]:
    return _query(connection, project_id, since, until, _Run.read, selects=list(SELECTS), **filters)


def _query(
    connection: Connection,
    project_id: str,
    since: datetime,
    until: datetime,
    read: Callable[[JsonObject], T],
    **arguments: Any,
) -> Iterator[list[T]]:
    request = partial(
        connection.api.runs.with_raw_response.query,
        project_ids=[project_id],
        min_start_time=as_utc(since),
        max_start_time=as_utc(until),
        page_size=PAGE_SIZE,
        **arguments,
    )
    return cursor_pages(connection, "read runs", request, read)
