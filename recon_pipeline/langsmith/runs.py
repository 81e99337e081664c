"""Projects, and their traces through the v2 query API."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from operator import itemgetter
from typing import Any, Self, TypeVar

from recon_pipeline.core.records import JsonObject
from recon_pipeline.core.times import utc_now
from recon_pipeline.formats.traces.messages import find_messages
from recon_pipeline.formats.traces.spans import needs_model_calls
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.failures import Denied, NotFound, Refused
from recon_pipeline.langsmith.paging import batches, cursor_pages
from recon_pipeline.langsmith.values import as_utc, as_uuid

T = TypeVar("T")

SELECTS = (
    *("ID", "NAME", "RUN_TYPE", "STATUS", "START_TIME", "END_TIME", "ERROR", "INPUTS", "OUTPUTS", "EXTRA"),
    *("METADATA", "TAGS", "TRACE_ID", "PROJECT_ID", "PARENT_RUN_IDS", "DOTTED_ORDER", "THREAD_ID"),
)
LINKS = ("ID", "TRACE_ID", "PARENT_RUN_IDS", "START_TIME")
CHILD_TYPES = ("RETRIEVER", "TOOL")
CHILD_FILTERS: tuple[JsonObject, ...] = (*({"run_type": run_type} for run_type in CHILD_TYPES), {"has_error": True})
"""Agents may leave the error that ended a run, or a pause, on a child of any type and not on the root."""
BASE_RETENTION = timedelta(days=14)
PAGE_SIZE = 250
ID_PAGE_SIZE = 1000
WIDEST_WINDOW = timedelta(days=400)
"""A day short of the server's limit, which leaves room for the margins."""
MARGIN = timedelta(minutes=1)
"""How far outside its root a child is looked for at once, as clocks differ. `child_starts` finds later ones."""
INGESTION_DELAY = timedelta(days=1)
"""A younger run that LangSmith does not show may be late rather than gone."""
LONG_TRACE = timedelta(minutes=10)


@dataclass(frozen=True, slots=True)
class Project:
    id: str
    name: str
    workspace_id: str
    retention: timedelta | None
    """How long a trace is kept unless it is upgraded. None if the server does not say."""


@dataclass(frozen=True, slots=True)
class _Run:
    raw: JsonObject
    trace_id: str
    start: datetime
    end: datetime | None

    @classmethod
    def read(cls, raw: JsonObject) -> Self:
        """Needs only what the query itself goes by. A run with another flaw is rejected later, and alone."""
        end = None
        with suppress(ValueError, AttributeError):
            end = as_utc(raw.get("end_time") or "")
        return cls(raw, _trace_id(raw), as_utc(raw["start_time"]), end)

    @property
    def is_evidence(self) -> bool:
        is_error = self.raw.get("error") or self.raw.get("status") == "ERROR"
        return bool(is_error or self.raw.get("run_type") in CHILD_TYPES)

    @property
    def metadata(self) -> JsonObject:
        extra = self.raw.get("extra")
        found = self.raw.get("metadata") or (isinstance(extra, dict) and extra.get("metadata"))
        return found if isinstance(found, dict) else {}

    @property
    def further_type(self) -> str | None:
        """Of a root: the type of other children, without which its framework's traces cannot be read."""
        if needs_model_calls(self.metadata):
            return "LLM"
        is_thread = self.metadata.get("ls_integration") == "langgraph" and "thread_id" in self.metadata
        return "CHAIN" if is_thread and not find_messages(self.raw.get("inputs")) else None

    def is_needed_by(self, root: "_Run") -> bool:
        is_node = self.raw.get("parent_run_ids") == [root.trace_id]
        is_further = self.raw.get("run_type") == root.further_type and (root.further_type == "LLM" or is_node)
        return self.is_evidence or is_further

    @property
    def is_brief(self) -> bool:
        return self.end is not None and self.end - self.start <= LONG_TRACE


def find_project(connection: Connection, name: str) -> Project:
    action = f"read project `{name}`"
    found = connection.call(action, lambda: connection.client.read_project(project_name=name))
    project = partial(Project, str(found.id), name, str(found.tenant_id))
    try:
        details = connection.call(action, lambda: connection.api.sessions.retrieve_v2(str(found.id)))
    except (NotFound, Denied):
        # Older servers lack the route, and a pull can do without it.
        return project(None)
    if details.trace_tier == "LONG_LIVED" and details.longlived_ttl_days:
        return project(timedelta(days=details.longlived_ttl_days))
    return project(BASE_RETENTION if details.trace_tier == "SHORT_LIVED" else None)


def fetch_window(
    connection: Connection, project_id: str, since: datetime, until: datetime
) -> Iterator[list[JsonObject]]:
    """The traces whose root started at or after `since` and before `until`, newest first.

    A page holds whole traces: retrievers, tools and children with an error, then their roots. Roots are read
    first, so a root that finishes during the pull never comes back finished with children missing.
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


def fetch_runs(connection: Connection, project_id: str, started: Mapping[str, datetime]) -> Iterator[list[JsonObject]]:
    for ids, since, until in _id_batches(started):
        for runs in _runs(connection, project_id, since, until, ids=ids):
            yield [run.raw for run in runs]


def traces_of(connection: Connection, project_id: str, run_ids: Collection[str]) -> dict[str, str]:
    """The trace of each run that is there, for runs whose start is not known."""
    until = utc_now() + MARGIN
    traces: dict[str, str] = {}
    for ids in batches(sorted(filter(as_uuid, run_ids)), PAGE_SIZE):
        for page in _runs(connection, project_id, until - WIDEST_WINDOW, until, LINKS, ids=ids):
            traces |= {run.raw["id"]: run.trace_id for run in page}
    return traces


def existing_runs(connection: Connection, project_id: str, started: Mapping[str, datetime]) -> set[str]:
    present: set[str] = set()
    for ids, since, until in _id_batches(started):
        for page in _query(connection, project_id, since, until, lambda run: run["id"], ids=ids, page_size=PAGE_SIZE):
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


def is_whole_thread(connection: Connection, project_id: str, thread_id: str, trace_ids: Collection[str]) -> bool:
    """Whether LangSmith shows these traces in the thread, and no other."""
    request = partial(connection.api.threads.with_raw_response.list_traces, thread_id, project_id=project_id)
    shown: set[str] = set()
    with suppress(NotFound, Refused):
        for page in cursor_pages(connection, "read a thread", partial(request, page_size=100), itemgetter("trace_id")):
            shown.update(page)
            if not shown.issubset(trace_ids):
                break
        return shown == set(trace_ids)
    return False


def root_starts(connection: Connection, project_id: str, since: datetime, until: datetime) -> dict[str, datetime]:
    """When each root of a window started, by id: a cheap way to find those that came in late."""
    pages = _runs(connection, project_id, since, min(until, since + WIDEST_WINDOW), LINKS, is_root=True)
    return {run.raw["id"]: run.start for page in pages for run in page}


def child_starts(connection: Connection, project_id: str, since: datetime, until: datetime) -> list[JsonObject]:
    """The wanted children that started in a window, whenever their root did."""
    return [
        {"run_id": run.raw["id"], "trace_id": run.trace_id, "started_at": run.start}
        for run in _children(connection, project_id, since, until, LINKS)
    ]


def _trace_id(raw: JsonObject) -> str:
    return str(raw.get("trace_id") or (raw.get("parent_run_ids") or [raw["id"]])[0])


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
    traces = {root.trace_id: root for root in roots}
    since = min(root.start for root in roots) - MARGIN
    until = max(max(root.start, root.end or root.start) for root in roots) + MARGIN
    children = list(_children(connection, project_id, since, until))
    for run_type in {root.further_type for root in roots} - {None}:
        pages = _runs(connection, project_id, since, until, is_root=False, run_type=run_type)
        children += [child for page in pages for child in page]
    return [child for child in children if child.trace_id in traces and child.is_needed_by(traces[child.trace_id])]


def _children_by_trace(connection: Connection, project_id: str, roots: Sequence[_Run]) -> list[_Run]:
    children: list[_Run] = []
    for root in roots:
        until = min(max(utc_now(), root.end or root.start, root.start), root.start + WIDEST_WINDOW) + MARGIN
        for page in _runs(connection, project_id, root.start - MARGIN, until, is_root=False, trace_id=root.trace_id):
            children += [child for child in page if child.is_needed_by(root)]
    return children


def _children(
    connection: Connection, project_id: str, since: datetime, until: datetime, selects: Sequence[str] = SELECTS
) -> Iterator[_Run]:
    seen: set[str] = set()
    for wanted in CHILD_FILTERS:
        for page in _runs(connection, project_id, since, until, selects, is_root=False, **wanted):
            yield from (child for child in page if child.raw["id"] not in seen)
            seen.update(child.raw["id"] for child in page)


def _runs(
    connection: Connection,
    project_id: str,
    since: datetime,
    until: datetime,
    selects: Sequence[str] = SELECTS,
    **filters: Any,
) -> Iterator[list[_Run]]:
    page_size = ID_PAGE_SIZE if selects == LINKS else PAGE_SIZE
    return _query(
        connection, project_id, since, until, _Run.read, selects=list(selects), page_size=page_size, **filters
    )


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
        **arguments,
    )
    try:
        yield from cursor_pages(connection, "read runs", request, read)
    except (NotFound, Refused) as failure:
        if failure.status not in (404, 405):
            raise
        # This raises if it is the project that is missing.
        connection.call("read runs", lambda: connection.client.read_project(project_id=project_id))
        raise connection.too_old("read runs", "0.16") from None
