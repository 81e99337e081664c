"""Each check measured against ground truth, for each snapshot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from recon_pipeline.contracts.pinned import load_snapshots
from recon_pipeline.contracts.snapshot import COMPLETED
from recon_pipeline.ledger import Reader, Table
from recon_pipeline.stats.accuracy import Cell, Sample, grouped, strata_with_review_sample
from recon_pipeline.stats.check_quality import Performance, Scored, performance


@dataclass(frozen=True)
class Judge:
    contract: str
    contract_hash: str
    check: str
    min: float
    active: bool
    performance: Performance


def judges_against_truth(reader: Reader, runs: Table, cells: Mapping[str, Sequence[Cell]]) -> list[Judge]:
    """`runs` is the `population`. The latest snapshots come first."""
    snapshots, active = load_snapshots(reader), reader.column("SELECT contract_hash FROM current_pins")
    samples = {}
    for of_contract in cells.values():
        by_review = strata_with_review_sample(of_contract)
        for snapshot, group in reversed(grouped(of_contract, lambda cell: cell.contract_hash).items()):
            samples[snapshot] = Sample(group, by_review)
    rows = reader.rows(
        f"""SELECT contract_hash, "check", stratum, represents, is_right, passed,
            floor(score * 1000 + 1e-9) / 1000 AS step, count(*) AS runs
        FROM $runs JOIN current_scores USING (run_id, contract)
        WHERE phase = 'closed' AND is_right IS NOT NULL AND status = 'scored' AND "check" <> '{COMPLETED}'
        GROUP BY ALL""",
        runs=runs,
    )
    by_check = grouped(rows, lambda row: (row["contract_hash"], row["check"]))
    judges = []
    for snapshot, sample in samples.items():
        terms = snapshots[snapshot].terms
        for check, evaluator in terms.checks.items():
            scored = [
                Scored(
                    r["step"],
                    r["passed"],
                    r["is_right"],
                    sample.strata[r["stratum"]].weight(r["represents"]),
                    r["runs"],
                )
                for r in by_check.get((snapshot, check), ())
            ]
            if not scored:
                continue
            found = performance(scored)
            # A schema or a leak filter enforces a policy, and does not claim to tell right from wrong.
            if found.reading == "noise" and evaluator.is_built_in and not evaluator.semantic and not evaluator.model:
                found = replace(found, reading="rule")
            judges.append(Judge(terms.name, snapshot, check, evaluator.min, snapshot in active, found))
    return judges
