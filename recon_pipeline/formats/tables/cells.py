"""Every format is read into rows of text. These are the cells, and what is done to all of them."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, TypeVar

from recon_pipeline.core.errors import ReconError

T = TypeVar("T")
Row = tuple[str, ...]

_INVISIBLE = "\0\x1a\ufeff\u200b\u200e\u200f\u202a\u202c\u2060"
_PADDING = _INVISIBLE + " \t\n"
_KEPT_AS_TEXT = re.compile(r"""="([^"]*)"|'([-=+@].*|\d[\w.,:/-]*)|`([^`]*)""", re.DOTALL)
_DATABASE_NULLS = ("NULL", "\\N")
SHEET_ERROR = re.compile(r"#(N/A|NV|DIV/0!|NAME\?|(NULL|NUM|REF|VALUE|SPILL|CALC|WERT|BEZUG|ZAHL)!|#{3,})")
NESTED = "holds a list or an object. In JSON and Parquet, name one of its fields by a dotted path, as in `rating.score`"


class Typed(str):
    """A number that the file stored as one, so that its point is a decimal point."""


class FromJson(Typed):
    """The JSON text of a number, boolean, list or object in a JSON or Parquet file."""


class Unreadable(ValueError):
    """Ends the sentence "column X ...", without quoting the cell."""


@dataclass(frozen=True, slots=True)
class OddRow:
    """A row that is not data, or whose cells cannot be assigned to the columns."""

    line: int
    cells: Row
    kind: Literal["ignored", "rejected"]
    reason: str
    scraps: Row = ()
    """The texts in a row that could not even be split into cells."""


@dataclass(frozen=True, slots=True)
class Grid:
    """A file's header and the rows below it, blank ones left out."""

    header: Row
    lines: list[int]
    rows: list[Row]
    odd_rows: list[OddRow] = field(default_factory=list)
    gap: str | None = None
    """How the file says that it holds only a part of the rows."""


def tidy(text: str) -> str:
    """Trimmed, with one spelling for each accented letter and for the space."""
    text = text.strip()
    if text.isascii() and text.isprintable():
        return text
    text = text.replace("\r\n", "\n").replace("\xa0", " ").replace("\u202f", " ")
    return unicodedata.normalize("NFC", text.strip(_PADDING).strip())


def sheet_text(cell: str) -> str:
    """A cell of a CSV file or workbook, less what its writer added to keep it text or to mark it empty."""
    text = tidy(cell)
    if text[:1] in "='`" and (kept := _KEPT_AS_TEXT.fullmatch(text)):
        return (kept[1] or kept[2] or kept[3] or "").strip()
    return "" if text in _DATABASE_NULLS else text


def sheet_row(cells: list[str]) -> Row:
    """`sheet_text` of each cell, quickly for the usual row that needs only trimming."""
    text = "".join(cells)
    is_plain = text.isascii() and text.isprintable()
    if is_plain and not ("'" in text or "=" in text or "`" in text or "NULL" in text or "\\N" in text):
        return tuple(map(str.strip, cells))
    return tuple(map(sheet_text, cells))


@lru_cache(maxsize=256)  # each of thousands of small files has the same header
def fold(text: str) -> str:
    """Equal for texts that differ only in letter case, spacing or the width of their characters."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())


def choose_format(
    readings: Iterable[tuple[int, dict[str, T]]], column: str, setting: str, chosen: str | None, advice: str
) -> str | None:
    """The format for the cells of a column that read two ways, or None if there are none.

    `readings` gives each cell's line, and what it would mean under each format that fits it.
    """
    shown: dict[str, int] = {}
    unclear = None
    for line, meanings in readings:
        if len(meanings) == 1:
            shown.setdefault(next(iter(meanings)), line)
        elif unclear is None and len(set(meanings.values())) > 1:
            unclear = line
    if unclear is None:
        return None
    if chosen and (chosen in shown or not shown):
        return chosen
    if not chosen and len(shown) == 1:
        return next(iter(shown))
    start = f"line {unclear}, column `{column}`: this can be read two ways"
    if chosen:
        raise ReconError(f"{start}, and line {min(shown.values())} contradicts the source's `{setting}`")
    if shown:
        others = " and ".join(map(str, shown.values()))
        raise ReconError(f"{start}, and lines {others} are written differently. {advice}")
    raise ReconError(f"{start}, and nothing else in the column decides. {advice}")


def parse_each(cells: list[str], parse: Callable[[str], T]) -> list[T | Unreadable | None]:
    """Parse each distinct cell once. An empty one gives None."""

    def attempt(cell: str) -> T | Unreadable | None:
        try:
            return parse(cell) if cell else None
        except Unreadable as fault:
            return Unreadable(*fault.args)  # without the traceback, which would keep its frames alive

    known = {cell: attempt(cell) for cell in {cell for cell in cells if type(cell) is str}}
    return [known[cell] if type(cell) is str else attempt(cell) for cell in cells]


def first_lines(lines: Iterable[int], cells: Iterable[str]) -> dict[str, int]:
    """The line on which each distinct text first appears. Typed cells say nothing of a column's format."""
    found: dict[str, int] = {}
    for line, cell in zip(lines, cells, strict=True):
        if type(cell) is str:
            found.setdefault(cell, line)
    return found
