"""Running jobs from a command, in the project's own Dagster instance."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from recon_pipeline.config.settings import Project
from recon_pipeline.core.records import Report
from recon_pipeline.defs.instance import open_instance
from recon_pipeline.defs.killed_runs import tracked_run
from recon_pipeline.defs.origin import of_the_location
from recon_pipeline.ledger import Ledger

if TYPE_CHECKING:
    from dagster import AssetKey, DagsterInstance, Definitions

    from recon_pipeline.upkeep.erasure.choosing import Plan


def run_loop(project: Project, config: dict[str, Any] | None = None, *, replay_time: datetime | None = None) -> Report:
    """Execute the job `recon_loop` here, then `recon_erasure` if it has work. `config` is by asset."""
    from recon_pipeline.definitions import build_definitions
    from recon_pipeline.upkeep.erasure.purging import unpurged_through

    settings, definitions = project.load_settings(), build_definitions(project, replay_time=replay_time)
    with open_instance(project) as instance:
        report = _execute(project, instance, definitions, "recon_loop", config)
        with Ledger.of(project).read() as reader:
            is_due = settings.retention or unpurged_through(reader)
        return report + _execute(project, instance, definitions, "recon_erasure") if is_due else report


def settle_again(project: Project) -> Report:
    """Settling and all that follows from it, with nothing new taken in."""
    from dagster import AssetSelection

    from recon_pipeline.definitions import build_definitions

    definitions = build_definitions(project)
    assets = AssetSelection.assets("reconciliations").downstream().resolve(definitions.resolve_asset_graph())
    with open_instance(project) as instance:
        return _execute(project, instance, definitions, "recon_loop", assets=list(assets))


def run_erasure(project: Project, words: Sequence[str], same_text: bool) -> tuple["Plan", Report]:
    """The words may be a customer's key, so they never become run config."""
    from recon_pipeline.definitions import build_definitions
    from recon_pipeline.defs.celery.job import cluster_of
    from recon_pipeline.upkeep.erasure.recording import erase

    with open_instance(project) as instance:
        plan = erase(
            Ledger.of(project), words, same_text, cluster_of(project, project.load_settings().workers, instance)
        )
        return plan, _execute(project, instance, build_definitions(project), "recon_erasure")


def _execute(
    project: Project,
    instance: "DagsterInstance",
    definitions: "Definitions",
    job_name: str,
    config: dict[str, Any] | None = None,
    assets: Sequence["AssetKey"] | None = None,
) -> Report:
    from recon_pipeline.defs.results import read_back

    run_config = {
        "ops": {asset: {"config": settings} for asset, settings in (config or {}).items()},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }
    job = definitions.resolve_job_def(job_name)
    with tracked_run(project, instance) as run_id, of_the_location(instance, job_name):
        return read_back(
            job.execute_in_process(
                run_config, instance=instance, raise_on_error=False, run_id=run_id, asset_selection=assets
            )
        )
