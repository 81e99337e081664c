"""Finding the rows in JSON that wraps them: one page of an API's answer, or several."""

from collections.abc import Iterator, Sequence

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import Json, JsonObject
from recon_pipeline.formats.tables.headers import HEADER_WITHIN, missing
from recon_pipeline.formats.tables.nested import out_of_reach
from recon_pipeline.formats.tables.paging import missing_rows, says_more_follows


def are_pages(values: list[Json], columns: Sequence[str]) -> bool:
    """Whether the first values of a file hold rows, and are not rows themselves."""
    objects = [value for value in values if isinstance(value, dict)]
    if columns and any(_is_row(found, columns) for found in objects):
        return False
    if lists := [value for value in values if isinstance(value, list)]:
        return all(not rows or isinstance(rows[0], dict) for rows in lists)
    if not objects:
        return False
    if not columns:
        return any(_lists(objects[0])) and says_more_follows(objects[0])
    return any(_fitting(found, columns) for found in objects) or all(any(_lists(found)) for found in objects)


def rows_of_pages(pages: list[Json], columns: Sequence[str], *, by_line: bool) -> tuple[list[Json], str | None]:
    """All the rows, and how the pages say that there are others."""
    rows: list[Json] = []
    wrappers = []
    for page in pages:
        if isinstance(page, list):
            rows += page
            continue
        is_row = not isinstance(page, dict) or (_is_row(page, columns) if columns else by_line)
        if is_row or (held := _unwrap(page, columns, by_line=by_line)) is None:
            rows.append(page)
        else:
            rows += held
            wrappers.append(page)
    return rows, missing_rows(wrappers, len(rows))


def _is_row(found: JsonObject, columns: Sequence[str]) -> bool:
    if not missing(columns, found):
        return True
    # `data.id` may be a path into this object, or into each of the rows that it keeps under `data`.
    return not out_of_reach(columns, found) and not _fitting(found, columns)


def _lists(wrapper: JsonObject, levels: int = 5) -> Iterator[tuple[str, list[Json]]]:
    for name, value in wrapper.items():
        if isinstance(value, list) and (not value or isinstance(value[0], dict)):
            if not (name in ("link", "links") and value and {"rel", "relation"} & value[0].keys()):
                yield name, value
        elif isinstance(value, dict) and levels > 1:
            yield from _lists(value, levels - 1)


def _absent(rows: list[Json], columns: Sequence[str]) -> int:
    names = {name for row in rows[:HEADER_WITHIN] if isinstance(row, dict) for name in row}
    return len(out_of_reach(columns, names))


def _fitting(wrapper: JsonObject, columns: Sequence[str]) -> list[str]:
    return [name for name, rows in _lists(wrapper) if columns and not _absent(rows, columns)]


def _unwrap(wrapper: JsonObject, columns: Sequence[str], *, by_line: bool) -> list[Json] | None:
    # An empty list beside an error must not pass for "nothing happened".
    if wrapper.get("error") or wrapper.get("errors") or wrapper.get("ok") is False or wrapper.get("success") is False:
        raise ReconError("the file is an answer that reports an `error`, not a whole export")
    if len(fitting := _fitting(wrapper, columns)) > 1:
        raise ReconError(f"the lists `{'`, `'.join(fitting)}` all have the source's columns; keep one")
    # Nor must the empty list of tags in a lone row that lacks a column.
    may_be_row = by_line or len(missing(columns, wrapper)) < len(columns)
    lists = [rows for _, rows in _lists(wrapper) if rows or not may_be_row]
    return min(lists, key=lambda rows: (_absent(rows, columns), -len(rows)), default=None)
