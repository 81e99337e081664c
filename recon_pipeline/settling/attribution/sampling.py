"""The runs of a side that are replayed, each with the number of runs that it accounts for."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from recon_pipeline.ledger import Reader, Row
from recon_pipeline.ledger.views.population import POPULATION
from recon_pipeline.settling.attribution.sides import IN_SIDE, Side
from recon_pipeline.stats.accuracy import Sample, Weighed

_ONGOING = "(FROM current_judgements WHERE ongoing_until IS NOT NULL)"
_JUDGED = f"""SELECT run_id, 1 AS weight, "group" FROM {POPULATION} p JOIN $runs r ON r.position = p.rowid
ANTI JOIN {_ONGOING} USING (run_id, contract) ORDER BY md5(run_id) LIMIT $most"""
# Runs that speak for others are drawn apart, or the few that carry most of the weight would be lost among the rest.
_LABELLED = f"""WITH drawn AS (
    SELECT run_id, contract, "group", weight * greatest(1, count(*) OVER alike / $most) AS weight
    FROM {POPULATION} p JOIN $runs r ON r.position = p.rowid WHERE r.weight > 0
    WINDOW alike AS (PARTITION BY stratum, r.weight > 1)
    QUALIFY row_number() OVER (alike ORDER BY md5(run_id)) <= $most
)
SELECT d.*, coalesce(s.is_right, false) AS is_right, s.basis, r.filled, r.content_hash
FROM drawn d JOIN current_states s USING (run_id, contract)
LEFT JOIN delivered_rows r ON (r.batch, r.line) = (s.outcome_batch, s.outcome_line) AND s.basis = 'value'
QUALIFY row_number() OVER (PARTITION BY d.run_id) = 1"""


@dataclass(frozen=True)
class Drawn:
    judged: list[Row]
    """A plain random sample, for the checks."""
    labelled: list[Row]
    """Runs with truth, of those that accuracy counts."""
    ongoing: int
    open_share: float
    is_sampled: bool
    obstacle: str | None
    """Why the side has no accuracy."""


def draw(reader: Reader, of_contract: Weighed, side: Side, most: int) -> Drawn:
    positions = reader.arrow(f"SELECT rowid FROM {POPULATION} WHERE {IN_SIDE}", **side.scope)[0].to_numpy()
    own = of_contract[np.isin(of_contract.runs.position, positions)]
    judged = reader.rows(_JUDGED, runs=pa.table({"position": own.runs.position, "group": own.runs.group}), most=most)
    ongoing = reader.value(
        f"SELECT count(*) FROM {POPULATION} SEMI JOIN {_ONGOING} USING (run_id, contract) WHERE {IN_SIDE}", **side.scope
    )
    if (sample := Sample(own)).obstacle:
        return Drawn(judged, [], ongoing, sample.open_share, side.runs > most, sample.obstacle)
    counted = pa.table({"position": sample.runs.position, "group": sample.runs.group, "weight": sample.weights})
    drawn = reader.rows(_LABELLED, runs=counted, most=most)
    values = reader.content("outcome", [run["content_hash"] for run in drawn if run["content_hash"]])
    labelled = [run | {"value": values.get(run["content_hash"], {}).get("value")} for run in drawn]
    return Drawn(judged, labelled, ongoing, sample.open_share, side.runs > most, None)
