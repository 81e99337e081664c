"""The jobs, and the schedule that runs the whole loop."""

import dagster as dg

GROWING_SECONDS = 5
"""A file that changed more recently than this may still be being written."""

QUIET = {"loggers": {"console": {"config": {"log_level": "WARNING"}}}}
"""For the terminal of `recon ui`. The event log keeps everything."""

_LOOP = dg.AssetSelection.assets("contract_snapshots", "production_runs", "delayed_outcomes", "review_labels")
_OUTCOMES = dg.AssetSelection.assets("delayed_outcomes", "review_labels")

recon_loop = dg.define_asset_job(
    "recon_loop",
    _LOOP.downstream(),
    description="The whole loop, from contracts and runs to datasets. `recon run` executes this job.",
    executor_def=dg.in_process_executor,
)
recon_outcomes = dg.define_asset_job(
    "recon_outcomes",
    _OUTCOMES.downstream(),
    description="Ingest ground truth, settle runs against it, and publish what changed.",
    executor_def=dg.in_process_executor,
)


def leaving_growing_files(job: str) -> dict[str, object]:
    readers = ["delayed_outcomes", "review_labels", *(["production_runs"] if job == recon_loop.name else [])]
    return {"ops": {asset: {"config": {"quiet_for": GROWING_SECONDS}} for asset in readers}, **QUIET}


recon_hourly = dg.ScheduleDefinition(
    name="recon_hourly",
    job=recon_loop,
    cron_schedule="0 * * * *",
    run_config=leaving_growing_files(recon_loop.name),
    default_status=dg.DefaultScheduleStatus.RUNNING,
    description="Windows close, and LangSmith gains runs, without any file landing.",
)
