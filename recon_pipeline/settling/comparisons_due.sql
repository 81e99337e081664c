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
)
SELECT DISTINCT ON (run_id, contract, fingerprint) due.* EXCLUDE (hash), body AS outcome
FROM due LEFT JOIN (FROM content SEMI JOIN due USING (hash) WHERE kind = 'outcome') USING (hash)
