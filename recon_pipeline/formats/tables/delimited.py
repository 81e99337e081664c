"""CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from recon_pipeline.core.errors import ReconError
from recon_pipeline.formats.tables.cells import Grid, OddRow, Row, sheet_row
from recon_pipeline.formats.tables.headers import HEADER_WITHIN, find_header, missing
from recon_pipeline.formats.tables.limits import MAX_ROW_CHARACTERS, check_row
from recon_pipeline.formats.tables.quotes import Quotes

_SEPARATORS = "\t;|,"  # the comma loses a tie, since it is the likeliest to stand inside cells
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_UNCLEAR = (
    "a quote opens here and closes on a later line, and the lines look like rows. "
    'Remove the quotes, or write each as "" inside a quoted cell'
)


def physical_lines(text: str) -> list[str]:
    lines = io.StringIO(text, newline=None).readlines()
    longest = max(lines, key=len)
    check_row(lines.index(longest) + 1, len(longest))
    return lines


def read_delimited(text: str, columns: Sequence[str] | None) -> Grid:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    physical = physical_lines(text)
    if declared := _SEP_LINE.fullmatch(physical[0]):
        physical[0], separator = "\n", declared[1]
    else:
        separator = max(_SEPARATORS, key=lambda separator: _fit(physical, separator, columns or ()))
    lines, rows, odd_rows = [], [], []
    for line, row in _rows(physical, separator, Quotes(physical, separator, columns)):
        if isinstance(row, OddRow):
            odd_rows.append(row)
        else:
            lines.append(line)
            rows.append(row)
    if not rows:
        raise ReconError(f"line {odd_rows[0].line}: {_UNCLEAR}" if odd_rows else "the file has no header")
    at = find_header(rows, columns)
    return Grid(rows[at], lines[at + 1 :], rows[at + 1 :], odd_rows)


def _fit(physical: list[str], separator: str, columns: Sequence[str]) -> tuple[int, int]:
    """How many of the columns a separator reveals, and how many rows it splits alike."""
    top: list[Row] = []
    with suppress(csv.Error):
        reader = csv.reader(physical, delimiter=separator, skipinitialspace=True)
        top.extend(islice(filter(any, map(sheet_row, reader)), HEADER_WITHIN))
    named = max((len(columns) - len(missing(columns, row)) for row in top), default=0)
    return named, max(Counter(len(row) for row in top if len(row) > 1).values(), default=0)


def _rows(physical: list[str], separator: str, quotes: Quotes) -> Iterator[tuple[int, Row | OddRow]]:
    at = 0
    while at < len(physical):
        start, rest = at, map(physical.__getitem__, range(at, len(physical)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=separator != " ", strict=True)
        try:
            for raw in reader:
                end = start + reader.line_num
                held = quotes.across(at, end) if end > at + 1 else "cell"
                if held == "rows":
                    break
                if end > at + 1:
                    check_row(at + 1, sum(map(len, raw)))
                if held == "unclear":
                    scraps = tuple(cell.strip('"') for line in range(at, end) for cell in quotes.split(line))
                    yield at + 1, OddRow(at + 1, sheet_row(raw), "rejected", _UNCLEAR, scraps)
                elif any(row := sheet_row(raw)):
                    yield at + 1, row
                at = end
            else:
                return
        except csv.Error as error:
            if not quotes.is_text(at):
                raise _broken_quote(at + 1, error) from None
        # The quotes of this line are text. Read on from the next.
        if any(row := quotes.split(at)):
            yield at + 1, row
        at += 1


def _broken_quote(line: int, error: csv.Error) -> ReconError:
    if "field limit" in str(error):
        check_row(line, MAX_ROW_CHARACTERS + 1)
    return ReconError(
        f"line {line}: a quoted cell is not closed, or has text after its closing quote. "
        'Write a quote inside a quoted cell as ""'
    )
