"""Running the loop, and the UI, in the project's own Dagster instance."""

import os
import signal
import sys
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from recon_pipeline.files import written_whole
from recon_pipeline.ledger import Ledger
from recon_pipeline.records import Problem, Report
from recon_pipeline.settings import Project

if TYPE_CHECKING:
    from dagster import DagsterInstance, ExecuteInProcessResult


def dagster_home(project: Project) -> Path:
    home = project.home / "dagster"
    if not (home / "dagster.yaml").exists():
        with written_whole(home / "dagster.yaml") as draft:
            draft.write_bytes(files("recon_pipeline").joinpath("dagster.yaml").read_bytes())
    return home


def open_instance(project: Project) -> "DagsterInstance":
    from dagster import DagsterInstance

    # Dagster creates its tables on first use, and two processes doing so at once fail.
    with Ledger.of(project, create=True).exclusively("dagster"):
        return DagsterInstance.from_config(str(dagster_home(project)))


def run_loop(project: Project, config: dict[str, Any] | None = None, *, replay_time: datetime | None = None) -> Report:
    """Execute the job `recon_loop` here. `config` is by asset."""
    from recon_pipeline.definitions import build_definitions

    project.load_settings()
    run_config = {
        "ops": {asset: {"config": settings} for asset, settings in (config or {}).items()},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }
    job = build_definitions(project, replay_time=replay_time).resolve_job_def("recon_loop")
    with open_instance(project) as instance:
        return _read_back(job.execute_in_process(run_config, instance=instance, raise_on_error=False))


def _read_back(result: "ExecuteInProcessResult") -> Report:
    def listed(metadata: Any, kind: str) -> list[str]:
        return list(metadata[kind].value) if kind in metadata else []

    def as_problems(messages: list[str]) -> list[Problem]:
        return [Problem(*message.partition(": ")[::2]) for message in messages]

    report = Report()
    for event in result.get_asset_materialization_events():
        metadata = event.step_materialization_data.materialization.metadata
        report.notes += listed(metadata, "notes")
        report.warnings += as_problems(listed(metadata, "warnings"))
        for name, count in metadata.items():
            if name.startswith("new ") and isinstance(count.value, int):
                report.counts[f"{event.step_key}: {name}"] = count.value
    for check in result.get_asset_check_evaluations():
        report.problems += as_problems(listed(check.metadata, "problems"))
        report.warnings += as_problems(listed(check.metadata, "concerns"))
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        error = failure.error and (failure.error.cause or failure.error)
        cause = failure.user_failure_data.description if failure.user_failure_data else error and error.message
        report.problems.append(Problem(f"{event.step_key} stopped", str(cause).strip()))
    if not result.success and not report.problems:
        report.problems.append(Problem("recon_loop", "the job did not finish; its log is in `recon ui`"))
    return report


def serve_ui(project: Project, host: str, port: int) -> NoReturn:
    """Become `dagster dev`: the web server, and the daemon that runs the schedule and the sensors."""
    project.load_settings()
    open_instance(project).dispose()
    environment = os.environ | {
        "DAGSTER_HOME": str(dagster_home(project)),
        "RECON_PROJECT": str(project.root),
        "RECON_HOME": str(project.home),
        "RECON_INBOX": str(project.inbox),
        # Dagster recommends `dg dev`, which needs a project file that an installed package does not have.
        "PYTHONWARNINGS": "ignore:Function `dev_command` is superseded",
    }
    # Started in the background, Dagster would inherit an ignored SIGINT and then ignore SIGTERM too.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.chdir(dagster_home(project))
    command = ["-m", "dagster", "dev", "-m", "recon_pipeline.definitions", "-h", host, "-p", str(port)]
    os.execve(sys.executable, [sys.executable, "-P", *command, "--log-level", "warning"], environment)
