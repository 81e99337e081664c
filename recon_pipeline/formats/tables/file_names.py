"""The stretch of time for which a file of events is complete, as its name states it."""

import re
from datetime import date, datetime, timedelta
from pathlib import PurePath
from zoneinfo import ZoneInfo

from recon_pipeline.config.sources import Source
from recon_pipeline.core.errors import ReconError
from recon_pipeline.formats.tables.times import start_of

_ISO_DAY = re.compile(r"(?<!\d)(?:19|20)\d\d-\d\d-\d\d(?!\d)")


def coverage(name: str, source: Source) -> tuple[datetime | None, datetime]:
    """From (None: from the beginning) and until, in UTC. The end is not included."""
    zone = ZoneInfo(source.timezone)
    try:
        days = [date.fromisoformat(day) for day in _ISO_DAY.findall(PurePath(name).name)]
    except ValueError:
        raise ReconError("a day in the file's name is not in the calendar; write year-month-day") from None
    if source.covers == "until_name":
        if len(set(days)) != 1:
            raise ReconError(
                "`covers: until_name` needs one day in the file's name, the first that it does not cover, "
                "as in events_2026-03-08.csv"
            )
        return None, start_of(days[0], zone)
    # A third day, or an earlier second one, is more likely the day of the export than a day covered.
    if len(days) not in (1, 2) or days[0] > days[-1]:
        raise ReconError(
            "`covers: days_in_name` needs the day that the file covers in its name, or the first and then "
            "the last, as in events_2026-03-01.csv or events_2026-03-01_2026-03-07.csv"
        )
    return start_of(days[0], zone), start_of(days[-1] + timedelta(days=1), zone)
