"""Dates and times in their usual spellings."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from recon_pipeline.config.sources import Source
from recon_pipeline.formats.tables.cells import (
    NESTED,
    SHEET_ERROR,
    Unreadable,
    choose_format,
    first_lines,
    fold,
    parse_each,
)
from recon_pipeline.formats.tables.zones import ABBREVIATION, PLACE, UnknownZone, zone_named

_ORDERS = ("dmy", "mdy")
_MONTH_NAMES = (
    "january januar janner janvier enero gennaio januari janeiro",
    "february februar fevrier febrero febbraio februari fevereiro",
    "march marz maerz mrz mars marzo maart mrt marco",
    "april avril abril aprile",
    "may mai mayo maggio mei maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"  # juin or juillet
}
_FILLER = re.compile(
    r"(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?|(mon|diens|donners|frei|sams|sonn)tag|mittwoch"
    r"|mo|di|mi|do|fr|sa|so|st|nd|rd|th|er|of|de|at|um|uhr|a|t|[年月日]"
)
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:\d\d)?")
_CLOCK = re.compile(
    r"(?<![\d:])(?P<hour>\d\d?)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?|(?= ?[ap]\.?m\b))"
    r"(?: ?(?P<half>[ap])\.? ?m\b\.?)?(?: uhr)?"
    rf"(?: ?[(\[]?(?P<zone>{ABBREVIATION})\b)?"
    r"(?: ?(?P<sign>[-+])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?\b(?: ?[(\[].*[)\]]| [a-z]{3,4}$)?)?"
    r"(?:\[utc\]|[)\]])?"
)
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:t?(\d\d)(\d\d)(\d\d)(z?))?")
_DOT_NET = re.compile(r"\\?/date\((-?\d{1,15})(?:([-+])([01]\d):?([0-5]\d))?\)\\?/")
_CLOCK_DIRECTIVE = re.compile(r"%[HIXc]")
_FULL_YEAR = re.compile(r"\d{4}(?<!:\d\d[-+]\d{4})(?<!:\d\d [-+]\d{4})")  # and not an offset
_COUNT = re.compile(r"\d+([.,]\d+)?")
_EPOCH_SECONDS = (631_152_000, 4_102_444_800)  # 1990 to 2100
_SHEET_DAYS = (32_874, 73_051)  # the same years, counted as spreadsheets do


def readings(cell: str, zone: tzinfo = UTC) -> dict[str, date]:
    """What a cell means under each order of day and month that fits it: a date, or a datetime."""
    try:
        return _readings(cell, zone)
    except UnknownZone:
        return {}


def is_time(cell: str, dates: str | None) -> bool:
    """Whether a cell is a date or time, even if its zone is unknown. `dates` is the source's setting."""
    try:
        return bool(_readings(cell, UTC) or (dates and dates not in _ORDERS and _by_pattern(cell, dates)))
    except UnknownZone:
        return True


def _readings(cell: str, zone: tzinfo) -> dict[str, date]:
    if _ISO_TIME.fullmatch(cell):
        with suppress(ValueError):
            return dict.fromkeys(_ORDERS, datetime.fromisoformat(cell))
    text = fold(cell) if len(cell) < 100 else ""
    if compact := _COMPACT.fullmatch(text):
        year, month, day, hour, minute, second, utc = compact.groups()
        text = f"{year}-{month}-{day}" + (f" {hour}:{minute}:{second}{utc}" if hour else "")
    if _COUNT.fullmatch(text):
        counted = _from_count(float(text.replace(",", ".")))
        return dict.fromkeys(_ORDERS, counted) if counted else {}
    if place := PLACE.search(text) if ":" in text else None:
        text = text[: place.start()]
    try:
        if stamp := _DOT_NET.fullmatch(text):
            moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=int(stamp[1]))
            return dict.fromkeys(_ORDERS, moment.astimezone(_offset(*stamp.groups()[1:])))
        if not (clock := _CLOCK.search(text)):
            return _days(text)
        days = _days(f"{text[: clock.start()]} {text[clock.end() :]}")
        return {order: _at(day, clock, place[1] if place else None, zone) for order, day in days.items()}
    except UnknownZone:
        raise
    except (ValueError, OverflowError):
        return {}


def _from_count(count: float) -> date | None:
    if _SHEET_DAYS[0] <= count < _SHEET_DAYS[1]:
        moment = datetime.combine(date(1899, 12, 30), time()) + timedelta(seconds=round(count * 86_400))
        return moment.date() if count.is_integer() else moment
    for per_second in (1, 1e3, 1e6, 1e9):
        if _EPOCH_SECONDS[0] <= count / per_second < _EPOCH_SECONDS[1]:
            return datetime.fromtimestamp(count / per_second, UTC)
    return None


def _days(text: str) -> dict[str, date]:
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
    parts = [part for part in re.findall(r"\d+|[^\d\s,./'‐-―-]+", unaccented) if not _FILLER.fullmatch(part)]
    numbers = [part for part in parts if part.isdecimal()]
    months = [str(_MONTHS[part]) for part in parts if part in _MONTHS]
    if len(parts) != 3 or len(numbers) + len(months) != 3 or len(months) > 1:
        return {}
    if months:
        day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
        candidates = dict.fromkeys(_ORDERS, (year, months[0], day))
    elif len(numbers[0]) == 4:
        candidates = dict.fromkeys(_ORDERS, (numbers[0], numbers[1], numbers[2]))
    else:
        first, second, year = numbers
        candidates = {"dmy": (year, second, first), "mdy": (year, first, second)}
    days = {}
    for order, (year, month, day) in candidates.items():
        with suppress(ValueError, OverflowError):
            days[order] = date(_year(year), int(month), int(day))
    return days


def _year(digits: str) -> int:
    if len(digits) not in (2, 4):
        raise ValueError("not a year")
    return int(digits) + (0 if len(digits) == 4 else 2000 if int(digits) < 69 else 1900)


def _at(day: date, clock: re.Match[str], place: str | None, zone: tzinfo) -> datetime:
    hour, minute, second = (int(clock[part] or 0) for part in ("hour", "minute", "second"))
    if clock["half"]:
        if hour > 12:
            raise ValueError("not an hour of a twelve-hour clock")
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    if (hour, minute, second) == (24, 0, 0):
        day, hour = day + timedelta(days=1), 0
    microsecond = int((clock["fraction"] or "").ljust(6, "0")[:6])
    local = datetime.combine(day, time(hour, minute, second, microsecond))
    if clock["sign"]:
        return local.replace(tzinfo=_offset(clock["sign"], clock["hours"], clock["minutes"]))
    if place and clock["zone"]:
        zone = zone_named(place, local, zone)
    name = clock["zone"] or place
    return local.replace(tzinfo=zone_named(name, local, zone)) if name else local


def _offset(sign: str | None, hours: str | None, minutes: str | None) -> tzinfo:
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    return timezone(-offset if sign == "-" else offset)


def _by_pattern(cell: str, pattern: str) -> date | None:
    try:
        moment = datetime.strptime(cell, pattern)  # noqa: DTZ007
    except ValueError:
        return None
    return moment if _CLOCK_DIRECTIVE.search(pattern) else moment.date()


def _parse_by_pattern(cell: str, pattern: str, zone: tzinfo) -> date:
    if moment := _by_pattern(cell, pattern):
        return moment
    # A workbook's own dates and ISO times are still read, but nothing that could mean two days.
    found = _readings(cell, zone) if _FULL_YEAR.search(cell) else {}
    if len(found) < len(_ORDERS) or len(set(found.values())) > 1:
        raise Unreadable("does not fit the pattern in the source's `dates`")
    return found["dmy"]


def _why_unreadable(cell: str) -> str:
    if cell[0] in "[{" and cell[-1] in "]}":
        return NESTED
    if SHEET_ERROR.fullmatch(cell):
        return "holds a spreadsheet error"
    if not any(map(str.isdigit, cell)):
        return "is not a date or time: it has no digits"
    if _CLOCK.fullmatch(fold(cell)):
        return "is a time of day without a date; name a column that has both"
    return (
        "is not a date or time in a known spelling. "
        'If it is one, give the source its pattern, as in `dates: "%d.%m.%Y %H.%M"`'
    )


def parse_times(column: str, lines: list[int], cells: list[str], source: Source) -> list[date | Unreadable | None]:
    """A date for each bare date, and a datetime, with a zone only if the cell has one, for each time."""
    zone = ZoneInfo(source.timezone)
    if (pattern := source.dates) and pattern not in _ORDERS:
        return parse_each(cells, lambda cell: _parse_by_pattern(cell, pattern, zone))
    if all(map(_ISO_TIME.fullmatch, filter(None, cells))):
        with suppress(ValueError):
            return [datetime.fromisoformat(cell) if cell else None for cell in cells]
    texts = first_lines(lines, cells)
    meanings = {text: readings(text, zone) for text in texts}
    advice = "Set `dates: dmy` (day first) or `dates: mdy` (month first) on the source"
    by_line = zip(texts.values(), meanings.values(), strict=True)
    order = choose_format(by_line, column, "dates", source.dates, advice)

    def parse(cell: str) -> date:
        if not (found := meanings.get(cell) or _readings(cell, zone)):
            raise Unreadable(_why_unreadable(cell))
        return found[order] if order in found else next(iter(found.values()))

    return parse_each(cells, parse)


def start_of(day: date, zone: tzinfo) -> datetime:
    return datetime.combine(day, time(), zone).astimezone(UTC)


def observed(moment: date, zone: tzinfo) -> tuple[datetime, datetime | None] | Unreadable:
    """When a row was observed, in UTC, and for a bare date also the start of its day."""
    if not 1970 < moment.year < 2200:
        return Unreadable("is a placeholder for no date: its year is not between 1971 and 2199")
    if isinstance(moment, datetime):
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC), None
    return start_of(moment + timedelta(days=1), zone) - timedelta(microseconds=1), start_of(moment, zone)


def calendar_day(moment: date, zone: tzinfo) -> date:
    """The day as written. Systems store a local midnight in UTC, so UTC goes back to the source's zone."""
    if not isinstance(moment, datetime):
        return moment
    in_utc = moment.utcoffset() == timedelta(0) and 1 < moment.year < 9999
    # Midnight in UTC is how other systems store a bare date.
    return (moment.astimezone(zone) if in_utc and moment.time() != time() else moment).date()
