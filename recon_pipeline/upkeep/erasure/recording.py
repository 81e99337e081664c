"""Deleting content from the ledger, in one transaction with the facts that say so."""

from collections.abc import Sequence
from datetime import timedelta

from recon_pipeline.engine.on_ledger import Workers, judging_paused
from recon_pipeline.ledger import Batch, Ledger
from recon_pipeline.upkeep.clock_check import unproven_time
from recon_pipeline.upkeep.erasure.choosing import Plan, choose_by_age, choose_by_request, choose_late_turns


def erase(ledger: Ledger, words: Sequence[str], same_text: bool = False, workers: Workers | None = None) -> Plan:
    """Copies outside the ledger's tables remain until `purge`."""
    with judging_paused(ledger, workers), ledger.write("erasures") as batch:
        plan = choose_by_request(batch, words, same_text)
        batch.append_query(
            "erased_keys",
            "SELECT source, folded_key FROM keys_to_erase EXCEPT SELECT source, folded_key FROM erased_keys",
        )
        _record(batch)
    return plan


def erase_expired(ledger: Ledger, retention: timedelta, workers: Workers | None = None) -> tuple[int, timedelta]:
    """By whole days, since every erasure has the ledger's file rewritten.

    Returns the number of runs, and the time that was not counted, since the clock may be ahead by that much.
    """
    with judging_paused(ledger, workers), ledger.write("erasures") as batch:
        unproven = unproven_time(batch)
        today = min(batch.now - unproven, ledger.clock()).replace(hour=0, minute=0, second=0, microsecond=0)
        choose_by_age(batch, today - retention)
        return _record(batch), unproven


def erase_late_turns(ledger: Ledger, workers: Workers | None = None) -> int:
    """Those that came after their conversation was erased."""
    with ledger.read() as reader:
        late = "FROM turns WHERE position < 0 AND turn_id NOT IN (SELECT run_id FROM erasures)"
        if not reader.value(f"SELECT EXISTS ({late})"):
            return 0
    with judging_paused(ledger, workers), ledger.write("erasures") as batch:
        return _record(batch) if choose_late_turns(batch) else 0


def _record(batch: Batch) -> int:
    if batch.append_query("erased_content", "SELECT DISTINCT hash FROM content_to_erase"):
        batch.delete_content("SELECT hash FROM content_to_erase")
    batch.append_query(
        "erased_examples",
        """SELECT example_id FROM examples WHERE content_hash IN (SELECT hash FROM content_to_erase)
        EXCEPT SELECT example_id FROM erased_examples""",
    )
    batch.append_query(
        "examples",
        """SELECT * EXCLUDE (batch) REPLACE (false AS live)
        FROM current_examples SEMI JOIN erased_examples USING (example_id) WHERE live""",
    )
    return batch.append_query("erasures", "FROM to_erase ANTI JOIN erasures USING (run_id)")
