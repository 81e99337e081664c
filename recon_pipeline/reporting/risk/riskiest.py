"""The pending runs that are most likely wrong, for `recon explain --riskiest`."""

from dataclasses import asdict

from recon_pipeline.contracts.pinned import require_contract
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import JsonObject, State
from recon_pipeline.ledger import Reader
from recon_pipeline.reporting.listing.filters import RunFilter
from recon_pipeline.reporting.listing.pages import page_of
from recon_pipeline.reporting.listing.selecting import select_runs
from recon_pipeline.reporting.risk.reasons import risk_of
from recon_pipeline.reporting.risk.status import risk_statuses

LISTED = 10


def riskiest_runs(reader: Reader, contract: str) -> list[JsonObject]:
    if (status := risk_statuses(reader)[require_contract(reader, contract)]).model is None:
        raise ReconError(f"`{contract}` has no risk: {status.message}.")
    pending = select_runs(reader, RunFilter(contract=contract, state=(State.PENDING,)), {}, None)
    return [
        {"run_id": run.run_id, "keys": run.keys, "started_at": run.started_at} | asdict(risk)
        for run in page_of(reader, pending, size=LISTED, by_risk=True).runs
        if (risk := risk_of(reader, contract, run.run_id))
    ]
