"""The runs of a side that are replayed, each with the number of runs that it accounts for."""

from collections.abc import Collection
from dataclasses import dataclass

from recon_pipeline.ledger import Reader, Row, Table
from recon_pipeline.settling.attribution.sides import IN_SIDE, Side
from recon_pipeline.stats.accuracy import INCOMPLETE, Cell, Sample, grouped


@dataclass(frozen=True)
class Drawn:
    judged: list[Row]
    """A plain random sample, for the checks."""
    labelled: list[Row]
    """Runs with a closed window and truth, for accuracy."""
    is_sampled: bool
    obstacle: str | None
    """Why the side has no accuracy."""


def draw(reader: Reader, runs: Table, side: Side, by_review: Collection[str], most: int) -> Drawn:
    """`runs` is the `population`."""
    judged = reader.rows(
        f"SELECT run_id, 1 AS weight FROM $runs WHERE {IN_SIDE} ORDER BY md5(run_id) LIMIT {most}",
        runs=runs,
        **side.scope,
    )
    cells = reader.rows(
        f"""SELECT stratum, is_right, represents, count(*) AS runs FROM $runs
        WHERE {IN_SIDE} AND phase = 'closed' GROUP BY ALL""",
        runs=runs,
        **side.scope,
    )
    sample = Sample([Cell(**cell) for cell in cells], by_review)
    labelled = [] if sample.obstacle else _labelled(reader, runs, side, most)
    for run in labelled:
        run["weight"] = sample.strata[run["stratum"]].weight(run["represents"])
    # Review picks are drawn apart, or the few that carry most of the weight would be lost among the rest.
    for group in grouped(labelled, lambda run: (run["stratum"], run["represents"] > 0)).values():
        for run in group:
            run["weight"] *= run["alike"] / len(group)
    return Drawn(judged, labelled, side.runs > most, sample.obstacle)


def _labelled(reader: Reader, runs: Table, side: Side, most: int) -> list[Row]:
    drawn = reader.rows(
        f"""WITH drawn AS (
            SELECT run_id, contract, stratum, represents, count(*) OVER alike AS alike
            FROM $runs
            WHERE {IN_SIDE} AND phase = 'closed' AND (is_right IS NOT NULL OR stratum = '{INCOMPLETE}')
            WINDOW alike AS (PARTITION BY stratum, represents > 0)
            QUALIFY row_number() OVER (alike ORDER BY md5(run_id)) <= {most}
        )
        SELECT d.*, coalesce(s.is_right, false) AS is_right, s.basis, r.filled, r.content_hash
        FROM drawn d JOIN current_states s USING (run_id, contract)
        LEFT JOIN outcome_rows r ON (r.batch, r.line) = (s.outcome_batch, s.outcome_line) AND s.basis = 'value'
        QUALIFY row_number() OVER (PARTITION BY d.run_id) = 1""",
        runs=runs,
        **side.scope,
    )
    hashes = [run["content_hash"] for run in drawn if run["content_hash"]]
    values = reader.content("outcome", hashes)
    return [run | {"value": values.get(run["content_hash"], {}).get("value")} for run in drawn]
