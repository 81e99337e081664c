"""A file of any format as a header and rows of text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from recon_pipeline.config.sources import Source
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.text import Decoded, decode
from recon_pipeline.formats.tables import encodings
from recon_pipeline.formats.tables.cells import Grid, OddRow, Row
from recon_pipeline.formats.tables.delimited import read_delimited
from recon_pipeline.formats.tables.headers import missing, positions, require
from recon_pipeline.formats.tables.json_files import read_json
from recon_pipeline.formats.tables.limits import check_bytes
from recon_pipeline.formats.tables.nested import with_paths
from recon_pipeline.formats.tables.odd_rows import find_odd_rows
from recon_pipeline.formats.tables.packed import unpack
from recon_pipeline.formats.tables.parquet import read_parquet
from recon_pipeline.formats.tables.workbooks import SIGNATURES, read_workbook

_JSON = (".json", ".jsonl", ".ndjson")
_ZIPPED_WORKBOOKS = (".xlsx", ".xlsm", ".ods")
SUFFIXES = (".csv", ".tsv", ".txt", ".xls", *_ZIPPED_WORKBOOKS, *_JSON, ".parquet")
_WEB_PAGE = re.compile(
    r"\s*(<(!doctype|html|head|meta|body|table|div|style|\?xml|!--)[\s>]|mime-version:)", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Table:
    header: Row
    lines: list[int]
    """The line of each of `rows`."""
    rows: list[Row]
    """The data: trimmed text, with a cell for each name in the header."""
    odd_rows: list[OddRow]
    """Totals, notes and repeated headers (`ignored`), and rows that do not fit the header (`rejected`)."""
    gap: str | None = None
    """How the file says that it holds only a part of the rows."""

    def columns(self, name: str) -> list[list[str]]:
        """The cells of each column that has this name."""
        return [[row[at] for row in self.rows] for at in positions(name, self.header)]

    def column(self, name: str) -> list[str]:
        """The cells under a name, whatever its case and spacing."""
        require([name], self.header)
        first, *others = positions(name, self.header)
        for other in others:
            if any(row[first] != row[other] for row in self.rows):
                raise ReconError(f"columns {first + 1} and {other + 1} are both named `{name}`, and differ; rename one")
        return [row[first] for row in self.rows]


def read_table(name: str, data: bytes, columns: Sequence[str] | None, source: Source | None = None) -> Table:
    """Read the table whose header has all of `columns`, or with None the likeliest one."""
    name, data = unpack(name, data)
    suffix = PurePath(name).suffix.lower()
    grid, decoded = _read_grid(suffix, data, columns, source)
    has_only_records = suffix in (*_JSON, ".parquet")
    if has_only_records:
        grid = with_paths(grid, columns or ())
    _require(columns or (), grid.header, decoded, source)
    if has_only_records:
        table = Table(grid.header, grid.lines, grid.rows, grid.odd_rows, grid.gap)
    else:
        table = _without_odd_rows(grid, columns or (), source)
    if decoded:
        encodings.check_guess(decoded, table.header, table.lines, table.rows, columns or (), source)
    return table


def _require(columns: Sequence[str], header: Row, decoded: Decoded | None, source: Source | None) -> None:
    absent = missing(columns, header)
    if absent and not absent[0].isascii() and decoded and not decoded.encoding.lower().startswith(("utf", "ascii")):
        raise ReconError(f"no column `{absent[0]}` if the file is in {decoded.encoding}. {encodings.advice(source)}")
    require(columns, header)


def _without_odd_rows(grid: Grid, columns: Sequence[str], source: Source | None) -> Table:
    key, time, dates = (source.key, source.observed_at, source.dates) if source else (columns[:1], None, None)
    odd_rows = sorted([*grid.odd_rows, *find_odd_rows(grid, columns, key, time, dates)], key=lambda row: row.line)
    odd_lines, width = {row.line for row in odd_rows}, len(grid.header)
    rows = [
        row if len(row) == width else (row + ("",) * width)[:width]
        for line, row in zip(grid.lines, grid.rows, strict=True)
        if line not in odd_lines
    ]
    return Table(grid.header, [line for line in grid.lines if line not in odd_lines], rows, odd_rows)


def _read_grid(
    suffix: str, data: bytes, columns: Sequence[str] | None, source: Source | None
) -> tuple[Grid, Decoded | None]:
    if suffix not in SUFFIXES:
        raise ReconError(f"not a format that can be read. The formats are {', '.join(SUFFIXES)}, also in .gz or .zip")
    check_bytes(len(data), "the file")
    if data and suffix == ".parquet":
        return read_parquet(data), None
    # Web applications often call tab-separated text `.xls`, and people rename a workbook to `.csv`.
    if data.startswith(SIGNATURES) or (data and suffix in _ZIPPED_WORKBOOKS):
        _refuse_web_page(data[:1000].decode("utf-8-sig", "ignore"))
        return read_workbook(data, columns, source.sheet if source else None), None
    decoded = decode(data, source.encoding if source else None)
    if not (text := decoded.text) or text.isspace():
        nothing = "`[]`" if suffix in _JSON else "its header"
        raise ReconError(f"the file is empty, as after a failed export. One with no rows still has {nothing}")
    if suffix in _JSON:
        return read_json(text, columns, by_line=suffix != ".json"), decoded
    _refuse_web_page(text)
    return read_delimited(text, columns), decoded


def _refuse_web_page(text: str) -> None:
    if _WEB_PAGE.match(text):
        raise ReconError(
            "the file is a web page (HTML or XML), whatever its name says. "
            "Open it in a spreadsheet program and save it as .xlsx, or export CSV"
        )
