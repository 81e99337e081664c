"""Deriving the state of each run that may have changed, and appending those that did."""

import logging

import pyarrow as pa

from recon_pipeline.ledger import Batch, Ledger
from recon_pipeline.ledger.model_calls import judging_engine
from recon_pipeline.overlap import overlapped
from recon_pipeline.reconciling.comparing import compare_values, comparisons_due
from recon_pipeline.reconciling.rounds import Round
from recon_pipeline.records import Problem, Report
from recon_pipeline.scoring.cluster import Cluster, WorkersDown
from recon_pipeline.scoring.engine import Engine
from recon_pipeline.settings import JudgeSettings

log = logging.getLogger(__name__)

SLICE = 200_000
"""Runs settled in one transaction."""


def reconcile(ledger: Ledger, limits: JudgeSettings, cluster: Cluster | None = None) -> Report:
    report = Report()
    with judging_engine(ledger, limits, cluster) as engine:
        with ledger.read() as reader:
            this_round = Round.begin(reader)
        total = len(this_round.runs)
        starts = range(0, total, SLICE)

        def compare(start: int) -> pa.Table:
            runs = this_round.runs.slice(start, SLICE)
            try:
                report.counts["comparisons"] += 0 if report.problems else _compare(ledger, engine, this_round, runs)
            except WorkersDown as error:
                report.problems.append(Problem("workers", str(error)))
            return runs

        def settle(runs: pa.Table) -> int:
            with ledger.write("states") as batch:
                this_round.narrow_to(batch, runs)
                batch.derive("match", "settle", now=this_round.now)
                return _append_changes(batch)

        report.counts["changes"] = 0
        for start, changes in zip(starts, overlapped(settle, map(compare, starts)), strict=True):
            report.counts["changes"] += changes
            if total > SLICE:
                log.info("%s of %s runs settled", f"{min(start + SLICE, total):,}", f"{total:,}")
        with ledger.write("settlings") as batch:
            this_round.record(batch)
        return report + engine.report()


def _compare(ledger: Ledger, engine: Engine, this_round: Round, runs: pa.Table) -> int:
    with ledger.read() as reader:
        this_round.narrow_to(reader, runs)
        if not reader.value("SELECT count(*) FROM rows_in_scope WHERE filled IS NOT NULL"):
            return 0
        reader.derive("match", now=this_round.now)
        due = comparisons_due(reader)
    return compare_values(ledger, engine, due)


def _append_changes(batch: Batch) -> int:
    columns = batch.column("SELECT column_name FROM (DESCRIBE derived_states)")
    changed = " OR ".join(f"new.{column} IS DISTINCT FROM old.{column}" for column in columns)
    return batch.append_query(
        "states",
        f"""SELECT new.*, old.state AS previous_state, old.batch AS replaces
        FROM derived_states new
        LEFT JOIN (FROM current_states SEMI JOIN runs_to_settle USING (run_id, contract)) old USING (run_id, contract)
        WHERE {changed}""",
    )
