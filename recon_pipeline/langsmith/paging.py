"""Long lists, a page at a time.

The SDK's own pagers start again from nothing after a failure, stop at an empty page that has a cursor,
and read a reply of the wrong shape as an empty list.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import Any, TypeVar

import msgspec

from recon_pipeline.core.records import JsonObject
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.failures import Unavailable

T = TypeVar("T")

OFFSET_PAGE = 100
IDS_PER_URL = 50


class _CursorPage(msgspec.Struct):
    items: list[JsonObject] | None
    next_cursor: str | None = None


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def cursor_pages(
    connection: Connection, action: str, request: Callable[..., Any], read: Callable[[JsonObject], T]
) -> Iterator[list[T]]:
    """The pages that are not empty. `request` is a raw-response method of the generated client."""

    def fetch(cursor: str | None) -> tuple[list[T], str | None]:
        response = request(cursor=cursor) if cursor else request()
        page = msgspec.convert(response.json(), _CursorPage)
        return [read(item) for item in page.items or ()], page.next_cursor

    cursor: str | None = None
    seen: set[str] = set()
    while True:
        items, cursor = connection.call(action, partial(fetch, cursor))
        if items:
            yield items
        if not cursor:
            return
        if cursor in seen:
            raise Unavailable(connection.message(action, "the server repeats a page"))
        seen.add(cursor)


def offset_rows(
    connection: Connection, action: str, path: str, query: JsonObject, read: Callable[[JsonObject], T]
) -> list[T]:
    """Every row, once, even if rows added meanwhile push one onto a second page."""
    rows: dict[str, T] = {}
    for offset in count(step=OFFSET_PAGE):
        page = offset_page(connection, action, path, query, read, offset)
        rows.update(page)
        if len(page) < OFFSET_PAGE:
            break
    return list(rows.values())


def offset_page(
    connection: Connection,
    action: str,
    path: str,
    query: JsonObject,
    read: Callable[[JsonObject], T],
    offset: int,
    limit: int = OFFSET_PAGE,
) -> list[tuple[str, T]]:
    """Rows with their ids."""

    def fetch() -> list[tuple[str, T]]:
        params = query | {"limit": limit, "offset": offset}
        response = connection.client.request_with_retries("GET", path, params=params)
        return [(row["id"], read(row)) for row in msgspec.convert(response.json(), list[JsonObject])]

    return connection.call(action, fetch)
