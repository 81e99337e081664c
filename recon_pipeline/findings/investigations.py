"""Opening an investigation where truth contradicts a verdict, and resolving it when that is over."""

from collections import Counter
from itertools import chain

from recon_pipeline.core.records import Report
from recon_pipeline.ledger import Ledger, Table, sql_file
from recon_pipeline.ledger.reader import texts
from recon_pipeline.ledger.views.gate_runs import gate_runs, overturning_cases


def investigate(ledger: Ledger) -> Report:
    with ledger.write("investigations") as batch:
        # A gate case is always looked at, since its receipt may be recorded after its state.
        if not batch.value(
            """CREATE TEMP TABLE changed AS
            SELECT run_id, contract, verdict, state, conflict, basis, outcome_batch, outcome_line, is_gate_case
            FROM current_states WHERE (batch > $since OR is_gate_case) AND (
                conflict OR state = 'DISAGREED' OR verdict = 'fail' OR run_id IN (SELECT run_id FROM investigations)
            )
            UNION ALL BY NAME
            SELECT run_id, contract FROM merges SEMI JOIN investigations USING (run_id, contract)
            ANTI JOIN current_states USING (run_id, contract) WHERE batch > $since""",
            since=batch.value("SELECT coalesce(max(batch), 0) FROM investigations WHERE status <> 'closed'"),
        ):
            return Report()
        overturning = texts("run_id", chain.from_iterable(overturning_cases(batch, gate_runs(batch)).values()))
        batch.execute(sql_file(__package__, "contradictions"), changed=Table("changed"), overturning=overturning)
        batch.execute(
            """CREATE TEMP TABLE unresolved AS SELECT * EXCLUDE (batch)
            FROM current_investigations SEMI JOIN changed USING (run_id, contract) WHERE status <> 'resolved'"""
        )
        changes = {
            "opened": """SELECT *, 'open' AS status
                FROM wanted_open ANTI JOIN unresolved USING (run_id, contract, kind, finding)""",
            "resolved": """SELECT * REPLACE ('resolved' AS status)
                FROM unresolved ANTI JOIN wanted_open USING (run_id, contract, kind)""",
        }
        return Report(Counter({name: batch.append_query("investigations", query) for name, query in changes.items()}))
