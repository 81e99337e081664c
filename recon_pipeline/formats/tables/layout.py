"""Where a table keeps the cells that make a row a record, and the captions that make it a total."""

import re
from dataclasses import dataclass

from recon_pipeline.core.keys import is_blank_key
from recon_pipeline.formats.tables import times
from recon_pipeline.formats.tables.cells import Row

_SUM = (
    r"(?:(?:grand |sub[- ]?|sous-)?totals?|sum|(?:gesamt|zwischen|end)?summe|(?:ins)?gesamt"
    r"|(?:gesamt)?ergebnis|total g[ée]n[ée]ral|totale|totaal|suma|somme|summa|razem"
    r"|итого|合计|总计|合計|합계)"
)
TOTAL = re.compile(rf"\W*{_SUM}\W*(?:\(.*\)\W*)?", re.IGNORECASE)
TOTAL_OF = re.compile(rf"\W*{_SUM}(?:[\s:].*)?|.*\s{_SUM}\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """Columns are given by position."""

    header: Row
    key: list[int]
    time: int | None
    read: set[int]
    """The columns that the source names."""
    dates: str | None
    widths: set[int]

    def is_ragged(self, row: Row) -> bool:
        return len(row) not in self.widths or any(row[len(self.header) :])

    def keys(self, row: Row) -> list[str]:
        """Placeholders are empty."""
        cells = (cell_at(row, position) for position in self.key)
        return [cell if cell[-1:].isdigit() or not is_blank_key([cell] * len(self.key)) else "" for cell in cells]

    def is_filled(self, row: Row) -> bool:
        return all(self.keys(row)) and (self.time is None or bool(cell_at(row, self.time)))

    def is_dated(self, row: Row) -> bool:
        return self.time is not None and times.is_time(cell_at(row, self.time), self.dates)


def cell_at(row: Row, position: int) -> str:
    return row[position] if position < len(row) else ""
