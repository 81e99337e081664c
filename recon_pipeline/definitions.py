"""The Dagster definitions. They load without reading recon.yaml and without any key."""

from datetime import datetime

import dagster as dg

from recon_pipeline.config.settings import Project
from recon_pipeline.defs import alerts, assets, checks, erasure, jobs, sensors
from recon_pipeline.defs.resources import resources_for


def build_definitions(project: Project | str | None = None, *, replay_time: datetime | None = None) -> dg.Definitions:
    """Assets, checks, jobs, schedule and sensors for a project folder, to merge into other definitions."""
    located = project if isinstance(project, Project) else Project.locate(project)
    return dg.Definitions(
        assets=dg.load_assets_from_modules([assets]),
        asset_checks=dg.load_asset_checks_from_modules([checks]),
        jobs=[jobs.recon_loop, jobs.recon_outcomes, erasure.recon_erasure],
        schedules=[jobs.recon_hourly, erasure.recon_nightly],
        sensors=[sensors.recon_outcome_files, sensors.recon_run_exports, alerts.recon_failures],
        resources=resources_for(located, replay_time),
    )


def standalone(project: Project | None = None) -> dg.Definitions:
    # Dagster's default starts a process for each asset, which takes ten times as long as the work.
    return dg.Definitions.merge(build_definitions(project), dg.Definitions(executor=dg.in_process_executor))


defs = standalone()
