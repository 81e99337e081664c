"""Each of a contract's checks measured against ground truth, on all the runs that it scored in its present form."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np
import pyarrow as pa

from recon_pipeline.contracts.pinned import latest_snapshots, load_snapshots
from recon_pipeline.contracts.snapshot import COMPLETED, Terms
from recon_pipeline.ledger import Reader
from recon_pipeline.ledger.views.population import POPULATION
from recon_pipeline.stats.accuracy import Weighed
from recon_pipeline.stats.check_quality import Performance, Scored, label_weights, performance
from recon_pipeline.stats.runs import RIGHT, Array, Runs, places_by

SAME_FAILURES, MIN_FAILURES = 0.9, 10
"""Two checks fail the same runs if both fail this share of those that either fails, and at least so many."""

_SCORES = f"""SELECT p.rowid AS position, judge, passed, floor(score * 1000 + 1e-9) / 1000 AS score
FROM {POPULATION} p JOIN current_scores USING (run_id, contract) JOIN $judges USING (contract_hash, "check")
WHERE is_right IS NOT NULL AND status = 'scored'"""
_FAILURES = f"""SELECT judges, count(*) AS runs FROM (
    SELECT list_sort(list(judge)) AS judges
    FROM {POPULATION} JOIN current_scores USING (run_id, contract) JOIN $judges USING (contract_hash, "check")
    WHERE NOT passed GROUP BY run_id, contract
) GROUP BY 1"""


@dataclass(frozen=True)
class Judge:
    contract: str
    check: str
    min: float
    active: bool
    is_weighed: bool
    """False where there is no estimate of accuracy. The figures are then those of the labelled runs alone."""
    performance: Performance
    runs_left_out: int
    """Judged before the check was added or edited."""
    failures: int
    twins: dict[str, int]
    """The checks that fail the same runs, and how many of its `failures` each fails too."""


def judges_against_truth(reader: Reader, by_contract: Mapping[str, Runs]) -> list[Judge]:
    """One for each check of each contract's latest snapshot."""
    latest, snapshots = latest_snapshots(reader), load_snapshots(reader)
    active = reader.column("SELECT contract_hash FROM current_pins")
    checks = [(name, check) for name in by_contract for check in latest[name].terms.checks if check != COMPLETED]
    if not checks:
        return []
    alike = [
        tuple(one for one in by_contract[name].snapshots if _is_same(check, snapshots[one].terms, latest[name].terms))
        for name, check in checks
    ]
    versions = pa.Table.from_pylist(
        [{"judge": n, "contract_hash": one, "check": checks[n][1]} for n, own in enumerate(alike) for one in own],
        pa.schema({"judge": pa.int32(), "contract_hash": pa.string(), "check": pa.string()}),
    )
    table = reader.arrow(_SCORES, judges=versions)
    position, judge, passed, score = (column.to_numpy(zero_copy_only=False) for column in table.columns)
    rows_of, failed_together = dict(places_by(judge)), _failed_together(reader, versions)
    total = sum(map(len, by_contract.values()))
    is_right, group = np.zeros(total, bool), np.zeros(total, int)
    for runs in by_contract.values():
        is_right[runs.position], group[runs.position] = runs.truth == RIGHT, runs.group
    weigh = cache(lambda name, own: _weigh(by_contract[name], own, total))
    judges = []
    for number, (name, check) in enumerate(checks):
        (weight, is_weighed, left_out), evaluator = weigh(name, alike[number]), latest[name].terms.checks[check]
        rows = rows_of.get(number, np.zeros(0, int))
        rows = rows[weight[position[rows]] > 0]
        at = position[rows]
        found = performance(Scored(score[rows], passed[rows], is_right[at], weight[at], group[at]))
        # A schema or a leak filter enforces a policy, and does not claim to tell right from wrong.
        is_rule = evaluator.is_built_in and not evaluator.semantic and not evaluator.model
        judges.append(
            Judge(
                contract=name,
                check=check,
                min=evaluator.min,
                active=latest[name].hash in active,
                is_weighed=is_weighed,
                performance=replace(found, reading="rule") if is_rule and found.reading == "noise" else found,
                runs_left_out=left_out,
                failures=failed_together[number, number],
                twins={checks[other][1]: runs for other, runs in _twins(number, failed_together)},
            )
        )
    return judges


def _is_same(check: str, earlier: Terms, today: Terms) -> bool:
    """Whether it was given the same of a run, and would have said the same."""
    then = earlier.checks.get(check)
    return then is not None and then.min == today.checks[check].min and today.scores_like(check, earlier, check)


def _weigh(runs: Runs, snapshots: tuple[str, ...], total: int) -> tuple[Array, bool, int]:
    """The weights of these snapshots' runs by position, whether they are an estimate's, and the runs left out."""
    own = Weighed.of(runs)[np.isin(runs.snapshot, [runs.snapshots.index(one) for one in snapshots])]
    weight = np.zeros(total)
    weight[own.runs.position], is_weighed = label_weights(own)
    return weight, is_weighed, len(runs) - len(own.runs)


def _failed_together(reader: Reader, versions: pa.Table) -> Counter[tuple[int, int]]:
    """Runs by pair of checks. A check's pair with itself has all its failures."""
    together = Counter[tuple[int, int]]()
    for row in reader.rows(_FAILURES, judges=versions):
        together.update(dict.fromkeys(product(row["judges"], row["judges"]), row["runs"]))
    return together


def _twins(judge: int, together: Counter[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    for (one, other), both in sorted(together.items()):
        either = together[one, one] + together[other, other] - both
        if one == judge != other and both >= max(MIN_FAILURES, SAME_FAILURES * either):
            yield other, both
