"""The project's own Dagster instance: in SQLite beside the ledger, or in PostgreSQL where there are workers."""

import shutil
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from recon_pipeline.config.settings import Project
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.files import written_whole
from recon_pipeline.defs.celery.servers import IN_POSTGRES, require_cluster, require_postgres
from recon_pipeline.ledger import Ledger

if TYPE_CHECKING:
    from dagster import DagsterInstance


_PRIVATE_MODULE = "module: dagster._core.storage.noop_compute_log_manager"
"""In the dagster.yaml of instances made with ledger format 1. Dagster may move it in any release."""


def dagster_home(project: Project) -> Path:
    return project.home / ("dagster-postgres" if project.load_settings().workers else "dagster")


@contextmanager
def open_instance(project: Project) -> Iterator["DagsterInstance"]:
    from dagster import DagsterInstance
    from sqlalchemy.exc import OperationalError

    try:
        _prepare(project)
        with DagsterInstance.from_config(str(dagster_home(project))) as instance:
            yield instance
    except (OperationalError, sqlite3.OperationalError) as error:
        cause = str(getattr(error, "orig", error)).splitlines()[0]
        raise ReconError(f"Dagster's storage in {dagster_home(project)} failed: {cause}. Is the disk full?") from None


def _prepare(project: Project) -> None:
    from dagster import DagsterInstance

    has_workers, home = project.load_settings().workers is not None, dagster_home(project)
    if has_workers:
        require_cluster()
        require_postgres()
    with Ledger.of(project, create=True).exclusively("dagster"):
        if not home.exists():
            # Dagster makes its tables on first use, and cannot go on from a kill in the midst of that.
            draft = home.with_name(".dagster-draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            settings = files(__package__).joinpath("dagster.yaml").read_text(encoding="utf-8")
            (draft / "dagster.yaml").write_text(settings + (IN_POSTGRES if has_workers else ""), encoding="utf-8")
            with DagsterInstance.from_config(str(draft)) as new:
                _ = new.run_storage, new.event_log_storage, new.schedule_storage
            draft.rename(home)
        settings = (home / "dagster.yaml").read_text(encoding="utf-8")
        if _PRIVATE_MODULE in settings:
            with written_whole(home / "dagster.yaml") as draft:
                draft.write_text(
                    settings.replace(_PRIVATE_MODULE, f"module: {__package__}.compute_logs"), encoding="utf-8"
                )


@contextmanager
def tracked_run(project: Project, instance: "DagsterInstance") -> Iterator[str]:
    """An id for a run in this process. One that is killed would show as running for ever; the next marks it failed."""
    folder, run_id = project.home / "running", str(uuid.uuid4())
    with Ledger.of(project).exclusively("dagster"):
        for marker in folder.glob("*.run"):
            with suppress(Timeout), FileLock(marker.with_suffix(".lock"), timeout=0):
                if (run := instance.get_run_by_id(marker.stem)) and not run.is_finished:
                    instance.report_run_failed(run, "Its process was killed. A later run finishes its work.")
                _forget(folder, marker.stem)
        alive = FileLock(folder / f"{run_id}.lock")
        alive.acquire()
        (folder / f"{run_id}.run").touch()
    try:
        yield run_id
        _forget(folder, run_id)
    finally:
        alive.release()


def _forget(folder: Path, run_id: str) -> None:
    for suffix in (".run", ".lock"):
        (folder / f"{run_id}{suffix}").unlink(missing_ok=True)
