"""Which examples a capped dataset holds."""

from collections.abc import Sequence

from recon_pipeline.contracts.masking import RULES
from recon_pipeline.contracts.snapshot import Dataset, Terms
from recon_pipeline.core.records import digest
from recon_pipeline.ledger import Reader, Row, sql_file

CORRECTED_SHARE = 0.75
DAILY_TURNOVER = 0.02


def current_members(reader: Reader, contract: str, dataset: Dataset) -> dict[str, Row]:
    """By example id, with those that the contract has put into a dataset of another name."""
    rows = reader.rows(
        """SELECT * EXCLUDE (batch) REPLACE (example_id::VARCHAR AS example_id, built_from::VARCHAR AS built_from)
        FROM current_examples WHERE live AND (dataset = $dataset OR contract = $contract)""",
        dataset=dataset.name,
        contract=contract,
    )
    return {row["example_id"]: row for row in rows}


def choose(reader: Reader, terms: Terms, dataset: Dataset) -> dict[str, Row]:
    """By example id, the runs that the dataset is to hold. Every beginning has its share of corrected ones."""
    retired_today = reader.value(
        """SELECT count(*) FROM examples JOIN batch_times USING (batch)
        WHERE NOT live AND dataset = $dataset AND recorded_at > $now - INTERVAL 24 HOUR""",
        dataset=dataset.name,
    )
    # An erased example's id stays taken in LangSmith, so its input comes back under another.
    erased_ids = reader.pairs(
        """SELECT inputs_hash, count(DISTINCT example_id) FROM examples SEMI JOIN erased_examples USING (example_id)
        WHERE dataset = $dataset GROUP BY 1""",
        dataset=dataset.name,
    )
    masked_by, chosen = terms.mask and [terms.mask, RULES], {}
    for row in _mixed(choose_members(_candidates(reader, terms.name, dataset), dataset.max, retired_today)):
        example_id = digest([dataset.name, row["inputs_hash"], erased_ids.get(row["inputs_hash"], 0)])
        built_from = digest([row["run_id"], row["judgement"], row["reference_hash"], row["corrected"], masked_by])
        chosen[example_id] = row | {"example_id": example_id, "dataset": dataset.name, "built_from": built_from}
    return chosen


def _mixed(rows: list[Row]) -> list[Row]:
    groups = [[row for row in rows if row["corrected"] is corrected] for corrected in (True, False)]
    placed = [(rank / len(group), row) for group in groups for rank, row in enumerate(group)]
    return [row for _, row in sorted(placed, key=lambda one: one[0])]


def _candidates(reader: Reader, contract: str, dataset: Dataset) -> list[Row]:
    """The members, and as many corrected and confirmed runs as the dataset could hold, the latest truth first."""
    depth = 2 * dataset.max
    while True:
        reader.execute(sql_file(__package__, "promotable"), contract=contract, dataset=dataset.name, depth=depth)
        looked_at = reader.pairs("SELECT corrected, count(*) FROM latest_truth GROUP BY 1")
        found = reader.pairs("SELECT corrected, count(*) FROM promotable WHERE is_latest GROUP BY 1")
        if all(runs < depth or found.get(corrected, 0) >= dataset.max for corrected, runs in looked_at.items()):
            break
        depth *= 16  # many runs repeat an input
    return reader.rows(
        """FROM promotable WHERE is_member OR is_latest
        QUALIFY is_member OR row_number() OVER (PARTITION BY corrected ORDER BY known_at DESC, run_id) <= $cap
        ORDER BY known_at DESC, run_id""",
        cap=dataset.max,
    )


def choose_members(candidates: Sequence[Row], cap: int, retired_today: int) -> list[Row]:
    """`candidates` have `corrected` and `is_member`, and come with the latest truth first.

    Corrected runs teach most, but a dataset of failures alone cannot show that a change broke what worked.
    """
    corrected = [row for row in candidates if row["corrected"]]
    confirmed = [row for row in candidates if not row["corrected"]]
    corrected_places = min(len(corrected), max(cap - len(confirmed), int(cap * CORRECTED_SHARE)))
    turnover = max(0, max(1, int(cap * DAILY_TURNOVER)) - retired_today)
    chosen: list[Row] = []
    for group, places in ((corrected, corrected_places), (confirmed, cap - corrected_places)):
        # Members stay, except that each day a few of the oldest give way to newer truth.
        outdated = [row for row in group[places:] if row["is_member"]]
        leaving = min(turnover, len(outdated))
        turnover -= leaving
        staying = [row for row in group if row["is_member"]]
        staying = staying[: min(places, len(staying) - leaving)]
        chosen += staying + [row for row in group if not row["is_member"]][: places - len(staying)]
    return chosen
