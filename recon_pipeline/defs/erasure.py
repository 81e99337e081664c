"""The job that applies the retention period, and finishes every erasure."""

from typing import Any

import dagster as dg

from recon_pipeline.defs import steps
from recon_pipeline.defs.jobs import QUIET
from recon_pipeline.defs.resources import LedgerResource
from recon_pipeline.defs.results import report_metadata, without_traceback
from recon_pipeline.defs.telling import tell


@dg.op(out=dg.Out(dg.Nothing), description=steps.erase_content.__doc__)
@without_traceback
def erase_content(context: dg.OpExecutionContext, recon_ledger: LedgerResource) -> Any:
    report = steps.erase_content(recon_ledger.job(context.instance))
    tell("erase_content", report)
    if report.problems:
        raise dg.Failure("; ".join(map(str, report.problems)), metadata=report_metadata(report), allow_retries=False)
    return dg.Output(None, metadata=report_metadata(report))


@dg.job(executor_def=dg.in_process_executor)
def recon_erasure() -> None:
    """Apply the retention period, and finish any erasure that was interrupted. `recon erase` executes this job."""
    erase_content()


recon_nightly = dg.ScheduleDefinition(
    name="recon_nightly",
    job=recon_erasure,
    run_config=QUIET,
    cron_schedule="30 0 * * *",
    default_status=dg.DefaultScheduleStatus.RUNNING,
    description="The retention period moves on at midnight UTC.",
)
