"""Telling data from totals, notes, repeated headers and rows of the wrong width."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from recon_pipeline.errors import ReconError
from recon_pipeline.outcome_files import numbers, times
from recon_pipeline.outcome_files.cells import Grid, OddRow, fold

_SUM = (
    r"(?:(?:grand |sub[- ]?|sous-)?totals?|sum|(?:gesamt|zwischen|end)?summe|(?:ins)?gesamt|(?:gesamt)?ergebnis"
    r"|total g[ée]n[ée]ral|totale|totaal|suma|somme|summa|razem|итого|合计|总计|合計|합계)"
)
_TOTAL = re.compile(rf"\W*{_SUM}\W*(?:\(.*\)\W*)?", re.IGNORECASE)
_TOTAL_OF = re.compile(rf"\W*{_SUM}(?:[\s:].*)?|.*\s{_SUM}\W*", re.IGNORECASE)
_NOTE = re.compile(
    r"(?:report )?(?:generated|exported|printed|created|erstellt|exportiert|confidential|copyright|end of)(?:[\s:.]|$)"
    r"|(?:page|seite) \d|(?:source|notes?|count|rows|records|quelle|stand):|\(?\d+ (?:rows?|records?|zeilen)\b"
    r"|# |©|```|\*+ |[-=_*+]{3,}$",
    re.IGNORECASE,
)
_RULE = re.compile(r"[-=_:+ ]{3,}")


@dataclass(frozen=True)
class _Layout:
    header: list[str]
    key: list[int]
    time: int | None
    widths: set[int]

    def is_ragged(self, row: list[str]) -> bool:
        return len(row) not in self.widths or any(row[len(self.header) :])

    def keys(self, row: list[str]) -> list[str]:
        return [_cell(row, position) for position in self.key]

    def is_dated(self, row: list[str]) -> bool:
        return self.time is not None and bool(times.readings(_cell(row, self.time)))


def _cell(row: list[str], position: int) -> str:
    return row[position] if position < len(row) else ""


def find_odd_rows(grid: Grid, key: list[int], time: int | None) -> Iterator[OddRow]:
    """`key` and `time` are the positions of the columns that make a row a record."""
    layout = _Layout(grid.header, key, time, _widths(grid))
    names = {name.casefold() for name in grid.header if name}
    footer = _footer_start(grid, layout)
    first_key, width = key[0], len(grid.header)
    for index, (line, row) in enumerate(zip(grid.lines, grid.rows, strict=True)):
        if len(row) == width and all(row) and index < footer:
            cell = row[first_key]
            if not (cell.casefold() in names or _TOTAL_OF.fullmatch(cell) or cell[-1] in ":-=_"):
                continue
        if _cell(row, first_key).casefold() in names and _repeats_header(line, row, grid.header):
            yield OddRow(line, row, "ignored", "a repeated header")
        elif index >= footer or _is_note(row, layout):
            yield OddRow(line, row, "ignored", "a note or footer")
        elif _is_total(row, layout) or (index == footer - 1 and _adds_up(grid.rows, index, layout)):
            yield OddRow(line, row, "ignored", "a total")
        elif layout.is_ragged(row):
            yield OddRow(line, row, "rejected", f"the header has {width} cells and the row has {len(row)}")


def _widths(grid: Grid) -> set[int]:
    """A separator may end the header alone, or the rows alone. On a few rows only, it means shifted cells."""
    named = max((position for position, name in enumerate(grid.header, 1) if name), default=0)
    counts = Counter(map(len, grid.rows))
    usual = max(counts, key=counts.__getitem__, default=0)
    if named <= usual < len(grid.header) or (usual > len(grid.header) and len(grid.header) not in counts):
        return {usual}
    return {len(grid.header), named}


def _repeats_header(line: int, row: list[str], header: list[str]) -> bool:
    cells, names = ([fold(cell) for cell in cells if cell] for cells in (row, header))
    if cells == names:
        return True
    if len(set(cells) & set(names)) > max(1, len(names) / 2):
        raise ReconError(f"line {line}: a second header with other columns; put each table in its own file")
    return False


def _footer_start(grid: Grid, layout: _Layout) -> int:
    """The position from which the last rows are all lone lines of prose."""
    start = end = len(grid.rows)
    while start and len(grid.header) > 1 and sum(map(bool, grid.rows[start - 1])) == 1:
        start -= 1
    while start < end:
        words = max(grid.rows[start]).split()
        follows_gap = start > 0 and grid.lines[start] > grid.lines[start - 1] + 1
        # A short line might be a key whose row was cut off, unless a blank line sets it apart.
        if (
            grid.rows[start][0]
            and len(words) >= (2 if follows_gap else 5)
            and not layout.is_dated(grid.rows[start])
        ):
            break
        start += 1
    return start


def _is_note(row: list[str], layout: _Layout) -> bool:
    filled = [cell for cell in row if cell]
    if all(map(_RULE.fullmatch, filled)):
        return True
    is_sparse = len(filled) == 1 or layout.is_ragged(row) or (len(filled) == 2 and filled[0].endswith(":"))
    return is_sparse and bool(_NOTE.match(filled[0]))


def _is_total(row: list[str], layout: _Layout) -> bool:
    keys = layout.keys(row)
    if not all(keys):
        says_so = any(map(_TOTAL_OF.fullmatch, row))
    elif layout.time is None:
        says_so = all(map(_TOTAL.fullmatch, keys))  # without a date to miss, `Total Energies` is a key
    else:
        says_so = any(map(_TOTAL_OF.fullmatch, keys)) or bool(_TOTAL.fullmatch(_cell(row, layout.time)))
    return says_so and not layout.is_dated(row)


def _adds_up(rows: list[list[str]], index: int, layout: _Layout) -> bool:
    """Whether a row with neither key nor caption holds the sum of a column above it."""
    row = rows[index]
    if any(layout.keys(row)) or layout.is_dated(row):
        return False
    for position, cell in enumerate(row):
        for point, total in numbers.readings(cell).items():
            above = (
                numbers.readings(_cell(other, position)).get(point, Decimal(0)) for other in rows[:index]
            )
            if len(terms := list(filter(None, above))) > 1 and numbers.exact_sum(terms) == total:
                return True
    return False
