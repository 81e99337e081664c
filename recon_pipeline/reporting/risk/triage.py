"""Which runs can skip review, for `recon triage` and the report."""

from dataclasses import dataclass, field, replace

from recon_pipeline.ledger import Reader, sql_file
from recon_pipeline.ledger.views.risk import labels_of
from recon_pipeline.reporting.risk.status import RiskStatus
from recon_pipeline.stats.estimates import Estimate, exact_rate, percent
from recon_pipeline.stats.triage import Step, trade, widest

DEFAULT_PRECISION = 0.95
_LATEST = """SELECT risk FROM current_risks JOIN current_states USING (run_id, contract) WHERE contract = $contract
ORDER BY started_at DESC, run_id LIMIT 500"""
_PENDING = """SELECT count(*) FROM current_states SEMI JOIN (FROM current_risks WHERE risk <= $max_risk)
USING (run_id, contract) WHERE contract = $contract AND state = 'PENDING'"""
_UNTESTED = """SELECT count(*) FROM current_states WHERE contract = $contract AND state = 'PENDING' AND NOT is_gate_case
AND (release, contract_hash) NOT IN (
    SELECT DISTINCT (release, contract_hash) FROM current_states
    SEMI JOIN (FROM risk_labels WHERE batch = $model) USING (run_id, contract)
)"""


@dataclass(frozen=True)
class Triage:
    contract: str
    precision: float
    max_risk: float | None = None
    share: float | None = None
    right: Estimate | None = None
    """Of the tested runs at or below `max_risk`."""
    pending: int | None = None
    """PENDING runs at or below it."""
    reason: str | None = None
    is_overtaken: bool = False
    """Truth about later runs already contradicts the test."""
    cautions: list[str] = field(default_factory=list)
    trade: list[Step] = field(default_factory=list)


def triage(reader: Reader, contract: str, status: RiskStatus, precision: float = DEFAULT_PRECISION) -> Triage:
    if status.model is None:
        return Triage(contract, precision, reason=f"there is no risk: {status.message}")
    labels, about = labels_of(reader, status.model), {"contract": contract, "model": status.model}
    latest = reader.arrow(_LATEST, contract=contract)[0].to_numpy()
    found = Triage(contract, precision, trade=trade(labels, latest))
    if unknown := len(labels.risk) - status.labels:
        found.cautions.append(f"{unknown:,} of the {len(labels.risk):,} tested runs have no truth, and count as wrong")
    if not (step := widest(found.trade, precision)):
        best = max(0, found.trade[0].promise)
        cause = f"no risk is low enough to promise {percent(precision)}; the most that can be is {int(best * 100)}%"
        return replace(found, reason=cause)
    if not step.share:
        return replace(found, reason=f"none of the latest runs has a risk as low as {step.max_risk:g}")
    # The promise is for runs like the tested ones. Early truth may already show that the latest are not.
    for day in reader.rows(sql_file(__package__, "latest_days"), max_risk=step.max_risk, **about):
        if exact_rate(day["wrong"] * day["draws"], day["draws"]).low > 1 - precision:
            cause = (
                f"the latest runs are unlike the tested ones: of those on {day['day']} with a risk up to "
                f"{step.max_risk:g}, truth already shows {percent(day['wrong'])} wrong"
            )
            return replace(found, reason=cause, is_overtaken=True)
    if untested := reader.value(_UNTESTED, **about):
        found.cautions.append(
            f"{untested:,} pending runs are of a release or snapshot with no tested run, and outside the promise"
        )
    pending = reader.value(_PENDING, contract=contract, max_risk=step.max_risk)
    return replace(found, max_risk=step.max_risk, share=step.share, right=step.precision, pending=pending)
