"""Telling a wrong clock from the passing of time, by the ledger's history and the times that runs bring."""

from datetime import datetime, timedelta

from recon_pipeline.ledger.reader import Reader

TOLERANCE = timedelta(hours=25)
"""A clock that is set back by no more than this is waited for."""
MONTHLY_GAP = timedelta(days=35)
OLD_BACKFILL = timedelta(days=90)
JUST_NOW = timedelta(hours=1)
MISDATED = 0.01
"""The share of runs and rows that may carry a wrong date."""


def is_slow(reader: Reader, last: datetime | None) -> bool:
    """Whether the clock is far behind the last batch, and it is the clock that is wrong.

    The batches are wrong instead if they stand apart in the future, and the runs and rows that they brought do not.
    """
    if not last or reader.now >= last - TOLERANCE:
        return False
    [ahead] = reader.rows(
        """WITH ahead AS (
            SELECT *, recorded_at - lag(recorded_at) OVER (ORDER BY batch) AS step
            FROM batch_times WHERE recorded_at > $limit
        ),
        brought AS (
            SELECT started_at AS dated FROM spans SEMI JOIN ahead USING (batch) WHERE is_root
            UNION ALL SELECT coalesce(day_start, observed_at) FROM delivered_rows SEMI JOIN ahead USING (batch)
        )
        SELECT min(recorded_at) - $now AS distance, min(batch) > 1 AS follows_history,
            to_seconds(coalesce(sum(epoch(least(step, $monthly))) FILTER (step IS NOT NULL), 0)) AS lasted,
            (SELECT coalesce(avg((dated BETWEEN $limit AND $last)::INTEGER), 0) FROM brought) AS share_later
        FROM ahead""",
        limit=reader.now + TOLERANCE,
        last=last + TOLERANCE,
        monthly=MONTHLY_GAP,
    )
    # The application may have run under the same wrong clock.
    is_leap = ahead["follows_history"] and ahead["distance"] > OLD_BACKFILL
    return bool(ahead["distance"] <= ahead["lasted"] or (ahead["share_later"] > MISDATED and not is_leap))


def slow_start(reader: Reader) -> datetime | None:
    """When the first job ended, if its clock was behind its own runs and has caught up. No history could warn it."""
    ended: datetime | None = reader.value(
        """SELECT any_value(ended) FROM spans JOIN batches USING (batch),
            (SELECT arg_min(recorded_at, batch) + $job AS ended FROM batches)
        WHERE is_root AND recorded_at <= ended
        HAVING quantile_disc(started_at, 0.5) BETWEEN any_value(ended) + $tolerance AND $now""",
        job=JUST_NOW,
        tolerance=TOLERANCE,
    )
    return ended


def time_of_next_batch(reader: Reader, last: datetime | None) -> datetime:
    """Times rise from batch to batch, except where a clock that ran ahead is right again."""
    if not last or (reader.now < last - TOLERANCE and not is_slow(reader, last)):
        return reader.now
    return max(reader.now, last + timedelta(microseconds=1))


def last_time(reader: Reader) -> datetime | None:
    last: datetime | None = reader.value("SELECT arg_max(recorded_at, batch) FROM batches")
    return last
