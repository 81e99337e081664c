"""Opening an investigation where truth contradicts a verdict, and resolving it when that is over."""

from recon_pipeline.ledger import Batch, Ledger
from recon_pipeline.ledger.gate_runs import OVERTURNED
from recon_pipeline.records import Report

CURRENT = "(FROM investigations QUALIFY batch = max(batch) OVER (PARTITION BY run_id, contract, kind))"

# A gate case is always looked at, since its receipt may be recorded after its state.
_CHANGED = """CREATE OR REPLACE TEMP TABLE changed AS
SELECT run_id, contract, verdict, state, conflict, basis, outcome_batch, outcome_line, is_gate_case
FROM current_states WHERE batch > $since OR is_gate_case"""

_CONTRADICTED = f"""CREATE OR REPLACE TEMP TABLE contradicted AS
WITH kinds AS (
    SELECT run_id, contract, 'false_pass' AS kind, NULL AS gate_commit FROM changed
    WHERE NOT is_gate_case AND verdict = 'pass' AND state = 'DISAGREED'
    UNION ALL
    SELECT run_id, contract, 'false_alarm', NULL FROM changed
    WHERE NOT is_gate_case AND verdict = 'fail' AND state = 'CONFIRMED'
    UNION ALL
    SELECT run_id, contract, 'conflict', NULL FROM changed WHERE NOT is_gate_case AND conflict
    UNION ALL
    SELECT run_id, contract, 'false_pass', coalesce("commit", 'none') FROM {OVERTURNED} WHERE decision = 'pass'
)
SELECT
    k.*, j.contract_hash, j.release, CASE WHEN k.kind = 'false_alarm' THEN j.because END AS failed_checks,
    m.content_hash AS comparison_hash, m.batch AS comparison_batch
FROM kinds k
JOIN changed c USING (run_id, contract)
JOIN current_judgements j USING (run_id, contract)
LEFT JOIN outcome_rows r ON (r.batch, r.line) = (c.outcome_batch, c.outcome_line)
LEFT JOIN comparisons m
    ON (m.run_id, m.contract, m.judgement, m.fingerprint) = (k.run_id, k.contract, j.batch, r.fingerprint)
    AND k.kind = 'false_pass' AND c.basis = 'value'
QUALIFY row_number() OVER (PARTITION BY k.run_id, k.contract, k.kind ORDER BY m.batch DESC) = 1"""

_WANTED = """CREATE OR REPLACE TEMP TABLE wanted_open AS
SELECT c.*, left(sha256(CASE
    WHEN gate_commit IS NOT NULL THEN json_array(contract, gate_commit)
    ELSE json_array(contract, kind, contract_hash, release, failed_checks, differs)
END::VARCHAR), 12) AS finding
FROM contradicted c LEFT JOIN (
    SELECT DISTINCT hash, body -> 'differs' AS differs FROM content
    WHERE kind = 'comparison' AND batch IN (SELECT comparison_batch FROM contradicted)
        AND hash IN (SELECT comparison_hash FROM contradicted)
) ON hash = comparison_hash"""


def investigate(ledger: Ledger) -> Report:
    with ledger.write("investigations") as batch:
        since = batch.value("SELECT coalesce(max(batch), 0) FROM investigations WHERE status <> 'closed'")
        batch.execute(_CHANGED, since=since)
        report = Report()
        if batch.value("SELECT count(*) FROM changed"):
            report.counts["opened"], report.counts["resolved"] = _append_changes(batch)
    return report


def _append_changes(batch: Batch) -> tuple[int, int]:
    batch.execute(_CONTRADICTED)
    batch.execute(_WANTED)
    batch.execute(
        f"""CREATE OR REPLACE TEMP TABLE standing AS
        SELECT * EXCLUDE (batch) FROM {CURRENT} SEMI JOIN changed USING (run_id, contract) WHERE status <> 'resolved'"""
    )
    opened = batch.append_query(
        "investigations",
        "SELECT *, 'open' AS status FROM wanted_open ANTI JOIN standing USING (run_id, contract, kind, finding)",
    )
    resolved = batch.append_query(
        "investigations",
        "SELECT * REPLACE ('resolved' AS status) FROM standing ANTI JOIN wanted_open USING (run_id, contract, kind)",
    )
    return opened, resolved
