"""Gate runs read back: what has become of their cases since."""

from dataclasses import dataclass, field
from datetime import datetime

from recon_pipeline.ledger.reader import Reader, Row
from recon_pipeline.records import State, short_hash

OVERTURNED = """(
    SELECT run_id, s.contract, receipt_id, "commit", decision
    FROM current_states s JOIN gate_cases USING (run_id) JOIN receipts USING (receipt_id)
    WHERE state = 'DISAGREED' AND at_gate NOT IN ('wrong', 'failed')
)"""
"""A subquery for the cases that truth calls wrong and that the gate had found no fault with."""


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
    states: dict[str, int] = field(default_factory=lambda: dict.fromkeys(map(str, State), 0))
    """A case that matched its reference is CONFIRMED until a later value says otherwise. DISAGREED is always news."""
    right_at_gate: int = 0
    """Those of the CONFIRMED that were verified already when the gate ran."""
    wrong_at_gate: int = 0
    unscored_at_gate: int = 0
    disagreed: list[str] = field(default_factory=list)
    """Run ids."""

    @property
    def is_overturned(self) -> bool:
        return self.decision == "pass" and bool(self.disagreed)


def aftermath(reader: Reader, commit: str | None = None) -> list[GateRun]:
    """Oldest first. `commit` may be the beginning of one."""
    rows = reader.rows(
        """SELECT r.* EXCLUDE (content_hash, batch), s.batch IS NOT NULL AS is_pinned
        FROM receipts r LEFT JOIN snapshots s USING (contract, contract_hash)
        WHERE $commit IS NULL OR starts_with(lower("commit"), lower($commit)) ORDER BY ran_at, receipt_id""",
        commit=commit,
    )
    runs = {}
    for row in rows:
        waiting = None if row.pop("is_pinned") else why_it_waits(row["contract"], row["contract_hash"])
        runs[row["receipt_id"]] = GateRun(**row, waiting=waiting)
    for group in reader.rows(
        """SELECT receipt_id, at_gate, state, count(*) AS cases,
            list(run_id ORDER BY run_id) FILTER (state = 'DISAGREED') AS disagreed
        FROM gate_cases LEFT JOIN (FROM current_states WHERE is_gate_case) USING (run_id)
        WHERE receipt_id IN (SELECT unnest($ids::VARCHAR[])) GROUP BY ALL ORDER BY ALL""",
        ids=list(runs),
    ):
        _count(runs[group["receipt_id"]], group)
    return list(runs.values())


def why_it_waits(contract: str, contract_hash: str) -> str:
    return (
        f"the ledger has never pinned snapshot {short_hash(contract_hash)} of `{contract}`, and a receipt brings no "
        "code. Its cases wait until `recon run` finds that version of the contract in the project"
    )


def _count(run: GateRun, group: Row) -> None:
    cases = group["cases"]
    match group["at_gate"], group["state"]:
        case ("wrong", _) | ("failed", State.DISAGREED):
            run.wrong_at_gate += cases
        case _, State.DISAGREED:
            run.states[State.DISAGREED] += cases
            run.disagreed += group["disagreed"]
        case "right", _:
            run.states[State.CONFIRMED] += cases
            run.right_at_gate += cases
        case "unscored", state if state != State.CONFIRMED:
            run.unscored_at_gate += cases
        case at_gate, state:
            run.states[state or (State.FAIL if at_gate == "failed" else State.PENDING)] += cases
