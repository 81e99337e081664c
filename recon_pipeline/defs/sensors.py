"""Sensors that start a job when a file lands. They only say when to look: the ledger says what is new."""

import json
import time
from collections.abc import Iterable
from pathlib import Path

import dagster as dg

from recon_pipeline.config.settings import RUNS_FOLDER
from recon_pipeline.core.files import changed_at, inbox_files
from recon_pipeline.defs.jobs import GROWING_SECONDS, leaving_growing_files, recon_loop, recon_outcomes
from recon_pipeline.defs.resources import LedgerResource

INTERVAL_SECONDS = 5
RETRY_SECONDS = 300
"""After this long a failed job is started again, and one that never ended is no longer waited for."""


@dg.sensor(
    job=recon_outcomes,
    minimum_interval_seconds=INTERVAL_SECONDS,
    default_status=dg.DefaultSensorStatus.RUNNING,
)
def recon_outcome_files(
    context: dg.SensorEvaluationContext, recon_ledger: LedgerResource
) -> dg.RunRequest | dg.SkipReason:
    """Settles runs when an outcome file or a review sheet has landed and stopped growing, or recon.yaml changed."""
    project = recon_ledger.project
    files = inbox_files(project.inbox, GROWING_SECONDS)
    paths = [path for name, path in files.items() if not name.startswith(f"{RUNS_FOLDER}/")]
    fixable = [project.settings_file] if paths and project.settings_file.exists() else []
    return _request(context, recon_outcomes.name, [*paths, *fixable])


@dg.sensor(job=recon_loop, minimum_interval_seconds=INTERVAL_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING)
def recon_run_exports(
    context: dg.SensorEvaluationContext, recon_ledger: LedgerResource
) -> dg.RunRequest | dg.SkipReason:
    """Runs the whole loop when a run export has landed and stopped growing."""
    files = inbox_files(recon_ledger.project.inbox / RUNS_FOLDER, GROWING_SECONDS)
    return _request(context, recon_loop.name, files.values())


def _request(context: dg.SensorEvaluationContext, job: str, paths: Iterable[Path]) -> dg.RunRequest | dg.SkipReason:
    changes = [changed_at(path) for path in paths]
    seen_count, seen_change = json.loads(context.cursor or "[0, 0]")
    is_news = len(changes) > seen_count or max(changes, default=0) > seen_change
    for last in context.instance.get_run_records(dg.RunsFilter(job_name=job), limit=1):
        is_recent = time.time() - last.update_timestamp.timestamp() < RETRY_SECONDS
        if is_recent and not last.dagster_run.is_finished:
            return dg.SkipReason("The job is running.")
        is_news |= bool(changes) and not is_recent and last.dagster_run.status == dg.DagsterRunStatus.FAILURE
    context.update_cursor(json.dumps([len(changes), max([*changes, seen_change])]))
    return dg.RunRequest(run_config=leaving_growing_files(job)) if is_news else dg.SkipReason("No new file.")
