"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from datetime import date, time
from typing import TYPE_CHECKING

from recon_pipeline.core.errors import ReconError, suggest
from recon_pipeline.formats.tables.cells import Grid, Typed, fold, sheet_text
from recon_pipeline.formats.tables.headers import find_header, missing
from recon_pipeline.formats.tables.limits import check_bytes, check_cells

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

_ZIP = b"PK\x03\x04"
SIGNATURES = (_ZIP, b"\xd0\xcf\x11\xe0")
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')


def read_workbook(data: bytes, columns: Sequence[str] | None, sheet: str | None) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    try:
        if data.startswith(_ZIP):
            _check_unpacked(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        grids = {name: grid for name in _sheet_names(book, sheet) if (grid := _read(book, name, columns))}
    except PasswordError:
        raise ReconError("the workbook has a password; save a copy without one") from None
    except (CalamineError, zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError):
        raise ReconError("the file is not a workbook, or is damaged or cut short") from None
    if not grids:
        raise ReconError("the workbook has no header: its sheets are empty")
    fitting = [name for name, grid in grids.items() if columns and not missing(columns, grid.header)]
    if len(filled := [name for name in fitting if grids[name].rows]) > 1:
        names = ", ".join(f"`{name}`" for name in filled)
        raise ReconError(f"the sheets {names} all have the source's columns. Name one in `sheet`")
    return min(grids.values(), key=lambda grid: (len(missing(columns or (), grid.header)), -len(grid.rows)))


def _check_unpacked(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_bytes(sum(part.file_size for part in archive.infolist()), "the unpacked workbook")
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                _check_extent(archive.read(name))


def _check_extent(sheet: bytes) -> None:
    """Calamine allocates the whole rectangle, so one stray cell far from the table would exhaust memory."""
    letters, last_row = set(), b"0"
    for cell in _FILLED_CELL.finditer(sheet):
        column, last_row = cell.groups()
        letters.add(column)
    check_cells(int(last_row), max(map(_column_number, letters), default=0))


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _sheet_names(book: "CalamineWorkbook", sheet: str | None) -> list[str]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [found for found in book.sheets_metadata if found.typ == SheetTypeEnum.WorkSheet]
    if sheet is None:
        return [found.name for found in sheets if found.visible == SheetVisibleEnum.Visible]
    if named := [found.name for found in sheets if fold(found.name) == fold(sheet)]:
        return named
    raise ReconError(f"no sheet `{sheet}`. {suggest(sheet, book.sheet_names)}")


def _read(book: "CalamineWorkbook", name: str, columns: Sequence[str] | None) -> Grid | None:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    if sheet.start is None:
        return None
    lines, rows = [], []
    values = sheet.to_python(preserve_errors=True, empty_as_none=True)
    for line, cells in enumerate(values, sheet.start[0] + 1):
        if any(row := tuple(map(_text, cells))):
            lines.append(line)
            rows.append(row)
    if not rows:
        return None
    at = find_header(rows, columns)
    return Grid(rows[at], lines[at + 1 :], rows[at + 1 :])


def _text(cell: object) -> str:
    match cell:
        case None:
            return ""
        case str():
            return sheet_text(cell)
        case bool():
            return "true" if cell else "false"
        case int() | float():
            return Typed(f"{cell:.15g}")  # a spreadsheet keeps 15 digits; the rest is binary noise
        case date() | time():
            return cell.isoformat()
    return str(getattr(cell, "value", cell))  # an error such as #N/A, or a duration
