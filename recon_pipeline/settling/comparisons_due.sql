-- Runs that have a value, and no comparison with it yet.
-- Inputs: runs (current judgements), and from match.sql: claims

WITH due AS MATERIALIZED (
    FROM (
        SELECT run_id, contract, j.batch, j.batch AS judgement, j.contract_hash, j.trace_id, j.trace_batch,
            j.outputs_hash, j.content_hash, j.self_contained,
            c.fingerprint, c.batch AS reading, c.line, c.content_hash AS hash
        FROM $claims c JOIN $runs j USING (run_id, contract)
        WHERE c.decides AND c.kind = 'value' AND NOT c.conflict AND c.filled <> 'none' AND j.completed
    )
    ANTI JOIN comparisons USING (run_id, contract, judgement, fingerprint)
),
with_values AS MATERIALIZED (
    SELECT due.* EXCLUDE (hash), body AS outcome
    FROM due LEFT JOIN (FROM content SEMI JOIN due USING (hash) WHERE kind = 'outcome') USING (hash)
),
-- Two sources may give a run the same value. DISTINCT ON over all rows would cost more than the rest.
twice AS MATERIALIZED (SELECT run_id, contract FROM with_values GROUP BY ALL HAVING count(*) > 1)
FROM with_values ANTI JOIN twice USING (run_id, contract)
UNION ALL
SELECT DISTINCT ON (run_id, contract, fingerprint) * FROM with_values SEMI JOIN twice USING (run_id, contract)
