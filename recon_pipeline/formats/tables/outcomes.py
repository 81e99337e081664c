"""What each row of a file says, under its source's settings."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime
from heapq import merge
from itertools import compress
from operator import attrgetter
from typing import Literal
from zoneinfo import ZoneInfo

from recon_pipeline.config.sources import Rule, Source
from recon_pipeline.core.keys import is_blank_key, key_text
from recon_pipeline.core.records import Json, OutcomeRow, hash_json
from recon_pipeline.formats.tables import times
from recon_pipeline.formats.tables.cells import NESTED, SHEET_ERROR, OddRow, Unreadable
from recon_pipeline.formats.tables.file_names import is_a_programs_part
from recon_pipeline.formats.tables.headers import positions
from recon_pipeline.formats.tables.nested import is_nested
from recon_pipeline.formats.tables.packed import unpack
from recon_pipeline.formats.tables.rules import meeting, read_labels
from recon_pipeline.formats.tables.tables import Table, read_table
from recon_pipeline.formats.tables.values import Values, columns_of, parse_column

Key = tuple[str, ...]
Observed = tuple[datetime | None, datetime | None]
Fate = tuple[Literal["ignored", "rejected"], str]

_ROUNDED_ID = re.compile(r"\d([.,]\d+)?[eE]\+\d\d")


def read_outcomes(name: str, data: bytes, source: Source) -> Iterator[OutcomeRow]:
    """Every row below the header, in line order. A ReconError refuses the file, and comes from this call."""
    return read_unpacked(name, *unpack(name, data), source)


def read_unpacked(name: str, inner_name: str, data: bytes, source: Source) -> Iterator[OutcomeRow]:
    # Spark writes no header into a part without rows. Parquet is never empty.
    if not data and is_a_programs_part(name) and not inner_name.lower().endswith(".parquet"):
        return iter(())
    return outcomes_in(read_table(inner_name, data, named_columns(source), source), source)


def outcomes_in(table: Table, source: Source) -> Iterator[OutcomeRow]:
    columns = named_columns(source)
    reading = _Reading(table, columns, source)
    odd_rows = [_odd_outcome(row, table, columns, source) for row in table.odd_rows]
    if table.gap and (source.event or reading.is_grouped):
        # A file with a rejected row covers no time.
        line = max([0, *table.lines[-1:], *(row.line for row in odd_rows)]) + 1
        loss = "the file covers no time" if source.event else "a key's sum or list may lack rows"
        reason = f"{table.gap}, so {loss}. Put all the pages in one file"
        odd_rows.append(OutcomeRow(line, dict.fromkeys(columns, ""), "rejected", reason))
    if not odd_rows:
        return reading.rows()
    return merge(reading.rows(), odd_rows, key=attrgetter("line"))


def _value_columns(source: Source) -> list[tuple[str, str]]:
    if isinstance(source.value, str):
        return [(source.value, "whole")]
    return list(dict.fromkeys(columns_of(source.value or {})))


def named_columns(source: Source) -> list[str]:
    values = [column for column, _ in _value_columns(source)]
    named = [*source.key, source.observed_at, *source.where, source.label and source.label.column, *values]
    return list(dict.fromkeys(column for column in named if isinstance(column, str)))


def _odd_outcome(row: OddRow, table: Table, columns: list[str], source: Source) -> OutcomeRow:
    at = {column: positions(column, table.header)[0] for column in columns}
    cells = {column: str(row.cells[at[column]]) if at[column] < len(row.cells) else "" for column in columns}
    # In a row of the wrong width, only the leading cells are sure to be under their names.
    leads = all(at[column] < len(source.key) and cells[column] for column in source.key)
    key = tuple(cells[column] for column in source.key) if leads and row.kind == "rejected" else None
    return OutcomeRow(row.line, cells, row.kind, row.reason, None if key and is_blank_key(key) else key)


def _key_part(cell: str, parts: int) -> str | Unreadable | None:
    if is_nested(cell):
        return Unreadable(NESTED)
    if "#" in cell and SHEET_ERROR.fullmatch(cell):
        return Unreadable("holds a spreadsheet error")
    if "+" in cell and _ROUNDED_ID.fullmatch(cell):
        return Unreadable("is a long number that a spreadsheet has rounded; export the column as text")
    # What is a placeholder depends on the number of parts.
    if cell and is_blank_key([cell] * parts):
        return Unreadable("holds a placeholder for no key")
    return key_text(cell)


class _Reading:
    """A table read column by column, since a column as a whole decides the format of its cells."""

    def __init__(self, table: Table, columns: list[str], source: Source) -> None:
        self.table, self.source = table, source
        self.cells = {column: self._column(column) for column in columns}
        self.unstated: dict[int, Fate] = {}
        self._apply_where()
        self.keys = self._read_keys()
        self.labels = self._read_labels()
        # These two are taken before either can reject a row, so that each has all its cells to decide by.
        time_cells = self._live(source.observed_at) if source.observed_at else None
        value_cells = {(column, kind): self._live(column) for column, kind in _value_columns(source)}
        self.observed = self._read_times(time_cells)
        self.values = self._read_values(value_cells)
        self.is_grouped = any(field.combine or field.rows for field in self.values.fields.values())

    def _column(self, column: str) -> list[str]:
        """Only `where` can read a list that is written as several columns of one name."""
        if column not in self.source.where or column in named_columns(self.source.model_copy(update={"where": {}})):
            return self.table.column(column)
        first, *others = self.table.columns(column)
        if not others:
            return first
        return [", ".join(dict.fromkeys(filter(None, row))) for row in zip(first, *others, strict=True)]

    def _live(self, column: str) -> list[str]:
        return self._without_unstated(self.cells[column])

    def _without_unstated(self, cells: list[str]) -> list[str]:
        """With the cells of rows already set aside emptied."""
        cells = list(cells)
        for row in self.unstated:
            cells[row] = ""
        return cells

    def _reject(self, column: str, parsed: list[Json], *, if_empty: bool) -> None:
        for row, cell in enumerate(parsed):
            if type(cell) is Unreadable or (if_empty and cell is None):
                self.unstated.setdefault(row, ("rejected", f"column `{column}` {cell or 'is empty'}"))

    def _apply_where(self) -> None:
        unreadable = []
        # Words first, so that a range's column is read in the format of the rows that they keep.
        for column, wanted in sorted(self.source.where.items(), key=lambda item: isinstance(item[1], Rule)):
            repeats = self.table.columns(column)
            why = "is not one of the words in `where`"
            if isinstance(wanted, Rule):
                repeats, why = list(map(self._without_unstated, repeats)), "does not meet `where`"
            for row, found in enumerate(meeting(wanted, column, self.table.lines, repeats, self.source)):
                if found is False:
                    self.unstated.setdefault(row, ("ignored", f"column `{column}` {why}"))
                elif found is not True:
                    unreadable.append((row, f"column `{column}` {found}"))
        for row, reason in unreadable:
            self.unstated.setdefault(row, ("rejected", reason))

    def _read_keys(self) -> list[Key | None]:
        count = len(self.source.key)
        parts: list[list[Json]] = [[_key_part(cell, count) for cell in self.cells[name]] for name in self.source.key]
        keys: list[Key | None] = list(zip(*parts, strict=True))
        for column, parsed in zip(self.source.key, parts, strict=True):
            self._reject(column, parsed, if_empty=True)
            for row in self.unstated:
                if not isinstance(parsed[row], str):
                    keys[row] = None
        return keys

    def _read_labels(self) -> list[Json]:
        if not (label := self.source.label):
            return []
        labels = read_labels(label, self.table.lines, self._live(label.column), self.source)
        self._reject(label.column, labels, if_empty=False)
        for row, found in enumerate(labels):
            if found is None:
                why = "is neither `right` nor `wrong`" if self.cells[label.column][row] else "is empty"
                self.unstated.setdefault(row, ("ignored", f"column `{label.column}` {why}"))
        return labels

    def _read_times(self, cells: list[str] | None) -> list[Observed]:
        if cells is None or not (column := self.source.observed_at):
            return [(None, None)] * len(self.keys)
        zone = ZoneInfo(self.source.timezone)
        parsed = [
            times.observed(moment, zone) if isinstance(moment, date) else moment
            for moment in times.parse_times(column, self.table.lines, cells, self.source)
        ]
        self._reject(column, parsed, if_empty=True)
        return [found if isinstance(found, tuple) else (None, None) for found in parsed]

    def _read_values(self, columns: dict[tuple[str, str], list[str]]) -> Values:
        parsed = {}
        for (column, kind), cells in columns.items():
            parsed[column, kind] = parse_column(column, kind, self.table.lines, cells, self.source)
            self._reject(column, parsed[column, kind], if_empty=False)
        return Values(self.source.value if isinstance(self.source.value, dict) else {}, parsed)

    def rows(self) -> Iterator[OutcomeRow]:
        grouped = self._grouped() if self.is_grouped else {}
        texts = zip(*(map(str, cells) for cells in self.cells.values()), strict=True)
        for row, (line, text) in enumerate(zip(self.table.lines, texts, strict=True)):
            cells = dict(zip(self.cells, text, strict=True))
            if row in self.unstated:
                yield OutcomeRow(line, cells, *self.unstated[row], self.keys[row], *self.observed[row])
            elif self.is_grouped:
                part, whole = grouped[row]
                yield replace(whole, line=line, cells=cells, part=part)
            else:
                yield self._stated(row, line, cells)

    def _stated(self, row: int, line: int, cells: dict[str, str]) -> OutcomeRow:
        is_right, value, complete = None, None, True
        if self.source.label:
            is_right, said = self.labels[row]
        elif self.source.event:
            is_right, said = self.source.event == "right", None
        elif isinstance(self.source.value, str):
            said = value = self.values.parsed[self.source.value, "whole"][row] or {}
            complete = bool(value)
        else:
            value, complete = self.values.of_row(row, self.values.fields)
            said = value
        key, (at, day_start) = self.keys[row], self.observed[row]
        fingerprint = hash_json((key, at, said))
        return OutcomeRow(line, cells, "stated", None, key, at, day_start, is_right, value, complete, fingerprint)

    def _grouped(self) -> dict[int, tuple[int, OutcomeRow]]:
        """For each row its place in its group, and what the group says."""
        groups: dict[Key, list[int]] = defaultdict(list)
        for row, key in enumerate(self.keys):
            if key and row not in self.unstated:
                groups[key].append(row)
        damaged = self._keys_that_lost_a_row(list(groups))
        grouped: dict[int, tuple[int, OutcomeRow]] = {}
        for key, rows in groups.items():
            whole = self._whole(key, rows, lost_a_row=key in damaged or bool(self.table.gap))
            grouped |= {row: (part, whole) for part, row in enumerate(rows)}
        return grouped

    def _whole(self, key: Key, rows: list[int], *, lost_a_row: bool) -> OutcomeRow:
        observed = [self.observed[row] for row in rows]
        at, day_start = max(observed, key=lambda found: (found[0], not found[1])) if observed[0][0] else observed[0]
        if column := self.values.differing(rows):
            each = sorted(hash_json([cells[row] for cells in self.values.parsed.values()]) for row in rows)
            reason = f"the rows of this key differ in column `{column}`"
            return OutcomeRow(0, {}, "conflict", reason, key, at, day_start, fingerprint=hash_json((key, at, each)))
        value, complete = self.values.of_group(rows, lost_a_row=lost_a_row)
        fingerprint = hash_json((key, at, self.values.in_any_order(value), complete))
        return OutcomeRow(0, {}, "stated", None, key, at, day_start, None, value, complete, fingerprint)

    def _keys_that_lost_a_row(self, keys: list[Key]) -> set[Key | None]:
        damaged: set[Key | None] = set()
        above = None
        for row, key in enumerate(self.keys):
            # Reports often print a key on the first of its lines only.
            above = key or above
            if row in self.unstated and self.unstated[row][0] == "rejected":
                damaged.add(above)
        # The key of a row of the wrong width may be in any of its cells.
        scraps = {cell for row in self.table.odd_rows if row.kind == "rejected" for cell in row.cells + row.scraps}
        return damaged | set(compress(keys, map(scraps.issuperset, keys)))
