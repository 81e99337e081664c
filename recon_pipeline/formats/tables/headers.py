"""Finding the header among a file's first rows, and a column in the header."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from recon_pipeline.core.errors import ReconError, suggest
from recon_pipeline.formats.tables import numbers, times
from recon_pipeline.formats.tables.cells import Row, fold

HEADER_WITHIN = 100
"""Rows, not counting blank ones."""


def missing(columns: Sequence[str], row: Iterable[str]) -> list[str]:
    names = set(map(fold, row))
    return [column for column in columns if fold(column) not in names]


def find_header(rows: list[Row], columns: Sequence[str] | None) -> int:
    """The position of the first row that names the most of `columns`, else of the one most like a header."""
    top = rows[:HEADER_WITHIN]
    absent = [len(missing(columns or (), row)) for row in top]
    # One name alone may be a word in a row of data.
    if columns and (min(absent) == 0 or len(columns) - min(absent) > 1):
        return absent.index(min(absent))
    widths = [sum(map(bool, row)) for row in top]
    wide = [position for position, width in enumerate(widths) if 2 * width > max(widths)]
    named = [position for position in wide if all(map(_is_name, top[position]))]
    return max(named or wide or [0], key=widths.__getitem__)


def _is_name(cell: str) -> bool:
    return not (cell.endswith(":") or numbers.readings(cell) or times.readings(cell))


def require(columns: Sequence[str], header: Row) -> None:
    if not (absent := missing(columns, header)):
        return
    unused = [name for name in missing(header, columns) if name]
    names_some = len(absent) < len(columns)
    is_near = get_close_matches(fold(absent[0]), map(fold, unused))
    # In a file with no header this row is data, which a message must not repeat.
    if all(map(_is_name, header)) and (names_some or is_near):
        hint = suggest(absent[0], unused) if unused else "The header has no other column."
    else:
        hint = f"None of the first {HEADER_WITHIN} rows is a header with the source's column names."
    raise ReconError(f"no column `{absent[0]}`. {hint}")


def positions(column: str, header: Row) -> list[int]:
    wanted = fold(column)
    return [position for position, name in enumerate(header) if fold(name) == wanted]
