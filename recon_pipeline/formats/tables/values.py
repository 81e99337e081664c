"""The reference that a value source states: in one row, or in all the rows of one key."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Literal
from zoneinfo import ZoneInfo

from recon_pipeline.config.sources import Source, ValueField
from recon_pipeline.core.records import Json, JsonObject, as_reference, canonical
from recon_pipeline.formats.tables import numbers, times
from recon_pipeline.formats.tables.cells import SHEET_ERROR, FromJson, Unreadable, parse_each
from recon_pipeline.formats.tables.json_text import NotJson, parse_cell
from recon_pipeline.formats.tables.words import BOOLEANS, parse_boolean, word

Fields = dict[str, ValueField]
Reference = tuple[JsonObject, bool]
"""A value, and whether it is complete."""

_CODE = re.compile(r"0\d+")


def columns_of(fields: Fields) -> Iterator[tuple[str, str]]:
    """The column and type of each field, those of `rows` included."""
    for field in fields.values():
        if field.column is None:
            yield from columns_of(field.rows or {})
        else:
            yield field.column, field.type


def parse_column(column: str, kind: str, lines: list[int], cells: list[str], source: Source) -> list[Json]:
    """For each cell its JSON value, None if it is empty, or an Unreadable."""
    match kind:
        case "decimal":
            return numbers.parse_numbers(column, lines, cells, source.decimal)
        case "date":
            zone = ZoneInfo(source.timezone)
            return [
                times.calendar_day(moment, zone).isoformat() if isinstance(moment, date) else moment
                for moment in times.parse_times(column, lines, cells, source)
            ]
    parsers = {"text": _text, "boolean": parse_boolean, "json": parse_cell, "whole": _whole_value}
    return parse_each(cells, parsers[kind])


def _text(cell: str) -> Json:
    if SHEET_ERROR.fullmatch(cell):
        raise Unreadable("holds a spreadsheet error")
    return parse_cell(cell) if isinstance(cell, FromJson) else str(cell)


def _whole_value(cell: str) -> JsonObject:
    try:
        return as_reference(parse_cell(cell) if cell.startswith("{") else _text(cell))
    except NotJson:
        return as_reference(str(cell))


@dataclass(frozen=True)
class Values:
    """The parsed columns of a file's value, by column and type. Rows are given by their position."""

    fields: Fields
    parsed: dict[tuple[str, str], list[Json]]

    def _cells(self, field: ValueField) -> list[Json]:
        return self.parsed[field.column or "", field.type]

    def of_row(self, row: int, fields: Fields) -> Reference:
        value = {}
        for name, field in fields.items():
            if (cell := self._cells(field)[row]) is not None or field.optional:
                value[name] = cell
        return value, len(value) == len(fields)

    def differing(self, rows: list[int]) -> str | None:
        """The first plain column in which the rows of one key contradict each other."""
        for field in self.fields.values():
            if field.column and not field.combine and len(set(map(canonical, self._filled(field, rows)))) > 1:
                return field.column
        return None

    def _filled(self, field: ValueField, rows: list[int]) -> list[Json]:
        cells = self._cells(field)
        return [cells[row] for row in rows if cells[row] is not None]

    def of_group(self, rows: list[int], *, lost_a_row: bool) -> Reference:
        value: JsonObject = {}
        for name, field in self.fields.items():
            if field.rows:
                items = [self.of_row(row, field.rows) for row in rows]
                if not lost_a_row and all(complete for _, complete in items):
                    value[name] = [item for item, _ in items]
            elif not (filled := self._filled(field, rows)):
                if field.optional and not lost_a_row:
                    value[name] = None
            elif not field.combine:
                value[name] = filled[0]
            elif not lost_a_row and (len(filled) == len(rows) or field.optional):
                value[name] = numbers.json_number(numbers.exact_sum([Decimal(str(term)) for term in filled]))
        required = (field for field in self.fields.values() if field.column and not field.optional)
        no_gaps = all(len(self._filled(field, rows)) == len(rows) for field in required)
        return value, no_gaps and len(value) == len(self.fields)

    def in_any_order(self, value: JsonObject) -> JsonObject:
        return {name: sorted(item, key=canonical) if self.fields[name].rows else item for name, item in value.items()}


def guess_type(cells: Iterable[str]) -> Literal["decimal", "date", "boolean", "json", "text"]:
    """The type as which at least nine in ten of a column's filled cells read."""
    filled = [cell for cell in cells if cell][:1000]

    def mostly(fits: Iterable[object]) -> bool:
        return bool(filled) and sum(map(bool, fits)) >= 0.9 * len(filled)

    if mostly(word(cell) in BOOLEANS for cell in filled):
        return "boolean"
    if mostly(map(numbers.readings, filled)):
        return "text" if any(map(_CODE.fullmatch, filled)) else "decimal"
    if mostly(map(times.readings, filled)):
        return "date"
    return "json" if mostly(isinstance(cell, dict | list) for cell in parse_each(filled, parse_cell)) else "text"
