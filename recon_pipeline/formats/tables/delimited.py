"""CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from recon_pipeline.core.errors import ReconError
from recon_pipeline.formats.tables.cells import Grid, Row, sheet_row
from recon_pipeline.formats.tables.headers import HEADER_WITHIN, find_header, missing
from recon_pipeline.formats.tables.limits import MAX_ROW_CHARACTERS, check_row

_SEPARATORS = "\t;|,"  # the comma loses a tie, since it is the likeliest to stand inside cells
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)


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
    lines, rows = [], []
    for line, row in _rows(physical, separator):
        lines.append(line)
        rows.append(row)
    if not rows:
        raise ReconError("the file has no header")
    at = find_header(rows, columns)
    return Grid(rows[at], lines[at + 1 :], rows[at + 1 :])


def _fit(physical: list[str], separator: str, columns: Sequence[str]) -> tuple[int, int]:
    """How many of the columns a separator reveals, and how many rows it splits alike."""
    top = []
    with suppress(ReconError):
        for _, row in _rows(physical, separator, strict=False):
            top.append(row)
            if len(top) == HEADER_WITHIN:
                break
    named = max((len(columns) - len(missing(columns, row)) for row in top), default=0)
    return named, max(Counter(len(row) for row in top if len(row) > 1).values(), default=0)


def _rows(physical: list[str], separator: str, *, strict: bool = True) -> Iterator[tuple[int, Row]]:
    reader = csv.reader(physical, delimiter=separator, skipinitialspace=separator != " ", strict=strict)
    line = 1
    try:
        for raw in reader:
            if any(row := sheet_row(raw)):
                yield line, row
            if reader.line_num > line:
                check_row(line, sum(map(len, raw)))
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            check_row(line, MAX_ROW_CHARACTERS + 1)
        raise ReconError(
            f"line {line}: a quoted cell is not closed, or has text after its closing quote. "
            'Write a quote inside a quoted cell as ""'
        ) from None
