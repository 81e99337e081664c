"""An outcome table as named columns, with the fields of nested objects among them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import Json, parse_json
from recon_pipeline.formats.tables import Table, guess_type, times
from recon_pipeline.formats.tables.cells import FromJson, Grid
from recon_pipeline.formats.tables.nested import with_paths
from recon_pipeline.formats.tables.words import word

ROWS_SEARCHED_FOR_FIELDS = 2_000
_OF_A_TIME = re.compile(r"\b(at|on|ts|time|timestamp|date|created|updated)$|datum")


def spoken(name: str) -> str:
    """A name as words in lower case: `merged at` for `mergedAt`, `merged_at` and `Merged At`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


@dataclass(frozen=True)
class Column:
    name: str
    cells: list[str]

    def says(self, pattern: str | re.Pattern[str]) -> bool:
        """Whether its name does."""
        return bool(re.search(pattern, spoken(self.name)))

    @cached_property
    def kind(self) -> str:
        kind = guess_type(self.cells)
        # Unix time is a number too.
        if kind == "decimal" and self.says(_OF_A_TIME) and all(map(times.readings, filter(None, self.cells))):
            return "date"
        return kind

    @cached_property
    def words(self) -> list[str]:
        """What its cells hold, the commonest first."""
        return list(dict.fromkeys(word(cell) for cell, _ in Counter(self.cells).most_common() if cell))


@dataclass(frozen=True)
class Columns:
    by_name: dict[str, Column]

    @classmethod
    def of(cls, table: Table) -> Self:
        grid = with_paths(Grid(table.header, table.lines, table.rows), _nested_paths(table))
        flat, found = Table(grid.header, grid.lines, grid.rows, []), {}
        for name in filter(None, flat.header):
            with suppress(ReconError):  # two that differ under one name, as Jira writes a list, are of no use
                found[str(name)] = Column(str(name), flat.column(name))
        return cls(found)

    def __iter__(self) -> Iterator[Column]:
        return iter(self.by_name.values())

    def __getitem__(self, name: str) -> Column:
        return self.by_name[name]

    @property
    def length(self) -> int:
        return next((len(column.cells) for column in self), 0)

    def with_rows(self, positions: Iterable[int]) -> "Columns":
        kept = sorted(set(positions))
        return Columns({one.name: Column(one.name, [one.cells[row] for row in kept]) for one in self})

    def table(self, names: Iterable[str]) -> Table:
        header = tuple(names)
        rows = list(zip(*(self[name].cells for name in header), strict=True))
        return Table(header, list(range(1, len(rows) + 1)), rows, [])


def _nested_paths(table: Table) -> list[str]:
    def paths(value: Json, path: str, depth: int) -> Iterator[str]:
        if not isinstance(value, dict):
            yield path
        elif depth:
            for name, field in value.items():
                yield from paths(field, f"{path}.{name}", depth - 1)

    objects = (
        (name, cell)
        for row in table.rows[:: 1 + len(table.rows) // ROWS_SEARCHED_FOR_FIELDS]
        for name, cell in zip(table.header, row, strict=True)
        if isinstance(cell, FromJson) and cell.startswith("{")
    )
    return list(Counter(path for name, cell in objects for path in paths(parse_json(str(cell)), name, 3)))[:300]
