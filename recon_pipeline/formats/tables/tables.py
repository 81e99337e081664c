"""A file of any format as a header and rows of text."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.text import decode_text
from recon_pipeline.formats.tables.cells import Grid, OddRow, Row
from recon_pipeline.formats.tables.delimited import read_delimited
from recon_pipeline.formats.tables.headers import positions, require
from recon_pipeline.formats.tables.json_files import read_json
from recon_pipeline.formats.tables.limits import check_bytes
from recon_pipeline.formats.tables.odd_rows import find_odd_rows
from recon_pipeline.formats.tables.parquet import read_parquet
from recon_pipeline.formats.tables.workbooks import SIGNATURES, read_workbook

_JSON = (".json", ".jsonl", ".ndjson")
_ZIPPED_WORKBOOKS = (".xlsx", ".xlsm", ".ods")
SUFFIXES = (".csv", ".tsv", ".txt", ".xls", *_ZIPPED_WORKBOOKS, *_JSON, ".parquet")


@dataclass(frozen=True, slots=True)
class Table:
    header: Row
    lines: list[int]
    """The line of each of `rows`."""
    rows: list[Row]
    """The data: trimmed text, with a cell for each name in the header."""
    odd_rows: list[OddRow]
    """Totals, notes and repeated headers (`ignored`), and rows that do not fit the header (`rejected`)."""

    def column(self, name: str) -> list[str]:
        """The cells under a name, whatever its case and spacing."""
        require([name], self.header)
        first, *others = positions(name, self.header)
        for other in others:
            if any(row[first] != row[other] for row in self.rows):
                raise ReconError(f"columns {first + 1} and {other + 1} are both named `{name}`, and differ; rename one")
        return [row[first] for row in self.rows]


def read_table(
    name: str,
    data: bytes,
    columns: Sequence[str] | None,
    *,
    key: Sequence[str] = (),
    time: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read the table whose header has all of `columns`, or with None the likeliest one.

    `key` (by default the first column) and `time` help to tell a total from a row of data.
    """
    suffix = PurePath(name).suffix.lower()
    grid = _read_grid(suffix, data, columns, sheet)
    require(columns or (), grid.header)
    if suffix in (*_JSON, ".parquet"):
        return Table(grid.header, grid.lines, grid.rows, grid.odd_rows)
    key_at = [positions(column, grid.header)[0] for column in key or (columns or ())[:1]] or [0]
    odd_rows = list(find_odd_rows(grid, key_at, positions(time, grid.header)[0] if time else None))
    odd_lines, width = {row.line for row in odd_rows}, len(grid.header)
    rows = [
        row if len(row) == width else (row + ("",) * width)[:width]
        for line, row in zip(grid.lines, grid.rows, strict=True)
        if line not in odd_lines
    ]
    return Table(grid.header, [line for line in grid.lines if line not in odd_lines], rows, odd_rows)


def _read_grid(suffix: str, data: bytes, columns: Sequence[str] | None, sheet: str | None) -> Grid:
    if suffix not in SUFFIXES:
        raise ReconError(f"not a format that can be read. The formats are {', '.join(SUFFIXES)}")
    check_bytes(len(data), "the file")
    if data and suffix == ".parquet":
        return read_parquet(data)
    # Web applications often call tab-separated text `.xls`, and people rename a workbook to `.csv`.
    if data.startswith(SIGNATURES) or (data and suffix in _ZIPPED_WORKBOOKS):
        return read_workbook(data, columns, sheet)
    if not data or not (text := decode_text(data)) or text.isspace():
        nothing = "`[]`" if suffix in _JSON else "its header"
        raise ReconError(f"the file is empty, as after a failed export. One with no rows still has {nothing}")
    if suffix in _JSON:
        return read_json(text, columns, by_line=suffix != ".json")
    return read_delimited(text, columns)
