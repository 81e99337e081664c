"""Whether the names in a folder show that all the parts of a day have come."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from recon_pipeline.config.sources import Source
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.folders import Listing
from recon_pipeline.formats.tables.file_names import HOUR_FOLDER, Days, Named, Number, days_named, part_number

COPYING_SECONDS = 600
"""A marker that is older than a part was copied out of order, and more parts may follow for this long."""
_MARKER = "_SUCCESS"


@dataclass
class PartedDay:
    days: Days
    parts: dict[str, Named] = field(default_factory=dict)
    markers: dict[str, Named] = field(default_factory=dict)
    absent_partitions: list[str] = field(default_factory=list)
    """Such as `region=us/`, which has earlier days and not this one."""

    @property
    def name(self) -> str:
        return " to ".join(map(str, dict.fromkeys(self.days)))

    def is_being_copied(self, listing: Listing) -> bool:
        marked_at = max((listing.markers[name].changed_at for name in self.markers), default=None)
        return marked_at is not None and any(
            listing.files[name].changed_at > marked_at and listing.files[name].has_changed_within(COPYING_SECONDS)
            for name in self.parts
        )

    def lack(self, gone: dict[str, Named] | None = None) -> str | None:
        """What is missing and what to do, in words that other days may share. `gone` were read, and then removed."""
        parts = self.parts | (gone or {})
        if self.absent_partitions:
            return f"`{self.absent_partitions[0]}` has earlier days, and no folder for this one"
        filled = {named.day_folder for named in parts.values()}
        if not parts or any(named.day_folder not in filled for named in self.markers.values()):
            return f"there is a {_MARKER} and no part. For a day without events, add an empty part-00000.csv"
        by_folder = defaultdict(list)
        for name in parts:
            by_folder[name.rpartition("/")[0]].append(name)
        for names in by_folder.values():
            if (missing := _first_missing(filter(None, map(part_number, names)))) is not None:
                return f"part {missing} has not come. If it has no rows, add an empty file for it"
        for folder in filled:
            names = [name for name, named in parts.items() if named.day_folder == folder]
            if not self._is_marked(folder) and not _count_themselves(names, folder):
                marker = f"{_MARKER} to the day's folder" if folder else f"such as events_2026-03-01{_MARKER}"
                return f"nothing says that all parts have come. Once they have, add an empty file {marker}"
        return None

    def _is_marked(self, folder: str) -> bool:
        own = [name for name, named in self.markers.items() if named.day_folder == folder]
        if not folder:
            return bool(own)
        below = {name[len(folder) : name.rfind("/") + 1] for name in own}
        hours = {int(found[1]) for path in below if (found := HOUR_FOLDER.fullmatch(path))}
        filled = {int(found[1]) for name in self.parts if (found := HOUR_FOLDER.match(name, len(folder)))}
        return "" in below or len(hours & filled) == 24


def part_named(name: str, source: Source) -> Named | None:
    with suppress(ReconError):
        if source.covers and (named := days_named(name, source)).is_part:
            return named
    return None


def parted_days(files: Iterable[str], markers: Iterable[str], source: Source) -> list[PartedDay]:
    found: dict[Days, PartedDay] = {}
    with_files = set()
    for name in files if source.covers else ():
        with suppress(ReconError):
            with_files.add((named := days_named(name, source)).days)
            if named.is_part:
                found.setdefault(named.days, PartedDay(named.days)).parts[name] = named
    for name in markers if source.covers else ():
        with suppress(ReconError):
            named = days_named(name, source)
            # Beside a file that covers its days alone, a marker has nothing to add.
            if named.days in found or named.days not in with_files:
                found.setdefault(named.days, PartedDay(named.days)).markers[name] = named
    days, partitions = [found[days] for days in sorted(found)], set[str]()
    for day in days:
        own = {named.above for named in day.parts.values() if _is_a_partition(named.above)}
        day.absent_partitions = sorted(partitions - own) if own else []
        partitions |= own
    return days


def _is_a_partition(path: str) -> bool:
    """Not `year=2026/month=12/` above `dt=2026-12-09`, which the next month leaves behind."""
    keys = {part.partition("=")[0].lower() for part in path.split("/") if "=" in part}
    return bool(keys) and not keys & {"y", "year", "m", "month", "week"}


def _first_missing(numbers: Iterable[Number]) -> int | None:
    counted: dict[tuple[str, int] | None, list[Number]] = defaultdict(list)
    for number in numbers:
        counted[(number.series, number.total) if number.total else None].append(number)
    for some in counted.values():
        values, total = {number.value for number in some}, some[0].total
        starts_at_zero = 0 in values or (total not in values and any(one.counts_from_zero for one in some))
        first = 0 if starts_at_zero else 1
        expected = range(first, max(first + (total or 0), max(values) + 1))
        if (missing := next((value for value in expected if value not in values), None)) is not None:
            return missing
    return None


def _count_themselves(names: Collection[str], day_folder: str) -> bool:
    """As `00000-of-00003` does. In a folder below the day's, it counts only that folder's."""
    is_below = bool(day_folder) and any("/" in name.removeprefix(day_folder) for name in names)
    return not is_below and all((number := part_number(name)) and number.total for name in names)
