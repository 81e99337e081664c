"""Engines for scoring recorded runs again, under snapshots that need not be pinned. They record only model calls."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import inf

from recon_pipeline.config.settings import JudgeSettings
from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.engine.engine import Engine
from recon_pipeline.engine.model_client import Deferred, ModelClient, expected_tokens
from recon_pipeline.engine.on_ledger import LedgerCallLog, judging_paused
from recon_pipeline.engine.tasks import Reply, Request
from recon_pipeline.ledger.connection import Ledger


class StoredReplies(ModelClient):
    """Makes no call, and leaves the journal to the job that is judging."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(JudgeSettings(), LedgerCallLog(ledger))
        self.unanswered: dict[str, int] = {}
        """The expected tokens of each request that has no stored reply, by its hash."""

    def _ask(self, requests: Mapping[Request, str]) -> dict[str, Reply | Deferred]:
        self.unanswered |= {request.hash: expected_tokens(request) for request in requests}
        return {request.hash: Deferred("it needs a call to the model") for request in requests}


def cached_engine(ledger: Ledger, snapshots: Mapping[str, Snapshot]) -> Engine:
    return Engine(snapshots, StoredReplies(ledger))


@contextmanager
def paying_engine(
    ledger: Ledger, snapshots: Mapping[str, Snapshot], limits: JudgeSettings, most_calls: float = inf
) -> Iterator[Engine]:
    """Its calls count against the daily cap, and their replies are kept for judging."""
    with judging_paused(ledger, None) as log, Engine(snapshots, ModelClient(limits, log, most_calls)) as engine:
        yield engine
