"""Each check measured against ground truth, for each snapshot."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from recon_pipeline.contracts.pinned import load_snapshots
from recon_pipeline.contracts.snapshot import COMPLETED
from recon_pipeline.ledger import Reader
from recon_pipeline.ledger.views.population import POPULATION
from recon_pipeline.stats.accuracy import Sample, Weighed
from recon_pipeline.stats.check_quality import Performance, Scored, performance
from recon_pipeline.stats.runs import ALONE, REPLACED, RIGHT, UNKNOWN, Array, Runs, places_by

_SCORES = f"""SELECT p.rowid AS position, hash(contract_hash, "check") AS judge, passed,
    floor(score * 1000 + 1e-9) / 1000 AS score
FROM {POPULATION} p JOIN current_scores USING (run_id, contract)
WHERE is_right IS NOT NULL AND status = 'scored' AND "check" <> '{COMPLETED}'"""


@dataclass(frozen=True)
class Judge:
    contract: str
    contract_hash: str
    check: str
    min: float
    active: bool
    is_weighed: bool
    """False where there is no estimate of accuracy. The figures are then those of the labelled runs alone."""
    performance: Performance


def judges_against_truth(reader: Reader, by_contract: Mapping[str, Runs]) -> list[Judge]:
    """The latest snapshots come first."""
    snapshots, active = load_snapshots(reader), reader.column("SELECT contract_hash FROM current_pins")
    total = sum(map(len, by_contract.values()))
    weight, is_right, group = np.zeros(total), np.zeros(total, bool), np.full(total, ALONE)
    is_weighed = {}
    for runs in by_contract.values():
        is_right[runs.position], group[runs.position], weighed = runs.truth == RIGHT, runs.group, Weighed.of(runs)
        for code, places in sorted(places_by(runs.snapshot), key=lambda pair: -pair[1][len(pair[1]) // 2]):
            sample, own = Sample(weighed[places]), runs[places]
            is_weighed[runs.snapshots[code]] = not sample.obstacle
            if sample.obstacle:
                weight[own.position] = (own.truth != UNKNOWN) & (own.phase != REPLACED)
            else:
                weight[sample.runs.position] = sample.weights
    table = reader.arrow(_SCORES)
    position, judge, passed, score = (column.to_numpy(zero_copy_only=False) for column in table.columns)
    counted = np.flatnonzero(weight[position])
    by_judge: dict[int, Array] = {code: counted[places] for code, places in places_by(judge[counted])}
    pairs = [[snapshot, check] for snapshot in is_weighed for check in snapshots[snapshot].terms.checks]
    codes = reader.value("SELECT [hash(pair[1], pair[2]) FOR pair IN $pairs::VARCHAR[][]]", pairs=pairs)
    judges = []
    for (snapshot, check), code in zip(pairs, codes, strict=True):
        if (rows := by_judge.get(code)) is None:
            continue
        at, terms = position[rows], snapshots[snapshot].terms
        found, evaluator = (
            performance(Scored(score[rows], passed[rows], is_right[at], weight[at], group[at])),
            terms.checks[check],
        )
        # A schema or a leak filter enforces a policy, and does not claim to tell right from wrong.
        if found.reading == "noise" and evaluator.is_built_in and not evaluator.semantic and not evaluator.model:
            found = replace(found, reading="rule")
        judges.append(
            Judge(terms.name, snapshot, check, evaluator.min, snapshot in active, is_weighed[snapshot], found)
        )
    return judges
