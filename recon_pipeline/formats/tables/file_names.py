"""What a file's path states: the days that its events are of, and whether it is one part of them."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from recon_pipeline.config.sources import Source
from recon_pipeline.core.errors import ReconError
from recon_pipeline.formats.tables.times import start_of

Days = tuple[date, date]
"""The first and the last."""
Period = tuple[datetime | None, datetime]
"""From (None: from the beginning) and until, in UTC. The end is not included."""

_YEAR = r"(?:19|20)\d\d"
_ISO_DAY = re.compile(rf"(?<!\d)({_YEAR})-(\d\d)-(\d\d)(?!\d)")
_DAY_FOLDER = re.compile(
    rf"(?<![^/])(?:(?:[^/=]+=)?({_YEAR})-(\d\d)-(\d\d)|[^/=]+=({_YEAR})(\d\d)(\d\d)|({_YEAR})/(\d\d)/(\d\d)"
    rf"|y(?:ear)?=({_YEAR})/m(?:onth)?=(\d\d?)/d(?:ay)?=(\d\d?))/",
    re.IGNORECASE,
)
HOUR_FOLDER = re.compile(r"(?:(?:h|hh|hr|hour)=)?([01]?\d|2[0-3])/", re.IGNORECASE)
_NUMBERS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?<!\d)(\d{1,6})[-_ ]?of[-_ ]?(\d{1,6})(?![\da-z])",
        r"(?<![a-z])(?:part|shard|chunk)[-_. ]?(?:[mr]-)?(\d{1,6})(?![\da-z])",
        r"(?<!\d)(0{6}\d{3,6})\.",  # BigQuery
        r"^(?:data_)?(\d{1,3}|00\d{2,4})\.",
    )
]


class Number(NamedTuple):
    value: int
    total: int | None
    counts_from_zero: bool
    """Programs, which write many digits, do. People may start at 1."""
    series: str
    """What the names of one export's parts share."""


@dataclass(frozen=True)
class Named:
    days: Days
    is_part: bool
    day_folder: str = ""
    """The path up to and with the folder that gave the day, if one did."""
    above: str = ""
    """The path before that folder."""


def part_number(name: str) -> Number | None:
    folder, _, own = name.rpartition("/")
    own = _ISO_DAY.sub("#", own)
    for pattern in _NUMBERS:
        if found := pattern.search(own):
            total = int(found[2]) if pattern.groups > 1 else None
            series = f"{folder}/{own[: found.start(1)]}*{own[found.end(1) :].partition('.')[0]}"
            return Number(int(found[1]), total, len(found[1]) > 3, series)
    return None


def is_a_programs_part(name: str) -> bool:
    """Not `1.csv`, which a person may have numbered."""
    return any(pattern.search(_ISO_DAY.sub("#", name.rpartition("/")[2])) for pattern in _NUMBERS[:-1])


def days_named(name: str, source: Source) -> Named:
    """The file's own name wins over its folder, unless it is plainly a piece of that folder."""
    own, is_numbered = name.rpartition("/")[2], part_number(name) is not None
    in_name = _ISO_DAY.findall(own)
    if folders := list(_DAY_FOLDER.finditer(name)):
        found = folders[-1]
        is_piece = is_numbered and ("=" in found[0] or own.lower().startswith("part"))
        if not in_name or is_piece or HOUR_FOLDER.match(name, found.end()):
            if len({day := _as_day(found.groups()), *(_as_day(one.groups()) for one in folders)}) > 1:
                raise ReconError("the file is in folders that name different days; keep one in its path")
            return Named((day, day), True, name[: found.end()], name[: found.start()])
    days = list(map(_as_day, in_name))
    if source.covers == "until_name" and len(set(days)) != 1:
        raise ReconError(
            "`covers: until_name` needs one day in the file's name, the first that it does not cover, "
            "as in events_2026-03-08.csv, or a folder such as dt=2026-03-08"
        )
    # A third day, or an earlier second one, is more likely the day of the export than a day covered.
    if source.covers != "until_name" and (len(days) not in (1, 2) or days[0] > days[-1]):
        raise ReconError(
            "`covers: days_in_name` needs the day that the file covers in its name, or the first and then "
            "the last, as in events_2026-03-01.csv or events_2026-03-01_2026-03-07.csv, "
            "or a folder such as dt=2026-03-01"
        )
    return Named((days[0], days[-1]), is_numbered)


def _as_day(numbers: tuple[str | None, ...]) -> date:
    try:
        return date(*(int(number) for number in numbers if number))
    except ValueError:
        raise ReconError("a day in the file's name is not in the calendar; write year-month-day") from None


def period_of(days: Days, source: Source) -> Period:
    zone = ZoneInfo(source.timezone)
    if source.covers == "until_name":
        return None, start_of(days[0], zone)
    return start_of(days[0], zone), start_of(days[1] + timedelta(days=1), zone)


def coverage(name: str, source: Source) -> Period:
    """A part covers it only together with the others."""
    return period_of(days_named(name, source).days, source)
