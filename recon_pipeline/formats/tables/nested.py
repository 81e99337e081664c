"""Lists and objects in cells, and the dotted paths that name a field inside them."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from recon_pipeline.core.records import Json
from recon_pipeline.formats.tables.cells import FromJson, Grid, Unreadable, fold
from recon_pipeline.formats.tables.headers import missing, positions
from recon_pipeline.formats.tables.json_text import as_cell, load

# Also as Python, JavaScript and PowerShell print one. A GUID in braces and `[Bug] title` are text.
_NESTED = re.compile(
    r"""@?\{\s*(["'}].*|\w+\s*[=:].*\})|\[\s*(["'{[].*|[-\d.,\s]*\])"""
    r"|\[object Object\].*|System\.(Object\[\]|Collections\..*)",
    re.DOTALL,
)
_ABSENT = object()
_fold_name = lru_cache(maxsize=4096)(fold)


def is_nested(cell: str) -> bool:
    if not cell or cell[0] not in "[{@S":
        return False
    return isinstance(cell, FromJson) or bool(_NESTED.fullmatch(cell))


def items_of(cell: str) -> list[str]:
    """The items of a JSON list. Any other cell is its own only item."""
    if cell.startswith("["):
        with suppress(Unreadable):
            return list(map(as_cell, load(cell)))
    return [cell]


def out_of_reach(columns: Sequence[str], names: Iterable[str]) -> list[str]:
    """The columns that are neither among the names nor a path into one of them."""
    names = list(names)
    starts = tuple(f"{fold(name)}." for name in names)
    return [column for column in missing(columns, names) if not fold(column).startswith(starts)]


def with_paths(grid: Grid, columns: Sequence[str]) -> Grid:
    """The grid, with a column added for each dotted path that leads somewhere."""
    added: dict[str, list[str]] = {}
    paths = missing(columns, grid.header)
    for name in grid.header:
        start = f"{fold(name)}."
        if not (inside := [path for path in paths if fold(path).startswith(start) and path not in added]):
            continue
        at = positions(name, grid.header)[0]
        values = [_value(row[at]) for row in grid.rows]
        for path in inside:
            found = [_follow(value, fold(path).removeprefix(start)) for value in values]
            if any(value is not _ABSENT for value in found):
                added[path] = ["" if value is _ABSENT else as_cell(value) for value in found]
    if not added:
        return grid
    rows = [row + more for row, more in zip(grid.rows, zip(*added.values(), strict=True), strict=True)]
    return replace(grid, header=(*grid.header, *added), rows=rows)


def _value(cell: str) -> Json:
    with suppress(Unreadable):
        return load(cell) if cell else None
    return cell


def _follow(value: Json, path: str) -> Json:
    """A null on the way gives null. A list gives the item with that number, or the field of each item."""
    if not path or value is None:
        return value
    if isinstance(value, list):
        step, _, rest = path.partition(".")
        if step.isdecimal():
            return _follow(value[int(step)], rest) if int(step) < len(value) else None
        found = [field for item in value if (field := _follow(item, path)) is not _ABSENT]
        return found or (_ABSENT if value else None)
    if isinstance(value, dict):
        for name, field in value.items():
            # A name may have dots of its own.
            folded = _fold_name(name)
            fits = path == folded or path.startswith(f"{folded}.")
            if fits and (found := _follow(field, path[len(folded) + 1 :])) is not _ABSENT:
                return found
    return _ABSENT
