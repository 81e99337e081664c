-- The value that some runs were last compared with, and the fields that differed. What is erased is left out.
-- Inputs: population, runs (position in it, group)

WITH judged AS MATERIALIZED (
    SELECT run_id, contract, j.batch AS judgement, j.contract_hash, "group", outcome_batch, outcome_line
    FROM (SELECT rowid AS position, run_id, contract FROM $population) JOIN $runs USING (position)
    JOIN current_judgements j USING (run_id, contract) JOIN current_states USING (run_id, contract)
    WHERE basis = 'value'
),
compared AS MATERIALIZED (
    SELECT DISTINCT ON (j.run_id) j.contract_hash, "group", passed, m.content_hash, m.batch, r.content_hash AS outcome
    FROM judged j JOIN delivered_rows r ON (r.batch, r.line) = (j.outcome_batch, j.outcome_line)
    JOIN comparisons m USING (run_id, contract, judgement, fingerprint)
    WHERE passed IS NOT NULL ORDER BY m.batch DESC
)
SELECT contract_hash, "group", passed, differs, reference FROM compared
JOIN (
    SELECT DISTINCT hash AS outcome, (body -> 'value')::VARCHAR AS reference FROM content
    WHERE kind = 'outcome' AND hash IN (SELECT outcome FROM compared)
) USING (outcome)
LEFT JOIN (
    SELECT DISTINCT hash AS content_hash, (body -> 'differs')::VARCHAR AS differs FROM content
    WHERE kind = 'comparison' AND hash IN (SELECT content_hash FROM compared WHERE NOT passed)
) USING (content_hash)
