"""The names of time zones, as they follow a time."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from recon_pipeline.formats.tables.cells import Unreadable

# CST, IST and BST each name several zones, so they count only as the source's own zone.
_HOURS_FROM_UTC = {
    "z": 0, "ut": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "mez": 1, "cest": 2, "mesz": 2, "eet": 2,
    "eest": 3, "sast": 2, "msk": 3, "wib": 7, "sgt": 8, "hkt": 8, "awst": 8, "jst": 9, "kst": 9, "acst": 9.5,
    "acdt": 10.5, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "brt": -3, "edt": -4, "est": -5, "cdt": -5,
    "mdt": -6, "mst": -7, "pdt": -7, "pst": -8, "akdt": -8, "akst": -9, "hst": -10,
}  # fmt: skip
ABBREVIATION = r"(?!(?:sat|oct|okt|sept?|set|out|mrt|aout)\b)(?:z|[a-z]{2,3}t|[ecmpu]t|utc|mes?z|msk|wib)"
PLACE = re.compile(r" ?[ \[(]([a-z]+(?:/[a-z][\w+-]*)+)[\])]?$")


class UnknownZone(Unreadable):
    def __init__(self) -> None:
        super().__init__(
            "names a time zone that is unknown or, like CST, stands for several. "
            "Set the source's `timezone` to the one that is meant, such as America/Chicago"
        )


@cache
def _places() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones()}


def zone_named(name: str, local: datetime, own: tzinfo) -> tzinfo:
    """`name` is in lower case, and `own` is the source's zone."""
    if "/" in name:
        if name not in _places():
            raise UnknownZone
        return ZoneInfo(_places()[name])
    # Some systems write the winter name all year.
    for moment in (local, local.replace(month=1, day=15), local.replace(month=7, day=15)):
        own_name = (own.tzname(moment) or "").lower()
        if name == own_name:
            return timezone(own.utcoffset(moment) or timedelta())
        if own_name in (f"{name[0]}st", f"{name[0]}dt") and name[1:] == "t":  # ET is EST or EDT
            return own
    if name not in _HOURS_FROM_UTC:
        raise UnknownZone
    return timezone(timedelta(hours=_HOURS_FROM_UTC[name]))
