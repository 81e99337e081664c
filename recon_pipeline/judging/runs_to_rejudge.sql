-- Runs on other snapshots, and those on this one for which an evaluator may work now where it did not.
-- Inputs: contract, contract_hash, retried (reason codes, besides a model's reply that could not be used)

WITH retried AS (SELECT unnest(list_append($retried, 'unusable_reply'))),
failed_checks AS (
    SELECT run_id, batch FROM scores WHERE contract = $contract AND code_of(code, reason) IN (FROM retried)
),
failed_comparisons AS (
    SELECT run_id, judgement AS batch FROM comparisons
    WHERE contract = $contract AND code_of(code, reason) IN (FROM retried)
),
bound AS (
    SELECT *, (run_id, batch) IN (FROM failed_comparisons) AS compares_again
    FROM current_judgements WHERE contract = $contract AND receipt_id IS NULL
)
SELECT
    run_id, trace_id, started_at, trace_batch, NULL::VARCHAR AS contract_hash, receipt_id, batch AS replaces,
    -- Only a new judgement is compared again, so it is recorded even if its scores are the same.
    bound.contract_hash = $contract_hash AND NOT compares_again AS is_retry, false AS keeps_answer
FROM bound
WHERE (bound.contract_hash <> $contract_hash OR compares_again OR (run_id, batch) IN (FROM failed_checks))
    -- its value is erased, and could not be compared under another snapshot
    AND run_id NOT IN (SELECT run_id FROM comparisons WHERE content_hash IN (SELECT hash FROM erased_content))
ORDER BY trace_batch, started_at, run_id
