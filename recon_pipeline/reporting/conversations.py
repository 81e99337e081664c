"""Which contracts count conversations where others count runs."""

from dataclasses import dataclass

from recon_pipeline.ledger import Reader


@dataclass(frozen=True)
class Conversations:
    count: int
    turns: int
    ongoing: int
    lone_runs: int
    """Judged under a snapshot without `conversation`."""
    unit: str
    """What the contract's counts are of."""
    message: str


def conversation_counts(reader: Reader) -> dict[str, Conversations]:
    """For each contract that has any."""
    if not (contracts := reader.column("SELECT DISTINCT contract FROM judgements WHERE turn_count IS NOT NULL")):
        return {}
    rows = reader.rows(
        """SELECT contract, count(turn_count), sum(turn_count), count(*) FILTER (ongoing_until >= $now),
            count(*) - count(turn_count)
        FROM current_judgements WHERE contract IN $contracts AND receipt_id IS NULL
        GROUP BY 1 HAVING count(turn_count) > 0 ORDER BY 1""",
        contracts=contracts,
    )
    return {contract: _described(*counts) for contract, *counts in map(dict.values, rows)}


def _described(count: int, turns: int, ongoing: int, lone_runs: int) -> Conversations:
    message = f"{turns:,} turns make {count:,} conversations, and each counts as one run. {ongoing:,} may still go on"
    if lone_runs:
        message += f". {lone_runs:,} more runs were judged without `conversation`, and count one by one"
    unit = "conversations and runs" if lone_runs else "conversations"
    return Conversations(count, turns, ongoing, lone_runs, unit, message)
