"""Telling data from totals, headings, notes, repeated headers and rows of the wrong width."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.keys import is_blank_key
from recon_pipeline.formats.tables import numbers
from recon_pipeline.formats.tables.cells import Grid, OddRow, Row, fold
from recon_pipeline.formats.tables.headers import positions
from recon_pipeline.formats.tables.layout import TOTAL, TOTAL_OF, Layout, cell_at
from recon_pipeline.formats.tables.lone_cells import LoneCells

_NOTE = re.compile(
    r"(?:report )?(?:generated|exported|printed|created|erstellt|exportiert)(?:[\s:.]|$)"
    r"|confidential\b|copyright |end of |(?:page|seite) \d|(?:source|notes?|count|rows|records|quelle|stand):"
    r"|\(?\d+ (?:rows?|records?|zeilen)\b|# |©|```|\*+ (?![\d *]+$)",
    re.IGNORECASE,
)
_RULE = re.compile(r"[-=_:+ ]{3,}")
# SAP marks the level of a total with stars. Four and a number are a masked card.
_STARRED = re.compile(r"\*+|\*{1,3} .*")


def find_odd_rows(
    grid: Grid, columns: Sequence[str], key: Sequence[str], time: str | None, dates: str | None
) -> Iterator[OddRow]:
    """Of the `columns` that are read, `key` (else the first) and `time` make a row a record."""
    key_at = [positions(column, grid.header)[0] for column in key] or [0]
    read = {at for column in columns or grid.header for at in positions(column, grid.header)}
    layout = Layout(grid.header, key_at, positions(time, grid.header)[0] if time else None, read, dates, _widths(grid))
    names = {name.casefold() for name in grid.header if name}
    lone_cells = LoneCells(grid, layout)
    footer = lone_cells.footer_start(lambda row: _is_note(row, layout))
    first_key, width = key_at[0], len(grid.header)
    for index, (line, row) in enumerate(zip(grid.lines, grid.rows, strict=True)):
        cell = cell_at(row, first_key)
        is_name = cell.casefold() in names
        is_whole = len(row) == width in layout.widths and (all(row) or _has_key_and_more(row, layout))
        if is_whole and index < footer - 1 and not is_name and not _may_be_caption(cell) and row[0][:1] != "*":
            continue
        if is_name and _repeats_header(line, row, grid.header):
            yield OddRow(line, row, "ignored", "a repeated header")
        elif index >= footer or _is_note(row, layout):
            yield OddRow(line, row, "ignored", "a note or footer")
        elif (
            _is_total(row, layout)
            or _is_starred_total(grid.rows, index, layout, least=2 if layout.time is None else 1)
            or (index == footer - 1 and _is_closing_total(grid.rows, index, layout))
        ):
            yield OddRow(line, row, "ignored", "a total")
        elif _is_starred_total(grid.rows, index, layout, least=1):
            yield OddRow(line, row, "rejected", "it has a star and repeats the row above, so it may be a total or not")
        elif index == 0 and _names_units(row, layout):
            yield OddRow(line, row, "ignored", "a row of units")
        elif lone_cells.is_heading(index):
            yield OddRow(line, row, "ignored", "the heading of a group")
        elif layout.is_ragged(row):
            yield OddRow(line, row, "rejected", f"the header has {width} cells and the row has {len(row)}")


def _has_key_and_more(row: Row, layout: Layout) -> bool:
    has_more = row.count("") < len(row) - 1 if layout.time is None else bool(row[layout.time])
    return has_more and all(row[at] for at in layout.key)


def _may_be_caption(key: str) -> bool:
    """A quick test that spares the usual key, which ends in a digit, all the others."""
    if key[-1].isdigit() and " " not in key:
        return False
    return bool(TOTAL_OF.fullmatch(key) or _NOTE.match(key) or _RULE.fullmatch(key) or is_blank_key([key]))


def _widths(grid: Grid) -> set[int]:
    """A separator may end the header alone, or the rows alone. On a few rows only, it means shifted cells."""
    named = max((position for position, name in enumerate(grid.header, 1) if name), default=0)
    counts = Counter(map(len, grid.rows))
    usual = max(counts, key=counts.__getitem__, default=0)
    if named <= usual < len(grid.header):
        return {usual}
    exact = (row for row in grid.rows if len(row) == len(grid.header) and row != grid.header)
    if usual > len(grid.header) and all(any(map(TOTAL_OF.fullmatch, row)) for row in exact):
        return {usual}
    return {len(grid.header), named}


def _repeats_header(line: int, row: Row, header: Row) -> bool:
    cells, names = ([fold(cell) for cell in cells if cell] for cells in (row, header))
    if cells == names:
        return True
    if len(set(cells) & set(names)) > max(1, len(names) / 2):
        raise ReconError(f"line {line}: a second header with other columns; put each table in its own file")
    return False


def _is_note(row: Row, layout: Layout) -> bool:
    filled = [cell for cell in row if cell]
    if all(map(_RULE.fullmatch, filled)):
        return True
    is_sparse = len(filled) == 1 or layout.is_ragged(row) or (len(filled) == 2 and filled[0].endswith(":"))
    return is_sparse and bool(_NOTE.match(filled[0]))


def _is_total(row: Row, layout: Layout) -> bool:
    keys = layout.keys(row)
    if not all(keys):
        says_so = any(map(TOTAL_OF.fullmatch, row))
    elif layout.time is None:
        says_so = all(map(TOTAL.fullmatch, keys))  # without a date to miss, `Total Energies` is a key
    else:
        says_so = any(map(TOTAL_OF.fullmatch, keys)) or any(map(TOTAL.fullmatch, row))
    return says_so and not layout.is_dated(row)


def _is_starred_total(rows: list[Row], index: int, layout: Layout, least: int) -> bool:
    """`least` is how many rows above must add up to it, where it has their key."""
    row = rows[index]
    caption = next(filter(None, row))
    if not _STARRED.fullmatch(caption) or layout.is_dated(row):
        return False
    if not all(keys := layout.keys(row)) or TOTAL_OF.fullmatch(caption):
        return True
    # Beside a key, a star may as well flag a record. Then only the arithmetic tells.
    keys = [key.lstrip("* ") for key in keys]
    start = index
    while start and layout.keys(rows[start - 1]) == keys:
        start -= 1
    if start == index:
        return caption in layout.keys(row) and layout.time is not None
    amounts = (at for at, cell in enumerate(row) if cell and at in layout.read and at not in layout.key)
    return any(_is_sum(row[at], [cell_at(above, at) for above in rows[start:index]], least) for at in amounts)


def _is_closing_total(rows: list[Row], index: int, layout: Layout) -> bool:
    """Whether the last row has a count in place of its key, or neither key nor caption but a sum."""
    row = rows[index]
    if layout.is_dated(row):
        return False
    if any(keys := layout.keys(row)):
        return bool(TOTAL.fullmatch(row[0])) and str(index) in keys
    return any(_is_sum(cell, [cell_at(above, at) for above in rows[:index]]) for at, cell in enumerate(row) if cell)


def _is_sum(total: str, cells: list[str], least: int = 2) -> bool:
    for point, amount in numbers.readings(total).items():
        terms = [found[point] for found in map(numbers.readings, cells) if found.get(point)]
        if len(terms) >= least and numbers.exact_sum(terms) == amount:
            return True
    return False


def _names_units(row: Row, layout: Layout) -> bool:
    if any(layout.keys(row)) or any(map(str.isdigit, "".join(row))):
        return False
    return layout.time is not None or all(cell[0] in "([" for cell in row if cell)
