"""Reading each SQL source: from where, and for what time the result vouches."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo

import pyarrow as pa

from recon_pipeline.config.sources import Source
from recon_pipeline.config.sql_source import SqlSource
from recon_pipeline.config.strict_yaml import to_timedelta
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import OutcomeRow, Problem, Report, hash_bytes
from recon_pipeline.core.times import EPOCH
from recon_pipeline.formats.tables import Table
from recon_pipeline.formats.tables.results import outcomes_of_result, times_in, with_columns_of
from recon_pipeline.formats.tables.times import start_of
from recon_pipeline.ledger import Batch, Ledger, Row, sql_file
from recon_pipeline.ledger.clock import is_slow, last_time
from recon_pipeline.outcomes.reading import Reading, settings_text
from recon_pipeline.outcomes.recording import CLOCKS_DIFFER
from recon_pipeline.outcomes.sql.database import BEGINNING, Database
from recon_pipeline.outcomes.sql.deliveries import record_changes

# A row that was dated ahead when it came shows nothing, even once its time has passed.
_TIMES = """WITH dated AS (
    SELECT dated_at FROM $arrived a WHERE kind <> 'rejected' AND dated_at <= $now AND NOT EXISTS (
        FROM query_rows r
        WHERE source = $source AND r.key IS NOT DISTINCT FROM a.key::UUID AND r.dated_at = a.dated_at
            AND r.dated_at > r.first_read_at + $allowed
    )
)
SELECT min(dated_at) AS oldest, max(dated_at) AS newest, max(dated_at) FILTER (dated_at <= $settled) AS resume_at,
    (SELECT count(*) FROM $arrived WHERE kind = 'rejected') AS rejected
FROM dated"""


def ingest_queries(ledger: Ledger, root: Path, sources: Mapping[str, Source]) -> Report:
    report = Report()
    for name, source in sources.items():
        if isinstance(source, SqlSource):
            with ledger.exclusively("outcomes"):
                report += _Query(ledger, root, name, source).ingest()
    return report


def query_outcomes(source: SqlSource, root: Path) -> list[OutcomeRow]:
    """For a dry run: every row of the query, with no ledger."""
    result = Database.of(source.sql, root, source.timezone).fetch(source.sql.query)
    return outcomes_of_result(with_columns_of(source, result), source)


@dataclass
class _Query:
    ledger: Ledger
    root: Path
    name: str
    source: SqlSource

    def ingest(self) -> Report:
        with self.ledger.read() as reader:
            if is_slow(reader, last_time(reader)):
                return Report(problems=[self._problem("it waits until the clock is right")])
            resume_at = reader.value(sql_file(__package__, "resume_at"), epoch=EPOCH, **self._read)
        began = self.ledger.clock()
        try:
            database = Database.of(self.source.sql, self.root, self.source.timezone)
            # First, so that it vouches for no row that the result lacks.
            heartbeat = self._heartbeat(database)
            arrived, sure_from = self._result(database, resume_at)
        except ReconError as error:
            with self.ledger.write("sql_reads") as batch:
                batch.append("sql_reads", [self._read | {"failure": str(error)}])
            return Report(problems=[self._problem(str(error))])
        if not len(arrived):
            with self.ledger.write("sql_reads") as batch:
                batch.append("sql_reads", [self._read | {"rows": 0, "rejected": 0}])
            return Report(warnings=[self._problem("the query returned no rows, which confirms nothing")])
        with self.ledger.write("outcome_files") as batch:
            report = record_changes(batch, self.name, self.source, arrived, sure_from)
            batch.append(
                "sql_reads", [self._read | self._reach(batch, arrived, began, heartbeat, resume_at, sure_from)]
            )
        return report

    def _problem(self, cause: str) -> Problem:
        return Problem(f"source {self.name}", cause)

    @cached_property
    def _read(self) -> Row:
        return {
            "source": self.name,
            "kind": self.source.kind,
            "settings_hash": hash_bytes(settings_text(self.source).encode()),
            "silence_is_right": self.source.event == "wrong",
        }

    def _heartbeat(self, database: Database) -> datetime | None:
        if not self.source.sql.heartbeat:
            return None
        try:
            table = database.fetch(self.source.sql.heartbeat, first=1)
        except ReconError as error:
            raise ReconError(f"`heartbeat`: {error}") from None
        found = times_in(table, table.header[0], self.source) if len(table.header) == 1 else []
        if len(table.header) != 1 or table.gap or (found == [None] and table.rows[0][0]):
            raise ReconError("`heartbeat` must return one time, as `SELECT max(loaded_at) FROM ...` does")
        beat = next(iter(found), None)
        return beat if beat and beat <= self.ledger.clock() + CLOCKS_DIFFER else None

    def _result(self, database: Database, resume_at: datetime | None) -> tuple[pa.Table, datetime | None]:
        """The rows, and the time from which they are all there; None if that is from the beginning."""
        source = self.source
        names_since = database.names_since(source.sql.query)
        if names_since and not source.observed_at:
            raise ReconError("a query with `:since` needs `observed_at`, the column that it is compared with")
        # A sum needs all the rows of its key, and "still 0" needs the row again.
        if names_since and resume_at and not source.is_grouped and not source.so_far:
            zone = ZoneInfo(source.timezone)
            day = (resume_at - to_timedelta(source.sql.overlap)).astimezone(zone).date()
            # A day more, for `>` and for text in another zone.
            if (since := day - timedelta(days=1)) > BEGINNING:
                arrived = self._arrived(database.fetch(source.sql.query, since))
                # Without the row from which it goes on, nothing shows that none was lost in between.
                if any(dated and dated <= resume_at for dated in arrived["dated_at"].to_pylist()):
                    return arrived, start_of(day, zone)
        return self._arrived(database.fetch(source.sql.query)), None

    def _arrived(self, result: Table) -> pa.Table:
        table, column = with_columns_of(self.source, result), self.source.observed_at
        rows = Reading.of(self.name, outcomes_of_result(table, self.source), self.ledger.clock()).table
        dated = times_in(table, column, self.source) if column and table.rows else [None] * len(rows)
        return rows.append_column("dated_at", pa.array(dated, rows["observed_at"].type))

    def _reach(
        self,
        batch: Batch,
        arrived: pa.Table,
        began: datetime,
        heartbeat: datetime | None,
        resume_at: datetime | None,
        sure_from: datetime | None,
    ) -> Row:
        sql = self.source.sql
        settled = began - to_timedelta(sql.lag)
        [times] = batch.rows(_TIMES, arrived=arrived, source=self.name, settled=settled, allowed=CLOCKS_DIFFER)
        reach = {"rows": len(arrived), "rejected": times["rejected"], "resume_at": times["resume_at"]}
        if self.source.event and times["rejected"]:
            return reach | {"resume_at": resume_at}  # this time is still to be covered
        if not self.source.covers_time or not times["newest"]:
            return reach
        # Older rows may have been deleted, or be left out by the query.
        since = max(times["oldest"], sure_from or EPOCH) if self.source.event else EPOCH
        if sql.complete_since and not sure_from:
            since = start_of(sql.complete_since, ZoneInfo(self.source.timezone))
        until = min(settled, max(times["newest"], heartbeat or EPOCH))
        return reach | {"covers_from": since, "covers_until": until}
