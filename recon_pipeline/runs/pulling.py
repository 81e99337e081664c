"""Pulling traces from LangSmith projects, oldest first, so that a pull resumes where it stopped."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

import pyarrow as pa

from recon_pipeline.config.settings import LangSmithSettings
from recon_pipeline.config.strict_yaml import to_timedelta
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import JsonObject, Problem, Report, Span
from recon_pipeline.formats.traces.spans import pulled_spans
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.failures import NotFound
from recon_pipeline.langsmith.runs import (
    BASE_RETENTION,
    Project,
    child_starts,
    fetch_runs,
    fetch_traces,
    fetch_window,
    find_project,
    root_starts,
)
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.clock import TOLERANCE
from recon_pipeline.ledger.spans import record_spans

log = logging.getLogger(__name__)

WINDOW = timedelta(hours=12)
OVERLAP = timedelta(hours=1)
"""Read again whole, for children and ends that arrive after their root."""
LATE_ROOTS = timedelta(days=3)
LATE_CHILDREN = timedelta(days=3)
"""How far past its end a backfill looks for children. The regular pull meets them as it goes on."""
UNFINISHED_FOR = timedelta(days=7)
MAX_REVISITS = 500


def pull_projects(
    ledger: Ledger, settings: LangSmithSettings, since: datetime | None = None, until: datetime | None = None
) -> Report:
    """With `since` or `until` this is a backfill, which leaves the regular pull's place as it is."""
    report = Report()
    with ledger.exclusively("pulling"):
        try:
            with Connection.from_environment() as connection:
                for name in settings.projects:
                    try:
                        pull = _Pull(ledger, connection, find_project(connection, name), report)
                    except NotFound as missing:
                        report.problems.append(Problem("recon.yaml: langsmith.projects", str(missing)))
                        continue
                    look_back = to_timedelta(settings.look_back)
                    if since or until:
                        end = min(until or ledger.clock(), ledger.clock())
                        pull.backfill(since or end - look_back, end)
                    else:
                        pull.catch_up(look_back)
        except ReconError as error:
            report.problems.append(Problem("pulling runs", str(error)))
    return report


@dataclass
class _Pull:
    ledger: Ledger
    connection: Connection
    project: Project
    report: Report

    def catch_up(self, look_back: timedelta) -> None:
        now = self.ledger.clock()
        with self.ledger.read() as reader:
            # A pull under a clock that ran ahead did not see the time that it claims.
            reached = reader.value(
                """SELECT max(until) FROM pulls JOIN batches USING (batch)
                SEMI JOIN batch_times USING (batch, recorded_at)
                WHERE project_id = $id AND NOT backfill AND recorded_at <= $limit""",
                id=self.project.id,
                limit=now + TOLERANCE,
            )
        if reached:
            self._warn_of_expiry(reached, now)
        start = reached - OVERLAP if reached else now - look_back
        for since, until in _windows(start, now):
            new_runs = self._pull_window(since, until, now)
            # Of empty windows only the first and the last are noted, and not even that soon after the last pull.
            if new_runs or (since == start and not reached) or (until == now and until - start > 1.5 * OVERLAP):
                self._note_pulled(since, until, backfill=False)
        if reached:
            self._revisit(max(now - LATE_ROOTS, now - look_back), reached - OVERLAP)

    def backfill(self, start: datetime, end: datetime) -> None:
        if start >= end:
            raise ReconError("`since` must be before `until`, and in the past")
        with self.ledger.read() as reader:
            done = reader.column(
                """SELECT (since, until) FROM pulls JOIN batch_times USING (batch)
                WHERE project_id = $id AND backfill AND recorded_at > $now - INTERVAL 24 HOUR""",
                id=self.project.id,
                now=reader.now,
            )
        for since, until in _windows(start, end):
            if (since, until) not in done:
                self._pull_window(since, until, end)
                if until == end:
                    self._pull_late_children(end, min(end + LATE_CHILDREN, self.ledger.clock()))
                self._note_pulled(since, until, backfill=True)

    def _warn_of_expiry(self, reached: datetime, now: datetime) -> None:
        if reached < (kept_from := now - (self.project.retention or BASE_RETENTION)):
            gap = f"{reached:%Y-%m-%d %H:%M} to {kept_from:%Y-%m-%d %H:%M} UTC"
            cause = f"traces from {gap} may have expired before they were pulled"
            self.report.warnings.append(Problem(f"LangSmith project {self.project.name}", cause))

    def _pull_window(self, since: datetime, until: datetime, end: datetime) -> int:
        new_runs = self._record(fetch_window(self.connection, self.project.id, since, until))
        self._pull_late_children(since, until)
        if new_runs and until < end:
            log.info(
                "%s: %s runs pulled, up to %s",
                self.project.name,
                f"{self.report.counts['runs']:,}",
                f"{until:%Y-%m-%d %H:%M}",
            )
        return new_runs

    def _pull_late_children(self, since: datetime, until: datetime) -> None:
        """Work that outlives its caller starts at any time after its root, so it is found by its own start."""
        if since >= until or not (children := child_starts(self.connection, self.project.id, since, until)):
            return
        with self.ledger.read() as reader:
            lacking = reader.pairs(
                """SELECT run_id, started_at FROM $children
                SEMI JOIN (FROM spans WHERE is_root) USING (trace_id) ANTI JOIN erasures USING (trace_id)
                ANTI JOIN (FROM spans WHERE finished) USING (run_id)""",
                children=pa.Table.from_pylist(children),
            )
        self._record(fetch_runs(self.connection, self.project.id, lacking))

    def _note_pulled(self, since: datetime, until: datetime, *, backfill: bool) -> None:
        row = {"project": self.project.name, "project_id": self.project.id, "since": since, "until": until}
        row |= {"workspace_id": self.project.workspace_id, "provider": "langsmith"}
        with self.ledger.write("pulls") as batch:
            batch.append("pulls", [row | {"backfill": backfill}])

    def _revisit(self, since: datetime, until: datetime) -> None:
        """Fetch the roots that reached LangSmith late, and those that had not finished."""
        wanted = root_starts(self.connection, self.project.id, since, until) if since < until else {}
        with self.ledger.read() as reader:
            for run_id in reader.column("SELECT run_id FROM spans WHERE is_root AND started_at >= $since", since=since):
                wanted.pop(run_id, None)
            wanted |= reader.pairs(
                f"""SELECT run_id, started_at FROM pulled_runs
                WHERE project_id = $id AND NOT finished AND started_at BETWEEN $oldest AND $until
                ORDER BY random() LIMIT {MAX_REVISITS}""",
                id=self.project.id,
                oldest=reader.now - UNFINISHED_FOR,
                until=until,
            )
        self._record(fetch_traces(self.connection, self.project.id, wanted))

    def _record(self, pages: Iterable[list[JsonObject]]) -> int:
        new_runs = sum(record_spans(self.ledger, (span for page in pages for run in page for span in self._spans(run))))
        self.report.counts["runs"] += new_runs
        return new_runs

    def _spans(self, run: JsonObject) -> list[Span]:
        try:
            return pulled_spans(run)
        except ValueError as error:
            self.report.warnings.append(Problem(f"LangSmith run {run.get('id')}", f"rejected: {error}"))
            return []


def _windows(start: datetime, end: datetime) -> Iterator[tuple[datetime, datetime]]:
    while start < end:
        yield start, min(start + WINDOW, end)
        start += WINDOW
