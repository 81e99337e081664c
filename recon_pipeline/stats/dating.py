"""Putting runs in order of time, when a wrong clock has dated a few of them."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from datetime import date
from itertools import accumulate, pairwise
from typing import TypeVar

from recon_pipeline.stats.accuracy import Cell, grouped

Key = TypeVar("Key", bound=Hashable)

GAP_DAYS = 45
LONG_GAP_DAYS = 730
FEW = 0.05


def stray_days(cells: Sequence[Cell], today: date) -> set[date]:
    """Days that are yet to come, and those of a few runs long before all others."""
    runs = _runs_by_day(cells)
    future = {day for day in runs if (day - today).days > 1}
    days = sorted(runs.keys() - future)
    total, before, first = sum(runs[day] for day in days), 0, date.min
    for earlier, later in pairwise(days):
        before += runs[earlier]
        gap, are_few = (later - earlier).days, before <= max(1, FEW * total) and before < total / 2
        if gap > LONG_GAP_DAYS or (gap > GAP_DAYS and are_few):
            first = later
    return future | {day for day in days if day < first}


def in_order(cells: Sequence[Cell], key: Callable[[Cell], Key]) -> dict[Key, list[Cell]]:
    """Groups such as releases, by when they began. `cells` are oldest first."""
    groups, place = grouped(cells, key), {id(cell): place for place, cell in enumerate(cells)}

    def began(name: Key) -> int:
        first = first_cell(groups[name])
        return place[id(first)] if first else -1

    return {name: groups[name] for name in sorted(groups, key=began)}


def first_cell(cells: Sequence[Cell]) -> Cell | None:
    """The earliest that belongs with the rest: no further before the first tenth of the runs than the median is after.

    A percentile alone would put a long-lived release after one that came and went in its first days.
    """
    dated = [cell for cell in cells if not cell.is_misdated]
    if not (runs := _runs_by_day(dated)):
        return None
    days, total = sorted(runs), runs.total()
    so_far = list(accumulate(runs[day] for day in days))
    middle = (total - 1) // 2
    tenth, median = (
        next(day for day, count in zip(days, so_far, strict=True) if count > rank)
        for rank in (min(max(1, total // 10), middle), middle)
    )
    return next(cell for cell in dated if tenth - cell.day <= median - tenth)


def _runs_by_day(cells: Sequence[Cell]) -> Counter[date]:
    runs: Counter[date] = Counter()
    for cell in cells:
        runs[cell.day] += cell.runs
    return runs
