"""What every page has at hand: the project, and its ledger on terms that keep no job waiting."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from starlette.requests import Request

from recon_pipeline.config.settings import Project
from recon_pipeline.ledger import Ledger, Reader
from recon_pipeline.ledger.giving_way import giving_way

Result = TypeVar("Result")


@dataclass(frozen=True)
class Site:
    project: Project
    url: str
    """Where people open the explorer."""
    dagster_host: str
    dagster_port: int
    patience: float = 2
    """Seconds for which a page tries to get the ledger, before it says that a job has it."""

    def with_ledger(self, work: Callable[[Ledger], Result], patience: float | None = None) -> Result:
        """`work` may be cut short and called again: see `giving_way`. Render and send only after it has returned.

        A download cannot reload itself. It makes one call for each piece, with more `patience`.
        """
        return giving_way(Ledger.of(self.project), work, self.patience if patience is None else patience)

    def read(self, work: Callable[[Reader], Result], patience: float | None = None) -> Result:
        def reading(ledger: Ledger) -> Result:
            with ledger.read() as reader:
                return work(reader)

        return self.with_ledger(reading, patience)


def site_of(request: Request) -> Site:
    site: Site = request.state.site
    return site
