"""Traces to try things on, without the ledger."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import chain
from pathlib import Path

from recon_pipeline.core.records import JsonObject, Span, canonical, furthest
from recon_pipeline.core.times import utc_now
from recon_pipeline.formats.traces.exports import Export
from recon_pipeline.formats.traces.spans import pulled_spans
from recon_pipeline.formats.traces.trace import Trace
from recon_pipeline.formats.traces.tracers.runs import root_span
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.runs import fetch_window, find_project

MAX_FROM_FILES = 20_000
MAX_FROM_LANGSMITH = 1_000


@dataclass
class Sample:
    spans: dict[str, list[JsonObject]] = field(default_factory=lambda: defaultdict(list))
    """By trace id."""
    trace_ids: dict[str, str] = field(default_factory=dict)
    """By the id of the root run."""
    is_partial: bool = False
    _above: dict[str, str] = field(default_factory=dict)
    """For each child, the id under which it is kept."""
    _without_root: set[str] = field(default_factory=set)
    """Other tracers' traces that are runs."""
    _as_read: list[Span] = field(default_factory=list)

    def add(self, spans: Iterable[Span], most_runs: int) -> Span | None:
        """Gives the first span for which there was no room."""
        for span in spans:
            is_traced_run = span.tracer and span.run_type != "other"
            run_id = span.trace_id if is_traced_run else span.run_id
            if (is_traced_run or (span.is_root and span.started_at)) and run_id not in self.trace_ids:
                if len(self.trace_ids) >= most_runs:
                    self.is_partial = True
                    return span
                self.trace_ids[run_id] = span.trace_id
                self._without_root.update([run_id] if is_traced_run else [])
            if not span.tracer and span.run_id != span.trace_id:
                self._above[span.run_id] = span.trace_id
            self.spans[span.trace_id].append(span.payload)
            self._as_read.append(span)
        return None

    def add_export(self, path: Path) -> str | None:
        """Says which lines were rejected, if any. Raises ReconError if all were."""
        self.add(export := Export(path), MAX_FROM_FILES)
        return export.warning

    def add_project(self, name: str, look_back: timedelta) -> None:
        self.add(_latest_spans(name, look_back), len(self.trace_ids) + MAX_FROM_LANGSMITH)

    def traces(self) -> list[Trace]:
        for stray in self.spans.keys() & self._above.keys() - self.trace_ids.keys():
            moved = self.spans.pop(stray)
            self.spans[furthest(stray, self._above)] += moved
        while self._without_root:
            trace_id = self._without_root.pop()
            # Where the sample ends, a trace may be cut in two.
            if root := root_span(trace_id, self.spans[trace_id], waits=self.is_partial):
                self.spans[trace_id].append(root.payload)
            else:
                del self.trace_ids[trace_id]
        return [Trace.assemble(map(dict, self.spans[trace_id]), run_id) for run_id, trace_id in self.trace_ids.items()]

    def spans_of(self, run_ids: Iterable[str]) -> list[Span]:
        """As they were read. `traces` must have been called."""
        wanted = {id(payload) for run_id in run_ids for payload in self.spans[self.trace_ids[run_id]]}
        return [span for span in self._as_read if id(span.payload) in wanted]

    def stored_form(self, run_id: str) -> list[str]:
        return [canonical(span).decode() for span in self.spans[self.trace_ids[run_id]]]


def stretches(path: Path) -> Iterator[Sample]:
    """An export as one sample after another."""
    spans: Iterator[Span] = iter(Export(path))
    ahead: list[Span] = []
    while True:
        sample = Sample(is_partial=bool(ahead))
        left_over = sample.add(chain(ahead, spans), MAX_FROM_FILES)
        yield sample
        if not left_over:
            return
        ahead = [left_over]


def _latest_spans(project: str, look_back: timedelta) -> Iterator[Span]:
    now = utc_now()
    with Connection.from_environment() as connection:
        for page in fetch_window(connection, find_project(connection, project).id, now - look_back, now):
            for run in page:
                with suppress(ValueError):
                    yield from pulled_spans(run)
