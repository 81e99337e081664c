"""Whether a contract has a risk model and how good it is, or else what is missing."""

from dataclasses import dataclass
from datetime import datetime

from recon_pipeline.ledger import Reader
from recon_pipeline.ledger.views.risk import NoRisk, Standing, standings
from recon_pipeline.stats.risk_tests import MIN_LABELS, Grade


@dataclass(frozen=True)
class RiskStatus:
    model: int | None
    """Its batch in the ledger."""
    fitted_at: datetime | None
    labels: int
    code: NoRisk | None
    message: str
    test: Grade | None
    watched: Grade | None


def risk_statuses(reader: Reader) -> dict[str, RiskStatus]:
    current, statuses = standings(reader), {}
    contracts = reader.column("SELECT contract FROM current_pins ORDER BY 1")
    truth = reader.pairs(
        """SELECT contract, (count_if(is_right), count_if(NOT is_right)) FROM current_states
        WHERE NOT is_gate_case AND is_right IS NOT NULL AND list_contains($contracts::VARCHAR[], contract)
        GROUP BY 1""",
        contracts=[contract for contract in contracts if contract not in current],
    )
    for contract in contracts:
        standing = current.get(contract)
        statuses[contract] = _of(reader, standing) if standing else _never_fitted(*truth.get(contract, (0, 0)))
    return statuses


def _never_fitted(right: int, wrong: int) -> RiskStatus:
    if min(right, wrong) >= MIN_LABELS:
        return RiskStatus(None, None, 0, NoRisk.NOT_FITTED, "the next job tries to fit a model", None, None)
    cause = f"it takes {MIN_LABELS} right and {MIN_LABELS} wrong runs with truth, and there are {right:,} and {wrong:,}"
    return RiskStatus(None, None, 0, NoRisk.TOO_LITTLE_TRUTH, cause, None, None)


def _of(reader: Reader, standing: Standing) -> RiskStatus:
    test, watched = standing.test, standing.watched
    if standing.code:
        withdrawn = f"the model was withdrawn, as it failed on truth that came after it ({watched}). For a new one, "
        return RiskStatus(None, None, 0, standing.code, f"{withdrawn * bool(watched)}{standing.reason}", test, watched)
    labels = reader.value(f"SELECT count(is_wrong) FROM risk_labels WHERE batch = {standing.number:d}")
    message = f"learned from {labels:,} runs with truth; {test} that came later"
    message += f". On truth that came after the risk: {watched}" if watched else ""
    return RiskStatus(standing.number, standing.fitted_at, labels, None, message, test, watched)
