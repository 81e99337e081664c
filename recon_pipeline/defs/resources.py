"""The project and its ledger, as resources."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import dagster as dg
from dagster_duckdb import DuckDBResource
from pydantic import Field

from recon_pipeline.config.settings import Project
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.folders import as_place
from recon_pipeline.core.overlap import tune_for_bulk_work
from recon_pipeline.core.times import utc_now
from recon_pipeline.defs.celery.job import cluster_of
from recon_pipeline.defs.history import drop_old_runs
from recon_pipeline.defs.steps import Job
from recon_pipeline.ledger import Ledger

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class LedgerResource(DuckDBResource):
    """The project's ledger. Connections are short, and wait for whoever holds the file."""

    project_folder: str = Field(description="The folder that holds recon.yaml.")
    inbox: str = Field(description="The folder or bucket URL of run exports and outcome files.")
    replay_time: str | None = Field(default=None, description="For the demo: act as if it were this time.")

    @property
    def project(self) -> Project:
        return Project(Path(self.project_folder), Path(self.database).parent, as_place(self.inbox, Path()))

    def job(self, instance: dg.DagsterInstance | None = None) -> Job:
        """With an instance, the job judges on workers if recon.yaml has any."""
        settings = self.project.load_settings()
        workers = cluster_of(self.project, settings.workers, instance) if instance else None
        return Job(self.project, settings, self.open(), workers)

    def setup_for_execution(self, context: dg.InitResourceContext) -> None:
        if context.run and context.run.job_name.startswith("recon_"):  # another job's process is not ours to tune
            tune_for_bulk_work()
        if context.run and context.instance:
            with suppress(ReconError):  # the job will say what is wrong with the settings
                drop_old_runs(self.project, context.instance)

    def open(self) -> Ledger:
        return Ledger.of(self.project, create=True, clock=self.now)

    def now(self) -> datetime:
        return datetime.fromisoformat(self.replay_time) if self.replay_time else utc_now()

    @contextmanager
    def get_connection(self) -> Iterator["DuckDBPyConnection"]:
        """For other assets to query, read-only, with views such as `current_states`."""
        with self.open().read() as reader:
            yield reader.db


def resources_for(project: Project, replay_time: datetime | None) -> dict[str, dg.ConfigurableResource[LedgerResource]]:
    ledger = LedgerResource(
        database=str(project.ledger_file),
        project_folder=str(project.root),
        inbox=str(project.inbox),
        replay_time=replay_time.isoformat() if replay_time else None,
    )
    return {"recon_ledger": ledger}
