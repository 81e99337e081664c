"""JSON and JSON Lines."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import Json
from recon_pipeline.formats.tables.cells import Grid, OddRow, Row, Unreadable, fold
from recon_pipeline.formats.tables.delimited import physical_lines
from recon_pipeline.formats.tables.headers import HEADER_WITHIN
from recon_pipeline.formats.tables.json_pages import are_pages, rows_of_pages
from recon_pipeline.formats.tables.json_text import NotJson, as_cell, load, load_all
from recon_pipeline.formats.tables.limits import check_cells, check_row

_CODE_FENCE = re.compile(r"^```\w*(?=\s)|```\s*$")
_SEVERAL_LINES = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\S")
_SCALAR = re.compile(r'"([^"]*)"|(-?\d+)')


def read_json(text: str, columns: Sequence[str] | None, *, by_line: bool) -> Grid:
    """`by_line` is what the file's suffix promises. Either kind of content is read under either suffix."""
    if text.startswith("```"):
        text = _CODE_FENCE.sub("", text)
    if _SEVERAL_LINES.match(text):
        return _rows_or_pages(_lines(text), columns)
    try:
        documents = load_all(text)
    except Unreadable as fault:
        if by_line and not text.lstrip().startswith("["):
            return _rows_or_pages(_lines(text), columns)
        raise ReconError(f"{f'line {fault.line}' if isinstance(fault, NotJson) else 'the file'} {fault}") from None
    if len(documents) > 1:
        return _rows_or_pages(enumerate(documents, 1), columns)
    if isinstance(documents[0], list):
        return _rows_or_pages(enumerate(documents[0], 1), columns)
    if not isinstance(documents[0], dict):
        raise ReconError("the file is not a list of objects, one for each row")
    return _pages(documents, columns, by_line=by_line)


def _rows_or_pages(numbered: Iterator[tuple[int, Json]], columns: Sequence[str] | None) -> Grid:
    top = list(islice(numbered, HEADER_WITHIN))
    if are_pages([found for _, found in top], columns or ()):
        return _pages([found for _, found in chain(top, numbered)], columns, by_line=False)
    return _grid(chain(top, numbered), columns)


def _pages(pages: list[Json], columns: Sequence[str] | None, *, by_line: bool) -> Grid:
    rows, gap = rows_of_pages(pages, columns or (), by_line=by_line)
    return replace(_grid(enumerate(rows, 1), columns), gap=gap)


def _lines(text: str) -> Iterator[tuple[int, Json]]:
    for line, content in enumerate(physical_lines(text), 1):
        content = content.strip().lstrip("\ufeff").removesuffix(",")
        if content.startswith(("//", "#")):
            yield line, OddRow(line, (), "ignored", "a comment")
        elif content:
            try:
                yield line, load(content)
            except Unreadable as fault:
                scraps = tuple(string or number for string, number in _SCALAR.findall(content))
                yield line, OddRow(line, (), "rejected", f"the line {fault}", scraps)


class _Header:
    """The names met so far. Objects may spell a name in different cases, and still share its column."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._position: dict[tuple[str, int], int] = {}
        self._layouts: dict[tuple[str, ...], list[int]] = {}

    def place(self, names: tuple[str, ...]) -> list[int]:
        if names not in self._layouts:
            self._layouts[names] = list(self._positions(names))
        return self._layouts[names]

    def _positions(self, names: tuple[str, ...]) -> Iterator[int]:
        seen: Counter[str] = Counter()
        for name in map(as_cell, names):
            seen[folded := fold(name)] += 1
            if (column := (folded, seen[folded])) not in self._position:
                self._position[column] = len(self.names)
                self.names.append(name)
            yield self._position[column]


def _grid(objects: Iterable[tuple[int, Json]], columns: Sequence[str] | None) -> Grid:
    header = _Header()
    lines, odd_rows = [], []
    rows: list[Row] = []
    for line, found in objects:
        cells = _cells(line, found)
        if isinstance(cells, OddRow):
            odd_rows.append(cells)
        elif any(cells):
            positions = header.place(tuple(found))
            check_cells(len(rows) + 1, len(header.names))
            row = [""] * len(header.names)
            for position, cell in zip(positions, cells, strict=True):
                row[position] = cell
            lines.append(line)
            rows.append(tuple(row))
        elif found:
            odd_rows.append(OddRow(line, (), "rejected", "every field of the row is empty"))
    if odd_rows and not rows:
        raise ReconError(f"line {odd_rows[0].line}: {odd_rows[0].reason}, and no other row can be read")
    rows = [row + ("",) * (len(header.names) - len(row)) for row in rows]
    return Grid(tuple(header.names if rows else columns or ()), lines, rows, odd_rows)


def _cells(line: int, found: Json) -> Row | OddRow:
    if isinstance(found, OddRow):
        return replace(found, line=line)
    if not isinstance(found, dict):
        return OddRow(line, (), "rejected", "the row is not a JSON object")
    try:
        cells = tuple(map(as_cell, found.values()))
    except Unreadable as fault:
        raise ReconError(f"line {line}: the row {fault}") from None
    check_row(line, sum(map(len, cells)))
    return cells
