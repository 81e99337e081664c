"""Marking runs as failed whose process is gone. Dagster would show them as running for ever."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from recon_pipeline.config.settings import Project
from recon_pipeline.ledger import Ledger

if TYPE_CHECKING:
    from dagster import DagsterInstance

KILLED = "recon/killed"
"""The tag of such a run."""


@contextmanager
def tracked_run(project: Project, instance: "DagsterInstance") -> Iterator[str]:
    """An id for a run in this process, with a lock that shows it to be alive."""
    fail_killed_runs(project, instance)
    folder, run_id = project.home / "running", str(uuid.uuid4())
    with FileLock(folder / f"{run_id}.lock"):
        (folder / f"{run_id}.run").touch()
        yield run_id
        _forget(folder, run_id)


def fail_killed_runs(project: Project, instance: "DagsterInstance", *, service_was_down: bool = False) -> None:
    """Those of commands; and when the service starts, those that its last code server was executing."""
    folder = project.home / "running"
    with Ledger.of(project).exclusively("dagster"):
        for marker in folder.glob("*.run"):
            with suppress(Timeout), FileLock(marker.with_suffix(".lock"), timeout=0):
                _fail(instance, marker.stem)
                _forget(folder, marker.stem)
        if service_was_down:
            from dagster import DagsterRunStatus as Status
            from dagster import RunsFilter

            under_way = RunsFilter(statuses=[Status.STARTING, Status.STARTED, Status.CANCELING])
            for run in instance.get_runs(under_way):
                if run.remote_job_origin and not (folder / f"{run.run_id}.run").exists():
                    _fail(instance, run.run_id)


def _fail(instance: "DagsterInstance", run_id: str) -> None:
    if (run := instance.get_run_by_id(run_id)) and not run.is_finished:
        instance.add_run_tags(run_id, {KILLED: "true"})
        instance.report_run_failed(run, "Its process was killed. A later run finishes its work.")


def _forget(folder: Path, run_id: str) -> None:
    for suffix in (".run", ".lock"):
        (folder / f"{run_id}{suffix}").unlink(missing_ok=True)
