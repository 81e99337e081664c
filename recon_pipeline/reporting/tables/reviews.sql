-- Each pick, and what each reviewer said.

SELECT run_id, contract, why, probability, recorded_at AS picked_at, body ->> 'reviewer' AS reviewer,
    is_right, (body -> 'value')::VARCHAR AS correction, observed_at, origin
FROM (FROM current_picks JOIN batches USING (batch))
FULL JOIN current_reviews r USING (run_id, contract)
LEFT JOIN (FROM stored WHERE kind = 'review') c ON c.hash = r.content_hash
ORDER BY picked_at, run_id, contract, reviewer
