"""Cutting work by its bytes, since a run may have a hundred of them or ten million."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

PORTION_BYTES = 32 * 2**20
"""Of users' content in hand at a time. Each stage that it passes through makes a copy."""


def portions(
    items: Iterable[Item], size_of: Callable[[Item], int], most_bytes: int = 0, most_items: int = sys.maxsize
) -> Iterator[list[Item]]:
    """In order. An item that is too large by itself is a portion of its own."""
    portion, size, most_bytes = list[Item](), 0, most_bytes or PORTION_BYTES
    for item in items:
        more = size_of(item)
        if portion and (size + more > most_bytes or len(portion) == most_items):
            yield portion
            portion, size = [], 0
        portion.append(item)
        size += more
    if portion:
        yield portion
