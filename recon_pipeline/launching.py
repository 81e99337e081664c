"""Running jobs, the UI and workers, in the project's own Dagster instance."""

import logging
import os
import signal
import sys
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, NoReturn

from recon_pipeline.instance import dagster_home, open_instance, require_cluster, tracked_run
from recon_pipeline.ledger import Ledger
from recon_pipeline.records import Problem, Report
from recon_pipeline.settings import Project

if TYPE_CHECKING:
    from dagster import DagsterInstance, Definitions, ExecuteInProcessResult

    from recon_pipeline.erasing.choosing import Plan


def run_loop(project: Project, config: dict[str, Any] | None = None, *, replay_time: datetime | None = None) -> Report:
    """Execute the job `recon_loop` here, then `recon_erasure` if it has work. `config` is by asset."""
    from recon_pipeline.definitions import build_definitions
    from recon_pipeline.erasing.purging import unpurged_through

    settings, definitions = project.load_settings(), build_definitions(project, replay_time=replay_time)
    with open_instance(project) as instance:
        report = _execute(project, instance, definitions, "recon_loop", config)
        with Ledger.of(project).read() as reader:
            is_due = settings.retention or unpurged_through(reader)
        return report + _execute(project, instance, definitions, "recon_erasure") if is_due else report


def run_erasure(project: Project, words: Sequence[str]) -> tuple["Plan", Report]:
    """The words may be a customer's key, so they never become run config."""
    from recon_pipeline.definitions import build_definitions
    from recon_pipeline.defs.celery_shards import cluster_of
    from recon_pipeline.erasing.recording import erase

    with open_instance(project) as instance:
        plan = erase(Ledger.of(project), words, cluster_of(project, project.load_settings().workers, instance))
        return plan, _execute(project, instance, build_definitions(project), "recon_erasure")


def _execute(
    project: Project,
    instance: "DagsterInstance",
    definitions: "Definitions",
    job_name: str,
    config: dict[str, Any] | None = None,
) -> Report:
    run_config = {
        "ops": {asset: {"config": settings} for asset, settings in (config or {}).items()},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }
    job = definitions.resolve_job_def(job_name)
    with tracked_run(project, instance) as run_id:
        return _read_back(job.execute_in_process(run_config, instance=instance, raise_on_error=False, run_id=run_id))


def _read_back(result: "ExecuteInProcessResult") -> Report:
    def listed(metadata: Any, kind: str) -> list[str]:
        return list(metadata[kind].value) if kind in metadata else []

    def as_problems(messages: list[str]) -> list[Problem]:
        return [Problem(*message.partition(": ")[::2]) for message in messages]

    report = Report()
    for event in result.all_events:
        if event.is_successful_output:
            metadata = event.step_output_data.metadata
        elif event.is_step_materialization:
            metadata = event.step_materialization_data.materialization.metadata
        else:
            continue
        report.notes += listed(metadata, "notes")
        report.warnings += as_problems(listed(metadata, "warnings"))
        for name, count in metadata.items():
            if name.startswith("new ") and isinstance(count.value, int):
                report.counts[f"{event.step_key}: {name}"] = count.value
    report.notes, report.warnings = list(dict.fromkeys(report.notes)), list(dict.fromkeys(report.warnings))
    for check in result.get_asset_check_evaluations():
        report.problems += as_problems(listed(check.metadata, "problems"))
        report.warnings += as_problems(listed(check.metadata, "concerns"))
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        error = failure.error and (failure.error.cause or failure.error)
        cause = failure.user_failure_data.description if failure.user_failure_data else error and error.message
        report.problems.append(Problem(f"{event.step_key} stopped", str(cause).strip()))
    if not result.success and not report.problems:
        report.problems.append(Problem(result.job_def.name, "the job did not finish; its log is in `recon ui`"))
    return report


def serve_ui(project: Project, host: str, port: int) -> NoReturn:
    """Become `dagster dev`: the web server, and the daemon that runs the schedules and the sensors."""
    with open_instance(project):
        home = dagster_home(project)
    environment = os.environ | {
        "DAGSTER_HOME": str(home),
        "RECON_PROJECT": str(project.root),
        "RECON_HOME": str(project.home),
        "RECON_INBOX": str(project.inbox),
        # Dagster recommends `dg dev`, which needs a project file that an installed package does not have.
        "PYTHONWARNINGS": "ignore:Function `dev_command` is superseded",
    }
    # Started in the background, Dagster would inherit an ignored SIGINT and then ignore SIGTERM too.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.chdir(home)
    command = ["-m", "dagster", "dev", "-m", "recon_pipeline.definitions", "-h", host, "-p", str(port)]
    os.execve(sys.executable, [sys.executable, "-P", *command, "--log-level", "warning"], environment)


def serve_shards() -> None:
    """Be a Celery worker. It takes one shard at a time, since a shard uses every core."""
    require_cluster()
    from dagster_celery.tasks import create_task

    from recon_pipeline.defs.celery_shards import QUEUE, celery_app

    app = celery_app()
    # Acknowledging late keeps a busy worker from reserving the next shard, which would die with it.
    app.conf.update(task_acks_late=True, worker_prefetch_multiplier=1, worker_redirect_stdouts=False)
    create_task(app)
    logging.getLogger("celery.app.trace").setLevel(logging.WARNING)  # it would print each step's events
    alone = ["--without-mingle", "--without-gossip", "--without-heartbeat"]
    app.worker_main(
        ["worker", "--pool=solo", "--loglevel=INFO", f"--queues={QUEUE}", f"--hostname=recon-{os.getpid()}@%h", *alone]
    )
