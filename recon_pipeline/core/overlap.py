"""Using the ledger on a second thread, so that DuckDB works while Python does."""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def tune_for_bulk_work() -> None:
    """For a process of our own."""
    # A thread that returns from DuckDB would wait 5 ms for its turn, hundreds of times in each batch.
    sys.setswitchinterval(0.0002)
    # Millions of rows hold no cycles, and would each be searched for them again and again.
    gc.set_threshold(200_000, 20, 100)


def overlapped(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, but each call runs while the next item is made and the result before it is used.

    If `items` fails, the running call still ends and gives its result.
    """
    with ThreadPoolExecutor(1) as thread:
        running: Future[Result] | None = None
        iterator = iter(items)
        while True:
            try:
                item = next(iterator)
            except StopIteration:
                break
            except Exception:
                if running:
                    yield running.result()
                raise
            finished = [running.result()] if running else []
            running = thread.submit(function, item)
            yield from finished
        if running:
            yield running.result()
