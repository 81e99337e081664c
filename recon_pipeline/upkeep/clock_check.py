"""Naming a wrong clock, and leaving the record by which later jobs can tell."""

from datetime import timedelta

from recon_pipeline.core.records import Report
from recon_pipeline.ledger import Ledger, Reader
from recon_pipeline.ledger.clock import clock_warnings, last_time

HEARTBEAT = timedelta(hours=20)


def check_clock(ledger: Ledger, *, heartbeat: bool = False) -> Report:
    """With `heartbeat`, a job on an idle ledger leaves its time there, so that the idleness is no jump."""
    with ledger.write("clock_readings") as batch:
        last, clock = last_time(batch), ledger.clock()
        report = Report(warnings=clock_warnings(Reader(batch.db, clock)))
        if last and (batch.now < last or (batch.now - last > HEARTBEAT and (heartbeat or report.warnings))):
            batch.append("clock_readings", [{"clock": clock}])
    return report
