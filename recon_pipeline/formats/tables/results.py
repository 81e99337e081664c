"""The result of a query as a table, and what its rows say."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from operator import attrgetter
from zoneinfo import ZoneInfo

from recon_pipeline.config.sql_source import SqlSource
from recon_pipeline.core.errors import ReconError, suggest
from recon_pipeline.core.records import OutcomeRow
from recon_pipeline.formats.tables import times
from recon_pipeline.formats.tables.cells import Grid, Row, Unreadable, tidy
from recon_pipeline.formats.tables.headers import missing
from recon_pipeline.formats.tables.json_text import as_cell
from recon_pipeline.formats.tables.limits import MAX_CELLS, MAX_FILE_BYTES, MAX_ROW_CHARACTERS
from recon_pipeline.formats.tables.nested import out_of_reach, with_paths
from recon_pipeline.formats.tables.outcomes import named_columns, outcomes_in
from recon_pipeline.formats.tables.tables import Table

MAX_ROWS = 2_000_000


def table_of_result(names: Sequence[str], records: Iterable[Sequence[object]], first: int | None = None) -> Table:
    """A row's line is its position in the result. With `first`, a `gap` says that there are more."""
    rows: list[Row] = []
    characters, gap, most = 0, None, min(MAX_ROWS, MAX_CELLS // max(len(names), 1))
    for line, record in enumerate(records, 1):
        if first is not None and line > first:
            gap = f"only the first {first:,} rows were read"
            break
        try:
            rows.append(tuple(map(_cell, record)))
        except Unreadable as fault:
            raise ReconError(f"row {line} {fault}") from None
        characters += (length := sum(map(len, rows[-1])))
        if length > MAX_ROW_CHARACTERS:
            raise ReconError(f"row {line} is longer than {MAX_ROW_CHARACTERS:,} characters")
        if line > most or characters > MAX_FILE_BYTES:
            limit = f"{most:,} rows" if line > most else f"{MAX_FILE_BYTES:,} characters"
            raise ReconError(f"the result has more than {limit}; leave out old rows, or columns that are not read")
    return Table(tuple(map(tidy, names)), list(range(1, len(rows) + 1)), rows, [], gap)


def _cell(value: object) -> str:
    if isinstance(value, Decimal) and not value.is_finite():
        value = float(value)
    return as_cell(bytes(value) if isinstance(value, memoryview) else value)


def with_columns_of(source: SqlSource, table: Table) -> Table:
    """With the source's dotted paths as columns. Refuses a result that lacks a column."""
    columns = named_columns(source)
    grid = with_paths(Grid(table.header, table.lines, table.rows), columns)
    if absent := (missing if table.rows else out_of_reach)(columns, grid.header):
        raise ReconError(f"the result has no column `{absent[0]}`. {suggest(absent[0], table.header)}")
    return replace(table, header=grid.header, rows=grid.rows)


def outcomes_of_result(table: Table, source: SqlSource) -> list[OutcomeRow]:
    """One for each row of a table from `with_columns_of`, in its order."""
    if not table.rows:
        return []
    rows = list(outcomes_in(table, source))
    if source.is_grouped and any(row.key is None and row.kind == "rejected" for row in rows):
        # In a report, such a row would belong to the key above it. In a result the order means nothing.
        order = sorted(range(len(rows)), key=lambda at: rows[at].key is not None)
        table = replace(table, lines=[table.lines[at] for at in order], rows=[table.rows[at] for at in order])
        rows = sorted(outcomes_in(table, source), key=attrgetter("line"))
    return rows


def times_in(table: Table, column: str, source: SqlSource) -> list[datetime | None]:
    """Each row's time in UTC, whatever else is wrong with it. A bare date gives the start of its day."""
    zone = ZoneInfo(source.timezone)
    moments = times.parse_times(column, table.lines, table.column(column), source)
    observed = (times.observed(moment, zone) if isinstance(moment, date) else None for moment in moments)
    return [found[1] or found[0] if isinstance(found, tuple) else None for found in observed]
