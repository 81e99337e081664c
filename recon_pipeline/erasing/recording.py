"""Deleting content from the ledger, in one transaction with the facts that say so."""

from collections.abc import Sequence
from datetime import timedelta

from recon_pipeline.erasing.choosing import Plan, choose_by_age, choose_by_request
from recon_pipeline.ledger import Batch, Ledger
from recon_pipeline.ledger.model_calls import judging_paused
from recon_pipeline.scoring.cluster import Cluster


def erase(ledger: Ledger, words: Sequence[str], cluster: Cluster | None = None) -> Plan:
    """Copies outside the ledger's tables remain until `purge`."""
    with judging_paused(ledger, cluster), ledger.write("erasures") as batch:
        plan = choose_by_request(batch, words)
        batch.append_query(
            "erased_keys",
            "SELECT source, folded_key FROM doomed_keys EXCEPT SELECT source, folded_key FROM erased_keys",
        )
        _record(batch)
    return plan


def erase_expired(ledger: Ledger, retention: timedelta, cluster: Cluster | None = None) -> int:
    """By whole days, since every erasure has the ledger's file written anew. Returns the number of runs."""
    with judging_paused(ledger, cluster), ledger.write("erasures") as batch:
        choose_by_age(batch, batch.now.replace(hour=0, minute=0, second=0, microsecond=0) - retention)
        return _record(batch)


def _record(batch: Batch) -> int:
    if batch.append_query("erased_content", "SELECT DISTINCT hash FROM doomed_content"):
        batch.execute("DELETE FROM content WHERE hash IN (SELECT hash FROM doomed_content)")
    batch.append_query(
        "erased_examples",
        """SELECT example_id FROM examples WHERE content_hash IN (SELECT hash FROM doomed_content)
        EXCEPT SELECT example_id FROM erased_examples""",
    )
    batch.append_query(
        "examples",
        """SELECT * EXCLUDE (batch) REPLACE (false AS live)
        FROM current_examples SEMI JOIN erased_examples USING (example_id) WHERE live""",
    )
    return batch.append_query("erasures", "FROM doomed ANTI JOIN erasures USING (run_id)")
