"""Naming a wrong clock, leaving the record by which later jobs can tell, and saying how far it may be ahead."""

from datetime import timedelta

from recon_pipeline.core.records import Problem, Report
from recon_pipeline.ledger import Ledger, Reader, Table
from recon_pipeline.ledger.clock import JUST_NOW, MONTHLY_GAP, OLD_BACKFILL, TOLERANCE, is_slow, last_time

HEARTBEAT = timedelta(hours=20)
USUAL_GAP = timedelta(days=2)
WEEKLY_GAP = timedelta(days=8)
PROBATION = timedelta(days=7)

# From each batch to the next, and from the last to `$now`.
_STEPS = """SELECT recorded_at AS reached, recorded_at - lag(recorded_at) OVER (ORDER BY batch) AS step
FROM (SELECT batch, recorded_at FROM $times UNION ALL SELECT max(batch) + 1, $now FROM batches)"""


def check_clock(ledger: Ledger, *, heartbeat: bool = False) -> Report:
    """With `heartbeat`, a job on an idle ledger leaves its time there, so that the idleness is no jump."""
    with ledger.write("clock_readings") as batch:
        last, clock = last_time(batch), ledger.clock()
        report = Report(warnings=_warnings(Reader(batch.db, clock)))
        if last and (batch.now < last or (batch.now - last > HEARTBEAT and (heartbeat or report.warnings))):
            batch.append("clock_readings", [{"clock": clock}])
    return report


def _warnings(reader: Reader) -> list[Problem]:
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
    if ahead := [step for step in steps if step > MONTHLY_GAP]:
        cause = f"{says}, {ahead[-1].days:,} days after the last job. If that is wrong, set it right and run again"
        return [Problem("clock", cause)]
    return []


def unproven_time(reader: Reader) -> timedelta:
    """How far the clock may be ahead. What cannot be undone waits until that is ruled out.

    Two things vouch for a gap between jobs: a run that started after it, and a week in which nobody set the clock
    back. A short gap needs one of them, and a long gap both.
    """
    query = "SELECT max(started_at) FROM spans WHERE is_root AND started_at <= $limit"
    newest, unproven = reader.value(query, limit=reader.now + TOLERANCE), timedelta()
    gaps = reader.column(
        f"SELECT (reached, step) FROM ({_STEPS}) WHERE step > $usual", times=Table("batch_times"), usual=USUAL_GAP
    )
    first = reader.value("SELECT min(recorded_at) FROM batch_times")
    if newest and first - newest > OLD_BACKFILL:  # there is no earlier job to go by
        gaps.append((first, first - newest))
    for reached, gap in gaps:
        vouchers = (bool(newest) and newest > reached - USUAL_GAP, reached <= reader.now - PROBATION)
        if not (any(vouchers) if gap <= WEEKLY_GAP else all(vouchers)):
            unproven += gap
    return unproven
