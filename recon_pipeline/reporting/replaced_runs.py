"""Runs that are PASS only because a later run with their key took their outcome. That is no good news."""

from dataclasses import dataclass
from datetime import timedelta

from recon_pipeline.contracts.pinned import latest_snapshots
from recon_pipeline.ledger import Reader, Table, sql_file

REPLACED_RUNS = Table("(FROM current_states WHERE replaced AND state = 'PASS' AND NOT is_gate_case)")
TURN_GAP = timedelta(hours=1)
"""Another input on the same key within this time looks like the next turn."""
MIN_SHARE_OF_TURNS = 0.05
MIN_TURNS = 3


@dataclass(frozen=True)
class Replaced:
    runs: int
    followed_by_wrong: int
    like_turns: int
    message: str
    remedy: str | None
    """Where many look like turns."""


def replaced_counts(reader: Reader) -> dict[str, int]:
    return reader.pairs("SELECT contract, count(*) FROM $runs GROUP BY 1", runs=REPLACED_RUNS)


def replaced_runs(reader: Reader) -> dict[str, Replaced]:
    """For each contract that has any."""
    if not replaced_counts(reader):
        return {}
    snapshots, found = latest_snapshots(reader), {}
    for row in reader.rows(sql_file(__package__, "replaced_runs"), runs=REPLACED_RUNS, gap=TURN_GAP):
        contract, runs, wrong, like_turns = (row[name] for name in ("contract", "runs", "wrong", "like_turns"))
        message = (
            f"{runs:,} runs were replaced: a later run with their key took the outcome, so nothing says that they "
            f"were right. {wrong:,} of them were followed by a run that turned out wrong"
        )
        remedy = None
        if like_turns >= max(MIN_TURNS, runs / 2, MIN_SHARE_OF_TURNS * row["all_runs"]):
            has_setting = snapshots[contract].terms.conversation
            add = "" if has_setting else "add `conversation` to the contract (`recon check` gives the line) and "
            remedy = (
                f"{like_turns:,} replaced runs look like turns of conversations. "
                f"To settle each conversation as a whole, {add}run `recon rejudge`"
            )
        found[contract] = Replaced(runs, wrong, like_turns, message, remedy)
    return found
