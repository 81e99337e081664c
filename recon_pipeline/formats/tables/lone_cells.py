"""Rows with one filled cell: headings of groups and lines of a footer, unless they may be damaged records."""

import re
from collections.abc import Callable
from functools import cached_property

from recon_pipeline.formats.tables.cells import Grid, Row, fold
from recon_pipeline.formats.tables.layout import TOTAL_OF, Layout

_DIGITS = re.compile(r"\d+")
_LETTER = re.compile(r"[^\W\d_]")


class LoneCells:
    def __init__(self, grid: Grid, layout: Layout) -> None:
        self._grid, self._layout = grid, layout

    def _lone(self, row: Row) -> tuple[int, str] | None:
        filled = [(at, cell) for at, cell in enumerate(row) if cell]
        return filled[0] if len(filled) == 1 < len(self._grid.header) and not self._layout.is_dated(row) else None

    @cached_property
    def _keys(self) -> set[str]:
        records = (row for row in self._grid.rows if self._layout.is_filled(row) and not self._lone(row))
        keys = {key for row in records for key in self._layout.keys(row)}
        return {key for key in keys if not TOTAL_OF.fullmatch(key)} - set(self._grid.header)

    @cached_property
    def _key_shapes(self) -> set[str]:
        return {_DIGITS.sub("0", key) for key in self._keys}

    @cached_property
    def _prefixes(self) -> set[str]:
        return {shape.partition("0")[0] for shape in self._key_shapes}

    @cached_property
    def _keys_have_digits(self) -> bool:
        return all("0" in shape for shape in self._key_shapes)

    @cached_property
    def _keys_are_one_word(self) -> bool:
        return not any(" " in shape for shape in self._key_shapes)

    def _is_unlike_keys(self, text: str) -> bool:
        """Nor like the start of one, as in a file that was cut short."""
        if not self._keys or not _LETTER.search(text):
            return False
        if " " in text and self._keys_are_one_word:
            return True
        is_word = not _DIGITS.search(text) and self._keys_have_digits
        return is_word and not any(prefix.startswith(text) for prefix in self._prefixes)

    @cached_property
    def _totalled(self) -> set[str]:
        """The ends and starts of captions such as `Total for Acme` and `Acme total`."""
        captions = (cell for row in self._grid.rows if not all(row) for cell in row if TOTAL_OF.fullmatch(cell))
        words = [fold(caption).split() for caption in captions]
        return {" ".join(part) for caption in words for part in (caption[1:], caption[2:], caption[:-1])}

    @cached_property
    def _headings(self) -> int:
        """How many lone cells a report has that starts with one, as a grouped report does."""
        rows = self._grid.rows
        return sum(map(bool, map(self._lone, rows))) if self._lone(rows[0]) else 0

    def is_heading(self, index: int) -> bool:
        rows, layout = self._grid.rows, self._layout
        if not (lone := self._lone(rows[index])):
            return False
        at, text = lone
        # Groups nest, but only so deep.
        below = next((row for row in rows[index + 1 : index + 20] if not self._lone(row)), None)
        if below is None or not (layout.is_filled(below) or any(map(TOTAL_OF.fullmatch, below))):
            return False
        if at not in layout.read:
            # A short row may have been cut off before its key.
            return not layout.is_ragged(rows[index]) or bool(self._headings) or fold(text) in self._totalled
        if fold(text) in self._totalled and _DIGITS.sub("0", text) not in self._key_shapes:
            return True
        if not self._headings or not _LETTER.search(text):
            return False
        if at not in layout.key:
            return at == 0
        is_no_key = len(layout.key) > 1 or self._is_unlike_keys(text)
        return is_no_key and (self._headings > 1 or " " in text or layout.is_ragged(rows[index]))

    def footer_start(self, is_note: Callable[[Row], bool]) -> int:
        """The position from which the last rows are all lone lines of prose."""
        rows, lines = self._grid.rows, self._grid.lines
        start = end = len(rows)
        while start and len(self._grid.header) > 1 and self._may_be_footer(rows[start - 1], is_note):
            start -= 1
        for index in range(start, end):
            follows_gap = index > 0 and lines[index] > lines[index - 1] + 1
            # A short line might be a key whose row was cut off, unless a blank line sets it apart.
            if len(rows[index][0].split()) >= (2 if follows_gap else 5):
                return index
            precedes_note = any(map(is_note, rows[index + 1 : index + 5]))
            if self._is_footer_word(rows[index], follows_gap=follows_gap, precedes_note=precedes_note):
                return index
        return end

    def _may_be_footer(self, row: Row, is_note: Callable[[Row], bool]) -> bool:
        if not (lone := self._lone(row)):
            return is_note(row)
        shape = _DIGITS.sub("0", lone[1])
        return not (lone[0] in self._layout.key and "0" in shape and shape in self._key_shapes)

    def _is_footer_word(self, row: Row, *, follows_gap: bool, precedes_note: bool) -> bool:
        if not (lone := self._lone(row)) or not _LETTER.search(lone[1]):
            return False
        at, text = lone
        is_short = self._layout.is_ragged(row)
        if at not in self._layout.key:
            return (at == 0 or at not in self._layout.read) and (follows_gap or precedes_note)
        if self._is_unlike_keys(text):
            return follows_gap or precedes_note or is_short
        return is_short and precedes_note and (follows_gap or not self._keys) and not _DIGITS.search(text)
