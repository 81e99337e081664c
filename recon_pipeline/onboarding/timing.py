"""Which column says when the truth came, how its times are written, and how long a window its delays call for."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from math import floor
from statistics import median_low
from zoneinfo import ZoneInfo

from recon_pipeline.core.records import JsonObject
from recon_pipeline.formats.tables import times
from recon_pipeline.onboarding.columns import Column, spoken
from recon_pipeline.onboarding.joining import Join

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
MAX_EARLY = 0.1
"""Of a column's times, the share that may lie before their runs."""
WINDOWS = (1, 3, 7, 14, 30, 60, 90, 180, 365)
USUAL_WINDOW, SHORTEST_OPEN_ENDED = 14, 7
MIN_DELAYS, SHARE_IN_WINDOW = 20, 0.98

_START = re.compile(r"creat|\bopened|\bstart|received|erstellt|eingang|(invoice|bill|beleg|rechnungs) ?dat")
_PLANNED = re.compile(r"\bdue\b|\bsla\b|deadline|fällig|expir|planned|expected|scheduled|snooze|until")
_OF_TRUTH = re.compile(r"observ|book|buchung|post|clos|solv|review|\brat|decid|outcome")
_OF_CHANGE = re.compile(r"updat|modif|chang|aktualis|geändert")


@dataclass(frozen=True)
class Times:
    """A column of times, beside the runs of its rows."""

    column: Column
    moments: list[datetime | None]
    starts: dict[int, datetime]

    @cached_property
    def delays(self) -> dict[int, timedelta]:
        return {row: moment - start for row, start in self.starts.items() if (moment := self.moments[row])}

    @cached_property
    def latest(self) -> datetime:
        return max(filter(None, self.moments))

    @property
    def is_of_start(self) -> bool:
        return self.column.says(_START)

    def reached(self, rows: Collection[int]) -> list[int]:
        return [row for row in rows if self.delays.get(row, -HOUR) >= timedelta(0)]

    def follows_runs(self, rows: Collection[int]) -> bool:
        filled = sum(row in self.delays for row in rows)
        return bool(filled) and len(self.reached(rows)) >= (1 - MAX_EARLY) * filled


@dataclass(frozen=True)
class Timing:
    settings: JsonObject
    """`dates` and `timezone`, where they are needed."""
    columns: list[Times]

    def ranked(self, rows: Collection[int], about: str, *, wants_latest: bool) -> list[Times]:
        """The columns that can date these rows, whose truth is in the column `about`. Names only break ties."""
        stems = {word[:3] for word in spoken(about).split() if len(word) > 3}
        usable = [one for one in self.columns if one.follows_runs(rows)]
        most = max((len(one.reached(rows)) for one in usable), default=0)

        def merit(one: Times) -> tuple[float, bool, bool, bool, timedelta]:
            share = len(one.reached(rows)) / most
            has_only_these = len(one.delays) <= len(rows) < len(one.starts)
            is_named_for_it = any(word[:3] in stems for word in spoken(one.column.name).split())
            is_own = not wants_latest and (has_only_these or is_named_for_it)
            is_apt = one.column.says(_OF_CHANGE if wants_latest else _OF_TRUTH)
            delay = median_low(one.delays[row] for row in one.reached(rows))
            # A time that another always follows is when the thing began, and not when its truth came.
            is_first = any(_precedes(one, other) for other in usable if len(other.delays) >= len(one.delays))
            return 1 if share > 0.98 else share, is_own, not is_first or is_apt, is_apt, delay

        return sorted(usable, key=merit, reverse=True)


def _precedes(one: Times, other: Times) -> bool:
    gaps = [other.delays[row] - delay for row, delay in one.delays.items() if row in other.delays]
    return any(gaps) and min(gaps) >= timedelta(0)


def find_timing(join: Join, given: JsonObject, now: datetime) -> Timing:
    dated = [one for one in join.columns if one.kind == "date" and one.name not in join.key]
    read = {one.name: {cell: times.readings(cell) for cell in set(one.cells)} for one in dated}

    def under(order: str, zone: str) -> list[Times]:
        found = []
        for column in (one for one in dated if not one.says(_PLANNED)):
            known = {
                cell: _moment(orders.get(order), ZoneInfo(zone), now) for cell, orders in read[column.name].items()
            }
            found.append(Times(column, [known[cell] for cell in column.cells], join.starts))
        return [one for one in found if one.delays]

    settings: JsonObject = {}
    if unclear := [
        one for cells in read.values() for one in cells.values() if one and one.get("dmy") != one.get("mdy")
    ]:
        shown = Counter(order for one in unclear if len(one) == 1 for order in one)
        settings["dates"] = max(("dmy", "mdy"), key=lambda order: (shown[order], -_distance(under(order, "UTC"))))
    order = settings.get("dates", "dmy")
    naive = {name for name, cells in read.items() if any(_is_naive(one.get(order)) for one in cells.values())}
    if "timezone" not in given and (hours := _offset([one for one in under(order, "UTC") if one.column.name in naive])):
        settings["timezone"] = f"Etc/GMT{-hours:+d}"
    columns = under(order, (settings | given).get("timezone", "UTC"))
    return Timing(settings, [one for one in columns if not _is_ahead(one, now)])


def _is_naive(moment: date | None) -> bool:
    return isinstance(moment, datetime) and not moment.tzinfo


def _moment(moment: date | None, zone: ZoneInfo, now: datetime) -> datetime | None:
    observed = times.observed(moment, zone) if moment else None
    if not isinstance(observed, tuple):
        return None
    at, day_start = observed
    return min(at, now) if day_start and day_start <= now else at.astimezone(UTC)


def _is_ahead(column: Times, now: datetime) -> bool:
    moments = list(filter(None, column.moments))
    return sum(moment > now + DAY for moment in moments) > 0.02 * len(moments)


def _distance(columns: list[Times]) -> timedelta:
    """Of rows from their runs. Swapping day and month moves a row by months."""
    return min((sum(map(abs, one.delays.values()), timedelta()) / len(one.delays) for one in columns), default=DAY)


def _offset(columns: list[Times]) -> int:
    """The whole hours by which times without a zone seem to be ahead of UTC."""
    for one in columns:
        # A ticket is opened at about the time of its run. Summer time may add an hour.
        hours = [delay / HOUR for delay in one.delays.values()]
        usual = round(median_low(hours))
        close = sum(abs(hour - round(hour)) < 0.25 and abs(round(hour) - usual) <= 1 for hour in hours)
        if one.is_of_start and len(hours) >= 10 and close >= 0.9 * len(hours) and -12 <= usual <= 14:
            return usual
    earliest = [
        min(one.delays.values()) / HOUR
        for one in columns
        if not one.is_of_start and sum(delay < -HOUR / 2 for delay in one.delays.values()) >= 3
    ]
    is_needed = len(earliest) == sum(not one.is_of_start for one in columns)
    return floor(max(earliest)) if earliest and is_needed and max(earliest) >= -12 else 0


def choose_window(
    delays: Sequence[tuple[timedelta, timedelta]], ages: Sequence[timedelta], *, is_open_ended: bool
) -> tuple[int, str]:
    """Days, and why. `delays` pairs each with its run's age at the export, and `ages` are those of all runs.

    A run shows no delay above its age, so a window is judged by the runs that are twice as old.
    It `is_open_ended` if the lack of news decides a run, so that too short a window would give wrong results.
    """
    for days in WINDOWS:
        window = days * DAY
        seen = [delay for delay, age in delays if age >= 2 * window]
        in_time, old = sum(delay <= window for delay in seen), sum(age >= 2 * window for age in ages)
        overall = sum(delay <= window for delay, _ in delays)
        is_enough = in_time >= max(MIN_DELAYS, SHARE_IN_WINDOW * len(seen)) and overall >= SHARE_IN_WINDOW * len(delays)
        # While many runs have no truth, theirs may be slower than any that has come.
        if is_enough and (days >= SHORTEST_OPEN_ENDED or (in_time >= SHARE_IN_WINDOW * old and not is_open_ended)):
            return days, f"{in_time:,} of the {len(seen):,} outcomes of runs over {2 * days} days old came within it"
    if not delays:
        return USUAL_WINDOW, "the sample shows no delays to go by"
    longest = sorted(delay for delay, _ in delays)[int(SHARE_IN_WINDOW * len(delays))]
    days = next((days for days in WINDOWS if days >= USUAL_WINDOW and days * DAY >= 1.5 * longest), WINDOWS[-1])
    return days, f"delays reach {longest / DAY:.1f} days, and the sample is too young or small to rule out longer ones"
