"""Production runs as the statistics see them, counted in SQL."""

from typing import Literal

from recon_pipeline.ledger import Reader
from recon_pipeline.reporting.accuracy.estimator import INCOMPLETE, Cell

_PHASE = """CASE
    WHEN replaced THEN 'replaced'
    WHEN closes_at >= getvariable('now') OR state = 'PENDING' THEN 'open'
    WHEN NOT covered THEN 'uncovered'
    ELSE 'closed'
END"""

# An answered pick takes over the weight of its cohort's unanswered ones, then of wholly unanswered cohorts.
_STAND_INS = f"""CREATE OR REPLACE TEMP TABLE stand_ins AS
WITH picks AS (
    SELECT run_id, contract, why, cohort, 1 / probability AS weight, is_right IS NOT NULL AS answered
    FROM current_picks JOIN current_states USING (run_id, contract)
    WHERE cohort IS NOT NULL AND NOT is_gate_case AND {_PHASE} = 'closed'
        AND (is_right IS NULL OR json_keys(said) = ['review'])
),
in_cohort AS (
    SELECT *, sum(weight) OVER (PARTITION BY contract, why) AS drawn,
        weight * count(*) OVER same_cohort / count_if(answered) OVER same_cohort AS carried
    FROM picks WINDOW same_cohort AS (PARTITION BY contract, why, cohort)
)
SELECT run_id, contract, round(carried * drawn / sum(carried) OVER (PARTITION BY contract, why) - 1, 6) AS stands_for
FROM in_cohort WHERE answered"""

# A cast straight to DATE would go through the time zone library, at ten times the cost.
_POPULATION = f"""SELECT
    run_id, contract, contract_hash, release, started_at, make_timestamp(epoch_us(started_at))::DATE AS day,
    state, is_right, basis, observed_at,
    CASE WHEN completed IS false THEN '{INCOMPLETE}' ELSE verdict END AS stratum,
    {_PHASE} AS phase,
    coalesce(stands_for, 0) AS stands_for,
    CASE
        WHEN closes_at IS NULL THEN state = 'MISSING_EVIDENCE'
        ELSE is_right IS NULL OR (basis IN ('value', 'label') AND observed_at > closes_at)
    END AS missed_deadline
FROM current_states LEFT JOIN stand_ins USING (run_id, contract)
WHERE NOT is_gate_case"""


def define_population(reader: Reader, kept_as: Literal["VIEW", "TABLE"]) -> None:
    """Make `population`, with a row for each production run and contract. A table pays off from the second query."""
    reader.derive()
    reader.execute(_STAND_INS)
    reader.execute(f"CREATE OR REPLACE TEMP {kept_as} population AS {_POPULATION}")


def cells_by_contract(reader: Reader) -> dict[str, list[Cell]]:
    """Needs `population`. Cells are in the order in which their first runs started."""
    cells: dict[str, list[Cell]] = {name: [] for name in reader.column("SELECT contract FROM current_pins ORDER BY 1")}
    for row in reader.rows(
        """SELECT contract, stratum, is_right, stands_for, phase, day, release, contract_hash, missed_deadline,
            count(*) AS runs
        FROM population GROUP BY ALL ORDER BY min(started_at), release"""
    ):
        cells[row.pop("contract")].append(Cell(**row))
    return cells
