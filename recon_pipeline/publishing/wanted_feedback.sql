-- The feedback that the runs of some LangSmith projects should carry, as `wanted_feedback`.
-- Rows are sent in the order of `urgency`.
-- Inputs: projects, masked (names of contracts), most_pending

CREATE OR REPLACE TEMP TABLE wanted_feedback AS
WITH reachable AS (FROM pulled_runs WHERE list_contains($projects, project)),
settled AS (FROM current_states SEMI JOIN reachable USING (run_id) WHERE NOT is_gate_case),
offered AS (SELECT DISTINCT run_id, contract, place FROM deliveries WHERE channel = 'feedback'),
outcomes AS (
    SELECT run_id, contract, 'outcome.' || source AS topic, (said -> ('/' || source))::BOOLEAN AS says_right,
        contract_hash
    FROM (SELECT run_id, contract, contract_hash, said, unnest(json_keys(said)) AS source FROM settled)
),
items AS (
    -- Only truth scores 1, so that no average in LangSmith can turn the unverified green.
    SELECT run_id, contract, contract_hash, 'state' AS topic, state AS value, reason,
        CASE state WHEN 'CONFIRMED' THEN 1.0 WHEN 'DISAGREED' THEN 0.0 WHEN 'FAIL' THEN 0.0 END::DOUBLE AS score,
        CASE WHEN basis IS NOT NULL THEN 1 WHEN state = 'PENDING' THEN 4 ELSE 2 END AS urgency
    FROM settled
    -- PENDING is always overwritten in the end, and updates have the tightest rate limit.
    WHERE state <> 'PENDING' OR (SELECT count(*) FROM settled WHERE state = 'PENDING') <= $most_pending
        OR (run_id, 'recon.' || contract || '.state') IN (SELECT (run_id, place) FROM offered)
    UNION ALL BY NAME
    SELECT run_id, contract, contract_hash, topic, if(says_right, 'right', 'wrong') AS value,
        says_right::DOUBLE AS score, 1 AS urgency
    FROM outcomes
    UNION ALL BY NAME
    SELECT run_id, contract, contract_hash, topic, 'withdrawn' AS value, 1 AS urgency
    FROM (SELECT run_id, contract, place[len('recon.' || contract || '.') + 1:] AS topic FROM offered)
    ANTI JOIN outcomes USING (run_id, contract, topic) JOIN settled USING (run_id, contract)
    WHERE starts_with(topic, 'outcome.')
    UNION ALL BY NAME
    SELECT run_id, contract, contract_hash, 'check.' || "check" AS topic, score, reason, "check", batch AS judgement,
        CASE WHEN passed THEN 'pass' WHEN NOT passed THEN 'fail' ELSE 'unscored' END AS value, 3 AS urgency,
        -- a judge's comment may quote the run
        CASE WHEN run_id NOT IN (SELECT run_id FROM erasures) AND NOT list_contains($masked::VARCHAR[], contract)
            THEN content_hash
        END AS content_hash
    FROM current_judgements JOIN scores USING (run_id, contract, batch) SEMI JOIN settled USING (run_id, contract)
    WHERE finished AND status IN ('scored', 'unscored')
)
SELECT
    items.*, project_id, started_at, 'feedback' AS channel, 'recon.' || contract || '.' || topic AS place,
    md5(json_array(run_id, place)::VARCHAR)::UUID AS item_id,
    md5(json_array(score, value, reason, contract_hash, content_hash)::VARCHAR)::UUID AS version
FROM items JOIN reachable USING (run_id);
