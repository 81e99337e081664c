"""Telling data from totals, notes, repeated headers and rows of the wrong width."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from recon_pipeline.core.errors import ReconError
from recon_pipeline.formats.tables import numbers, times
from recon_pipeline.formats.tables.cells import Grid, OddRow, Row, fold

_SUM = (
    r"(?:(?:grand |sub[- ]?|sous-)?totals?|sum|(?:gesamt|zwischen|end)?summe|(?:ins)?gesamt"
    r"|(?:gesamt)?ergebnis|total g[ée]n[ée]ral|totale|totaal|suma|somme|summa|razem"
    r"|итого|合计|总计|合計|합계)"
)
_TOTAL = re.compile(rf"\W*{_SUM}\W*(?:\(.*\)\W*)?", re.IGNORECASE)
_TOTAL_OF = re.compile(rf"\W*{_SUM}(?:[\s:].*)?|.*\s{_SUM}\W*", re.IGNORECASE)
_NOTE = re.compile(
    r"(?:report )?(?:generated|exported|printed|created|erstellt|exportiert)(?:[\s:.]|$)"
    r"|confidential\b|copyright |end of |(?:page|seite) \d|(?:source|notes?|count|rows|records|quelle|stand):"
    r"|\(?\d+ (?:rows?|records?|zeilen)\b|# |©|```|\*+ ",
    re.IGNORECASE,
)
_RULE = re.compile(r"[-=_:+ ]{3,}")


@dataclass(frozen=True)
class _Layout:
    header: Row
    key: list[int]
    time: int | None
    widths: set[int]

    def is_ragged(self, row: Row) -> bool:
        return len(row) not in self.widths or any(row[len(self.header) :])

    def keys(self, row: Row) -> list[str]:
        return [_cell(row, position) for position in self.key]

    def is_filled(self, row: Row) -> bool:
        return all(self.keys(row)) and (self.time is None or bool(_cell(row, self.time)))

    def is_dated(self, row: Row) -> bool:
        return self.time is not None and bool(times.readings(_cell(row, self.time)))


def _cell(row: Row, position: int) -> str:
    return row[position] if position < len(row) else ""


def find_odd_rows(grid: Grid, key: list[int], time: int | None) -> Iterator[OddRow]:
    """`key` and `time` are the positions of the columns that make a row a record."""
    layout = _Layout(grid.header, key, time, _widths(grid))
    names = {name.casefold() for name in grid.header if name}
    footer = _footer_start(grid, layout)
    first_key, width = key[0], len(grid.header)
    for index, (line, row) in enumerate(zip(grid.lines, grid.rows, strict=True)):
        cell = _cell(row, first_key)
        is_name = cell.casefold() in names
        is_whole = len(row) == width in layout.widths and (all(row) or layout.is_filled(row))
        if is_whole and index < footer - 1 and not is_name and not _may_be_caption(cell):
            continue
        if is_name and _repeats_header(line, row, grid.header):
            yield OddRow(line, row, "ignored", "a repeated header")
        elif index >= footer or _is_note(row, layout):
            yield OddRow(line, row, "ignored", "a note or footer")
        elif _is_total(row, layout) or (index == footer - 1 and _is_closing_total(grid.rows, index, layout)):
            yield OddRow(line, row, "ignored", "a total")
        elif index == 0 and _names_units(row, layout):
            yield OddRow(line, row, "ignored", "a row of units")
        elif layout.is_ragged(row):
            yield OddRow(line, row, "rejected", f"the header has {width} cells and the row has {len(row)}")


def _may_be_caption(key: str) -> bool:
    """A quick test that spares the usual key, which ends in a digit, all the others."""
    if key[-1].isdigit() and " " not in key:
        return False
    return bool(_TOTAL_OF.fullmatch(key) or _NOTE.match(key) or _RULE.fullmatch(key))


def _widths(grid: Grid) -> set[int]:
    """A separator may end the header alone, or the rows alone. On a few rows only, it means shifted cells."""
    named = max((position for position, name in enumerate(grid.header, 1) if name), default=0)
    counts = Counter(map(len, grid.rows))
    usual = max(counts, key=counts.__getitem__, default=0)
    if named <= usual < len(grid.header):
        return {usual}
    exact = (row for row in grid.rows if len(row) == len(grid.header) and row != grid.header)
    if usual > len(grid.header) and all(any(map(_TOTAL_OF.fullmatch, row)) for row in exact):
        return {usual}
    return {len(grid.header), named}


def _repeats_header(line: int, row: Row, header: Row) -> bool:
    cells, names = ([fold(cell) for cell in cells if cell] for cells in (row, header))
    if cells == names:
        return True
    if len(set(cells) & set(names)) > max(1, len(names) / 2):
        raise ReconError(f"line {line}: a second header with other columns; put each table in its own file")
    return False


def _footer_start(grid: Grid, layout: _Layout) -> int:
    """The position from which the last rows are all lone lines of prose."""
    start = end = len(grid.rows)
    while start and len(grid.header) > 1 and _stands_alone(grid.rows[start - 1], layout):
        start -= 1
    for index in range(start, end):
        follows_gap = index > 0 and grid.lines[index] > grid.lines[index - 1] + 1
        # A short line might be a key whose row was cut off, unless a blank line sets it apart.
        if len(grid.rows[index][0].split()) >= (2 if follows_gap else 5):
            return index
    return end


def _stands_alone(row: Row, layout: _Layout) -> bool:
    return (sum(map(bool, row)) == 1 and not layout.is_dated(row)) or _is_note(row, layout)


def _is_note(row: Row, layout: _Layout) -> bool:
    filled = [cell for cell in row if cell]
    if all(map(_RULE.fullmatch, filled)):
        return True
    is_sparse = len(filled) == 1 or layout.is_ragged(row) or (len(filled) == 2 and filled[0].endswith(":"))
    return is_sparse and bool(_NOTE.match(filled[0]))


def _is_total(row: Row, layout: _Layout) -> bool:
    keys = layout.keys(row)
    if not all(keys):
        says_so = any(map(_TOTAL_OF.fullmatch, row))
    elif layout.time is None:
        says_so = all(map(_TOTAL.fullmatch, keys))  # without a date to miss, `Total Energies` is a key
    else:
        says_so = any(map(_TOTAL_OF.fullmatch, keys)) or any(map(_TOTAL.fullmatch, row))
    return says_so and not layout.is_dated(row)


def _is_closing_total(rows: list[Row], index: int, layout: _Layout) -> bool:
    """Whether the last row has a count in place of its key, or neither key nor caption but a sum."""
    row = rows[index]
    if layout.is_dated(row):
        return False
    if any(keys := layout.keys(row)):
        return bool(_TOTAL.fullmatch(row[0])) and str(index) in keys
    return any(_is_sum(cell, [_cell(above, at) for above in rows[:index]]) for at, cell in enumerate(row) if cell)


def _is_sum(total: str, cells: list[str]) -> bool:
    for point, amount in numbers.readings(total).items():
        terms = [found[point] for found in map(numbers.readings, cells) if found.get(point)]
        if len(terms) > 1 and numbers.exact_sum(terms) == amount:
            return True
    return False


def _names_units(row: Row, layout: _Layout) -> bool:
    if any(layout.keys(row)) or any(map(str.isdigit, "".join(row))):
        return False
    return layout.time is not None or all(cell[0] in "([" for cell in row if cell)
