"""The project's own Dagster instance: in SQLite beside the ledger, or in PostgreSQL where there are workers."""

import os
import re
import shutil
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from recon_pipeline.errors import ReconError
from recon_pipeline.ledger import Ledger
from recon_pipeline.settings import BROKER_URL, POSTGRES_URL, Project

if TYPE_CHECKING:
    from dagster import DagsterInstance

_IN_POSTGRES = f"""
storage:
  postgres:
    postgres_url:
      env: {POSTGRES_URL}
"""


def require_cluster() -> None:
    if not find_spec("dagster_celery") or not find_spec("dagster_postgres"):
        raise ReconError("workers need recon to be installed with its `celery` extra")
    for variable in (BROKER_URL, POSTGRES_URL):
        if not os.environ.get(variable):
            raise ReconError(f"workers need {variable} to be set")
    # SQLAlchemy takes a bare scheme to mean a driver that Dagster does not install.
    os.environ[POSTGRES_URL] = re.sub(r"^postgres(ql)?://", "postgresql+psycopg2://", os.environ[POSTGRES_URL])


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
        _require_postgres()
    with Ledger.of(project, create=True).exclusively("dagster"):
        if not home.exists():
            # Dagster makes its tables on first use, and cannot go on from a kill in the midst of that.
            draft = home.with_name(".dagster-draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            settings = files("recon_pipeline").joinpath("dagster.yaml").read_text(encoding="utf-8")
            (draft / "dagster.yaml").write_text(settings + (_IN_POSTGRES if has_workers else ""), encoding="utf-8")
            with DagsterInstance.from_config(str(draft)) as new:
                _ = new.run_storage, new.event_log_storage, new.schedule_storage
            draft.rename(home)


def _require_postgres() -> None:
    """Dagster would retry for a while, and then print the address with its password."""
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.exc import SQLAlchemyError

    try:
        create_engine(
            os.environ[POSTGRES_URL], poolclass=NullPool, connect_args={"connect_timeout": 10}
        ).connect().close()
    except (SQLAlchemyError, ValueError):
        raise ReconError(f"cannot connect to the database at {POSTGRES_URL}") from None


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
