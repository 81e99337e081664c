"""Telling a wrong clock from the passing of time, by the ledger's history and the times that runs bring."""

from datetime import datetime, timedelta

from recon_pipeline.core.records import Problem
from recon_pipeline.ledger.reader import Reader, Table

TOLERANCE = timedelta(hours=25)
"""A clock that is set back by no more than this is waited for."""
USUAL_GAP = timedelta(days=2)
LONG_GAP = timedelta(days=35)
"""Longer than between monthly jobs."""
OLD_BACKFILL = timedelta(days=90)
PROBATION = timedelta(days=7)
JUST_NOW = timedelta(hours=1)

# From each batch to the next, and from the last to `$now`.
_STEPS = """SELECT recorded_at AS reached, recorded_at - lag(recorded_at) OVER (ORDER BY batch) AS step
FROM (SELECT batch, recorded_at FROM $times UNION ALL SELECT max(batch) + 1, $now FROM batches)"""


def is_slow(reader: Reader, last: datetime | None) -> bool:
    """Whether the clock is far behind the last batch, and it is the clock that is wrong.

    The batches are wrong instead if they stand apart in the future, and most runs do not.
    """
    if not last or reader.now >= last - TOLERANCE:
        return False
    batches_ran_ahead = reader.value(
        """SELECT min(recorded_at) - $now > max(recorded_at) - min(recorded_at)
            AND coalesce((SELECT quantile_disc(started_at, 0.5) FROM spans WHERE is_root) <= $limit, true)
        FROM batch_times WHERE recorded_at > $limit""",
        limit=reader.now + TOLERANCE,
    )
    return not batches_ran_ahead


def time_of_next_batch(reader: Reader, last: datetime | None) -> datetime:
    """Times rise from batch to batch, except where a clock that ran ahead is right again."""
    if not last or (reader.now < last - TOLERANCE and not is_slow(reader, last)):
        return reader.now
    return max(reader.now, last + timedelta(microseconds=1))


def last_time(reader: Reader) -> datetime | None:
    last: datetime | None = reader.value("SELECT arg_max(recorded_at, batch) FROM batches")
    return last


def clock_warnings(reader: Reader) -> list[Problem]:
    says, last = f"it says {reader.now:%Y-%m-%d %H:%M} UTC", last_time(reader)
    if is_slow(reader, last):
        return [Problem("clock", f"{says}, but the ledger goes on until {last:%Y-%m-%d %H:%M}. Set it right")]
    steps = reader.column(
        f"SELECT step FROM ({_STEPS}) WHERE reached BETWEEN $now - $recent AND $now + $recent AND step IS NOT NULL",
        times=Table("batches"),
        recent=JUST_NOW,
    )
    if back := [-step for step in steps if -step > TOLERANCE]:
        cause = f"an earlier job ran under a clock {back[-1].days:,} days ahead. What it recorded counts from now"
        return [Problem("clock", cause)]
    if ahead := [step for step in steps if step > LONG_GAP]:
        cause = f"{says}, {ahead[-1].days:,} days after the last job. If that is wrong, set it right and run again"
        return [Problem("clock", cause)]
    return []


def unproven_time(reader: Reader) -> timedelta:
    """How far the clock may be ahead. What cannot be undone waits until that is ruled out.

    A gap between jobs counts for a week, unless it is short and runs started at its end. It counts for longer
    while the runs that come in started well before its end.
    """
    [runs] = reader.rows(
        """SELECT max(started_at) AS newest, max(recorded_at) AS last_arrival
        FROM spans JOIN batch_times USING (batch) WHERE is_root AND started_at <= $limit""",
        limit=reader.now + TOLERANCE,
    )
    newest, unproven = runs["newest"], timedelta()
    keep_coming = newest and runs["last_arrival"] > reader.now - PROBATION
    gaps = reader.column(
        f"SELECT (reached, step) FROM ({_STEPS}) WHERE step > $usual", times=Table("batch_times"), usual=USUAL_GAP
    )
    first = reader.value("SELECT min(recorded_at) FROM batch_times")
    if newest and first - newest > OLD_BACKFILL:  # there is no earlier job to go by
        gaps.append((first, first - newest))
    for reached, gap in gaps:
        is_witnessed = gap <= LONG_GAP and newest and newest > reached - USUAL_GAP
        is_contradicted = keep_coming and newest < reached - USUAL_GAP
        if is_contradicted or (reached > reader.now - PROBATION and not is_witnessed):
            unproven += gap
    return unproven
