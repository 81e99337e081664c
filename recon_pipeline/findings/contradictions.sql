-- The investigations that should be open for some runs, as `wanted_open`, each with its finding.
-- Inputs: changed (current states), overturning (the cases that overturned a gate's pass)

CREATE OR REPLACE TEMP TABLE contradicted AS
WITH kinds AS (
    SELECT run_id, contract, 'false_pass' AS kind, NULL AS gate_commit FROM $changed
    WHERE NOT is_gate_case AND verdict = 'pass' AND state = 'DISAGREED'
    UNION ALL
    SELECT run_id, contract, 'false_alarm', NULL FROM $changed
    WHERE NOT is_gate_case AND verdict = 'fail' AND state = 'CONFIRMED'
    UNION ALL
    SELECT run_id, contract, 'conflict', NULL FROM $changed WHERE NOT is_gate_case AND conflict
    UNION ALL
    SELECT run_id, contract, 'false_pass', coalesce("commit", 'none')
    FROM gate_results JOIN receipts USING (receipt_id) SEMI JOIN $overturning USING (run_id) WHERE result = 'DISAGREED'
)
SELECT
    k.*, j.contract_hash, j.release, CASE WHEN k.kind = 'false_alarm' THEN j.because END AS failed_checks,
    m.content_hash AS comparison_hash, m.batch AS comparison_batch
FROM kinds k
JOIN $changed c USING (run_id, contract)
JOIN current_judgements j USING (run_id, contract)
LEFT JOIN delivered_rows r ON (r.batch, r.line) = (c.outcome_batch, c.outcome_line)
LEFT JOIN comparisons m
    ON (m.run_id, m.contract, m.judgement, m.fingerprint) = (k.run_id, k.contract, j.batch, r.fingerprint)
    AND k.kind = 'false_pass' AND c.basis = 'value'
QUALIFY row_number() OVER (PARTITION BY k.run_id, k.contract, k.kind ORDER BY m.batch DESC) = 1;

CREATE OR REPLACE TEMP TABLE wanted_open AS
SELECT c.*, left(sha256(CASE
    WHEN gate_commit IS NOT NULL THEN json_array(contract, gate_commit)
    ELSE json_array(contract, kind, contract_hash, release, failed_checks, differs)
END::VARCHAR), 12) AS finding
FROM contradicted c LEFT JOIN (
    SELECT DISTINCT hash, body -> 'differs' AS differs FROM content
    WHERE kind = 'comparison' AND batch IN (SELECT comparison_batch FROM contradicted)
        AND hash IN (SELECT comparison_hash FROM contradicted)
) ON hash = comparison_hash;
