"""The project's own Dagster instance: in SQLite beside the ledger, or in PostgreSQL where there are workers."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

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
