"""Telling the quotes around a cell from quotes that are part of its text, as in `5" pipe`."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Literal

from recon_pipeline.formats.tables.cells import Row, sheet_row
from recon_pipeline.formats.tables.headers import HEADER_WITHIN, find_header

# Programs that separate by these often quote nothing.
_OFTEN_UNQUOTED = "\t|"
_QUOTED = re.compile(r'\s*"((?:[^"]|"")*)"\s*')
_DIGITS = re.compile(r"\d+")


class Quotes:
    """Judges by the lines of a file as they split when quotes mean nothing. Lines are given by position."""

    def __init__(self, physical: list[str], separator: str, columns: Sequence[str] | None) -> None:
        self._physical, self._separator, self._columns = physical, separator, columns

    def split(self, at: int) -> Row:
        cells = self._physical[at].split(self._separator)
        return sheet_row([found[1].replace('""', '"') if (found := _QUOTED.fullmatch(c)) else c for c in cells])

    @cached_property
    def _header(self) -> Row:
        top = list(islice(filter(any, map(self.split, range(len(self._physical)))), HEADER_WITHIN))
        return top[find_header(top, self._columns)] if top else ()

    def _is_row(self, at: int) -> bool:
        width, cells = len(self._header), self._physical[at].count(self._separator) + 1
        if width < 2 or abs(cells - width) > 1:
            return False
        # A separator may end the header alone, or the rows alone.
        return cells == width or not (self.split(at) if cells > width else self._header)[-1]

    def is_text(self, at: int) -> bool:
        """Whether a line that breaks the rules of quoting is a row in which quotes mean nothing."""
        line = self._physical[at]
        if self._separator not in _OFTEN_UNQUOTED:
            return False
        if not any(cell.count('"') % 2 for cell in line.split(self._separator)):
            return True
        # Else it may as well be a quoted cell in a file that was cut short.
        below = (below for below in range(at + 1, len(self._physical)) if self._physical[below].strip())
        return line.endswith("\n") and self._is_row(at) and self._is_row(next(below, at))

    def across(self, start: int, end: int) -> Literal["cell", "rows", "unclear"]:
        """What a pair of quotes holds that opens on one line and closes on a later one, before `end`."""
        if self._separator != "\t" and not (self._is_row(start) and self._is_row(end - 1)):
            return "cell"
        lines = [at for at in range(start, end) if self._physical[at].strip()]
        # Indented text has separators too, but nothing between them.
        rows = [row for row in map(self.split, filter(self._is_row, lines)) if sum(map(bool, row)) > 1]
        cells = [cell.strip() for at in lines for cell in self._physical[at].split(self._separator)]
        text = " ".join(cell for cell in cells if cell != '""')
        # A program that doubles quotes knows how to quote.
        if len(rows) < 2 or '""' in text:
            return "cell"
        alike = sum(map(_are_alike, rows[0], rows[-1]))
        if self._separator in _OFTEN_UNQUOTED:
            return "rows" if alike and len(rows) == len(lines) else "unclear"
        # Prose is full of commas, so it takes more to doubt the quotes.
        is_table = len(rows) == len(lines) > 2 or any(map(_are_codes_of_a_kind, rows[0], rows[-1]))
        needed = 1 if is_table or self._separator != "," else 2
        return "unclear" if alike >= needed and len(self._header) > 2 and text.count('"') == 2 else "cell"


def _are_codes_of_a_kind(one: str, other: str) -> bool:
    """As `T-1` and `T-30` are."""
    return one != other and not one.isdecimal() and _DIGITS.sub("0", one) == _DIGITS.sub("0", other)


def _are_alike(one: str, other: str) -> bool:
    """As two ids, amounts or dates are."""
    return bool(_DIGITS.search(one) and _DIGITS.search(other)) and len(one.split()) == len(other.split())
