"""Gate runs read back: what has become of their cases since, and whether a pass held."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from recon_pipeline.core.records import State, short_hash
from recon_pipeline.ledger.reader import Reader, texts
from recon_pipeline.stats.late_cases import Late, hold_pass
from recon_pipeline.stats.paired_cases import PairedCases

# Groups that hold the same pairs are counted here, since a ledger may have millions of cases.
_GROUPS = """WITH pairs AS MATERIALIZED (FROM gate_pairs),
groups AS (
    SELECT receipt_id, is_late, list_sort(list([candidate, baseline])) AS pairs FROM pairs
    WHERE if(is_late, has_truth, receipt_id IN (SELECT receipt_id FROM pairs WHERE has_truth AND NOT is_late))
    GROUP BY receipt_id, is_late, group_id
)
SELECT *, count(*) AS groups FROM groups GROUP BY ALL"""


@dataclass
class GateRun:
    receipt_id: str
    contract: str
    contract_hash: str
    commit: str | None
    dirty: bool
    decision: str
    reason: str
    margin: float
    floor: float | None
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
    """Run ids. The baseline may have been wrong on them too."""
    late: Late

    @property
    def is_overturned(self) -> bool:
        return self.late.outcome == "overturned"


def gate_runs(reader: Reader) -> list[GateRun]:
    """Oldest first."""
    rows = reader.rows(
        """SELECT r.* EXCLUDE (provider), s.batch IS NOT NULL AS is_pinned, count(*) FILTER (is_late) AS late_cases,
            histogram(result) AS results, count(*) FILTER (at_gate = 'right' AND result = 'CONFIRMED') AS right_at_gate,
            coalesce(list(run_id ORDER BY run_id) FILTER (result = 'DISAGREED'), []) AS disagreed
        FROM receipts r LEFT JOIN snapshots s USING (contract, contract_hash) LEFT JOIN gate_results USING (receipt_id)
        GROUP BY ALL ORDER BY ran_at, receipt_id"""
    )
    if not rows:
        return []
    heads = reader.content_of("receipt", rows)
    cases: dict[tuple[str, bool], PairedCases] = defaultdict(lambda: PairedCases(Counter()))
    for row in reader.rows(_GROUPS):
        cases[row["receipt_id"], row["is_late"]].groups[tuple(map(tuple, row["pairs"]))] = row["groups"]
    for row in rows:
        del row["batch"]
        decision, results = heads[row.pop("content_hash")]["decision"], Counter[str](row.pop("results"))
        row |= {name: decision[name] for name in ("reason", "margin", "floor")}
        row["waiting"] = None if row.pop("is_pinned") else why_it_waits(row["contract"], row["contract_hash"])
        row["states"] = {str(state): results[state] for state in State}
        row["wrong_at_gate"], row["unscored_at_gate"] = results["wrong"], results["unscored"]
        late, revised = cases[row["receipt_id"], True], cases[row["receipt_id"], False]
        left, passed = row.pop("late_cases") - late.pairs.total(), row["decision"] == "pass"
        row["late"] = hold_pass(late, revised, left, row["margin"], row["floor"], passed=passed)
    return [GateRun(**row) for row in rows]


def overturning_cases(reader: Reader, runs: Sequence[GateRun]) -> dict[str, list[str]]:
    """By receipt, the cases that an overturned pass got wrong: where the baseline overturned it, those it got right."""
    if not any(run.is_overturned for run in runs):
        return {}
    below = {
        bar: texts("receipt_id", (run.receipt_id for run in runs if run.late.fell_below == bar))
        for bar in ("baseline", "floor")
    }
    return reader.pairs(
        """SELECT receipt_id, list(run_id ORDER BY run_id) FROM gate_pairs
        WHERE has_truth AND candidate IN ('wrong', 'unscored') AND (
            receipt_id IN (FROM $baseline) AND baseline = 'right' OR receipt_id IN (FROM $floor) AND candidate = 'wrong'
        ) GROUP BY 1""",
        **below,
    )


def why_it_waits(contract: str, contract_hash: str) -> str:
    return (
        f"the ledger has never pinned snapshot {short_hash(contract_hash)} of `{contract}`, and a receipt brings no "
        "code. Its cases wait until `recon run` finds that version of the contract in the project"
    )
