"""Gate runs read back: what has become of their cases since."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from recon_pipeline.core.records import State, short_hash
from recon_pipeline.ledger.reader import Reader


@dataclass
class GateRun:
    receipt_id: str
    contract: str
    contract_hash: str
    commit: str | None
    dirty: bool
    decision: str
    dataset: str
    dataset_version: str
    target: str
    baseline: str | None
    ran_at: datetime
    origin: str
    waiting: str | None
    """Why its cases cannot be settled yet."""
    states: dict[str, int]
    """A case that matched its reference is CONFIRMED until a later value says otherwise. DISAGREED is always new."""
    right_at_gate: int
    """Those of the CONFIRMED that were verified already when the gate ran."""
    wrong_at_gate: int
    unscored_at_gate: int
    disagreed: list[str]
    """Run ids."""

    @property
    def is_overturned(self) -> bool:
        return self.decision == "pass" and bool(self.disagreed)


def gate_runs(reader: Reader) -> list[GateRun]:
    """Oldest first."""
    rows = reader.rows(
        """SELECT r.* EXCLUDE (content_hash, provider, batch), s.batch IS NOT NULL AS is_pinned,
            histogram(result) AS results, count(*) FILTER (at_gate = 'right' AND result = 'CONFIRMED') AS right_at_gate,
            coalesce(list(run_id ORDER BY run_id) FILTER (result = 'DISAGREED'), []) AS disagreed
        FROM receipts r LEFT JOIN snapshots s USING (contract, contract_hash) LEFT JOIN gate_results USING (receipt_id)
        GROUP BY ALL ORDER BY ran_at, receipt_id"""
    )
    for row in rows:
        results = Counter[str](row.pop("results"))
        row["waiting"] = None if row.pop("is_pinned") else why_it_waits(row["contract"], row["contract_hash"])
        row["states"] = {str(state): results[state] for state in State}
        row["wrong_at_gate"], row["unscored_at_gate"] = results["wrong"], results["unscored"]
    return [GateRun(**row) for row in rows]


def why_it_waits(contract: str, contract_hash: str) -> str:
    return (
        f"the ledger has never pinned snapshot {short_hash(contract_hash)} of `{contract}`, and a receipt brings no "
        "code. Its cases wait until `recon run` finds that version of the contract in the project"
    )
