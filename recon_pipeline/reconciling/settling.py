"""Deriving every run's state from the facts, and appending those that changed."""

from recon_pipeline.ledger import Batch, Ledger
from recon_pipeline.ledger.model_calls import judging_engine
from recon_pipeline.reconciling.comparing import compare_values, comparisons_due
from recon_pipeline.records import Report
from recon_pipeline.settings import JudgeSettings


def reconcile(ledger: Ledger, limits: JudgeSettings) -> Report:
    report = Report()
    with judging_engine(ledger, limits) as engine:
        with ledger.read() as reader:
            reader.derive("match")
            due = comparisons_due(reader)
        report.counts["comparisons"] = compare_values(ledger, engine, due)
        with ledger.write("states") as batch:
            batch.derive("match", "settle")
            report.counts["changes"] = _append_changes(batch)
        return report + engine.report()


def _append_changes(batch: Batch) -> int:
    columns = batch.column("SELECT column_name FROM (DESCRIBE derived_states)")
    changed = " OR ".join(f"new.{column} IS DISTINCT FROM old.{column}" for column in columns)
    return batch.append_query(
        "states",
        f"""SELECT new.*, old.state AS previous_state, old.batch AS replaces
        FROM derived_states new LEFT JOIN current_states old USING (run_id, contract) WHERE {changed}""",
    )
