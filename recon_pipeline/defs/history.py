"""Keeping the project's own Dagster instance to a bounded size. The evidence is in the ledger."""

from pathlib import Path

import dagster as dg
from sqlalchemy import column, table

from recon_pipeline.config.settings import Project
from recon_pipeline.defs.instance import dagster_home
from recon_pipeline.ledger import Ledger

JOBS = ("recon_loop", "recon_outcomes", "recon_erasure", "recon_shards", "__ASSET_JOB")
MOST_AT_ONCE = 50
"""Of each job, so that a year's backlog holds up no job for long."""
_ENDED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]
_CHECK_RESULTS = table("asset_check_executions", column("run_id"))


def drop_old_runs(project: Project, instance: dg.DagsterInstance) -> None:
    home = dagster_home(project)
    if instance.is_ephemeral or Path(instance.root_directory).resolve() != home.resolve():
        return  # another deployment's history is not ours to cut
    keep = project.load_settings().keep_jobs
    if instance.get_runs_count() <= keep:
        return
    with Ledger.of(project).exclusively("dagster"):
        for job in JOBS:
            latest_first = instance.get_run_ids(dg.RunsFilter(job_name=job, statuses=_ENDED))
            for run_id in latest_first[keep:][-MOST_AT_ONCE:]:
                _drop(instance, home, run_id)


def _drop(instance: dg.DagsterInstance, home: Path, run_id: str) -> None:
    """Dagster's `delete_run` leaves the results of checks and the run's SQLite file. The run itself goes last."""
    events = instance.event_log_storage
    events.delete_events(run_id)
    with events.index_connection() as connection:  # type: ignore[attr-defined]
        connection.execute(_CHECK_RESULTS.delete().where(_CHECK_RESULTS.c.run_id == run_id))
    for suffix in ("", "-wal", "-shm"):
        (home / "history/runs" / f"{run_id}.db{suffix}").unlink(missing_ok=True)
    instance.run_storage.delete_run(run_id)
