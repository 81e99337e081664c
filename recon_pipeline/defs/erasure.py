"""The job that applies the retention period, and finishes every erasure."""

from typing import Any

import dagster as dg

from recon_pipeline.defs.celery_shards import cluster_of
from recon_pipeline.defs.jobs import QUIET
from recon_pipeline.defs.resources import LedgerResource
from recon_pipeline.defs.results import report_metadata, without_traceback
from recon_pipeline.erasing.purging import purge
from recon_pipeline.erasing.recording import erase_expired
from recon_pipeline.publishing.datasets import write_datasets
from recon_pipeline.publishing.feedback import write_feedback
from recon_pipeline.publishing.promotion import promote
from recon_pipeline.records import Report
from recon_pipeline.reporting.html.writing import rewrite_reports
from recon_pipeline.strict_yaml import to_timedelta


@dg.op(out=dg.Out(dg.Nothing))
@without_traceback
def erase_content(context: dg.OpExecutionContext, recon_ledger: LedgerResource) -> Any:
    """Erases runs past `retention`, and removes what is erased from every file and from LangSmith."""
    ledger, project, settings = recon_ledger.open(), recon_ledger.project, recon_ledger.settings()
    report = Report()
    if settings.retention:
        cluster = cluster_of(project, settings.workers, context.instance)
        if expired := erase_expired(ledger, to_timedelta(settings.retention), cluster):
            report.notes.append(f"{expired:,} runs are older than {settings.retention}, and their content is erased.")

    def rewrite_outputs() -> None:
        promote(ledger, project.datasets_folder)
        rewrite_reports(ledger, project.root)

    report += purge(ledger, project, rewrite_outputs)
    if settings.may_write("datasets"):
        report += write_datasets(ledger)
    if settings.langsmith and settings.may_write("feedback"):
        report += write_feedback(ledger, settings.langsmith)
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
