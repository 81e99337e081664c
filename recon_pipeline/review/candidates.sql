-- The runs that could be picked for review, with why and in which cohort, as `review_candidates`.
-- Inputs: contract, new_cohort

CREATE OR REPLACE TEMP TABLE review_candidates AS
WITH ready AS (
    SELECT run_id, contract, min(batch) AS judged_in FROM judgements
    WHERE contract = $contract AND finished AND NOT deferred AND ongoing_until IS NULL AND receipt_id IS NULL GROUP BY ALL
)
SELECT
    run_id,
    CASE WHEN s.state = 'DISAGREED' THEN 'needs_correction' WHEN j.verdict = 'fail' THEN 'failed' ELSE 'random' END
        AS why,
    CASE WHEN why <> 'needs_correction' THEN coalesce(c.through, $new_cohort) END AS cohort
FROM ready
JOIN current_judgements j USING (run_id, contract)
LEFT JOIN current_states s USING (run_id, contract)
ANTI JOIN erasures USING (run_id)
ANTI JOIN review_picks USING (run_id, contract)
ANTI JOIN current_reviews USING (run_id, contract)
ASOF LEFT JOIN (
    SELECT through FROM review_cohorts WHERE contract = $contract
) c ON judged_in <= c.through
WHERE j.ongoing_until IS NULL AND CASE s.state
    WHEN 'CONFIRMED' THEN false
    WHEN 'DISAGREED' THEN s.reference_hash IS NULL
    ELSE j.verdict = 'fail' OR s.replaced IS NOT true
END;
