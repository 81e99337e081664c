"""What to say of labels and events that are dated before their runs, and so reach none."""

from dataclasses import dataclass
from datetime import timedelta
from math import ceil

HOUR = timedelta(hours=1)
WIDEST_ZONE_GAP = 14 * HOUR
LEAST_SWAP = timedelta(days=20)
"""Reading a day as the month moves a row by 27 days or more, less its delay."""


@dataclass(frozen=True)
class EarlyRows:
    count: int
    among: int
    """Rows whose key some run has."""
    longest_gap: timedelta
    may_be_swapped: int
    """Those that are `LEAST_SWAP` early, on a day that could be a month."""

    def __str__(self) -> str:
        said = (
            f"{self.count:,} of {self.among:,} rows that have a run's key are dated before that run, and settle "
            "nothing. `observed_at` must name the column with the time of the outcome, not of the request"
        )
        if self.may_be_swapped >= 0.9 * self.count:
            return f"{said}. If day and month are swapped, set `dates`"
        if HOUR / 2 < self.longest_gap <= WIDEST_ZONE_GAP:
            return f"{said}. They are at most {ceil(self.longest_gap / HOUR)}h early: for local times, set `timezone`"
        return said
