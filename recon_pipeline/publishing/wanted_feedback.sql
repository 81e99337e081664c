-- The feedback that the runs of some LangSmith projects should carry, as `wanted_feedback`.
-- Rows are sent in the order of `urgency`.
-- Inputs: projects, masked (names of contracts), most_pending

CREATE OR REPLACE TEMP TABLE wanted_feedback AS
WITH reachable AS (FROM pulled_runs WHERE list_contains($projects, project)),
-- A conversation's results go on its first turn that was pulled, so that an average counts it once.
placed_turns AS (
    SELECT t.run_id AS subject, contract, turn_id, position, project_id, count(*) OVER whole AS turn_count,
        arg_min(turn_id, position) FILTER (project_id IS NOT NULL) OVER whole AS carrier,
        count(*) OVER (PARTITION BY t.run_id, contract, project_id) = turn_count AS is_in_one_project
    FROM current_turns t LEFT JOIN reachable r ON r.run_id = t.turn_id WHERE position >= 0
    WINDOW whole AS (PARTITION BY t.run_id, contract)
),
settled AS (
    SELECT coalesce(carrier, s.run_id) AS run_id, s.run_id AS subject, s.contract, s.contract_hash, state, reason, basis,
        said, t.turn_count, finished, ongoing_until, j.batch AS judgement,
        -- A judge's comment may quote any turn, and a key is content too.
        CASE WHEN s.run_id NOT IN (SELECT run_id FROM erasures) AND NOT list_contains($masked::VARCHAR[], s.contract)
            AND is_in_one_project IS NOT false THEN j.content_hash
        END AS quotable
    FROM current_states s JOIN current_judgements j USING (run_id, contract)
    LEFT JOIN (FROM placed_turns WHERE turn_id = carrier) t ON (t.subject, t.contract) = (s.run_id, s.contract)
    WHERE NOT is_gate_case AND coalesce(carrier, s.run_id) IN (SELECT run_id FROM reachable)
),
offered AS (
    SELECT DISTINCT run_id, contract, place[len('recon.' || contract || '.') + 1:] AS topic
    FROM deliveries WHERE channel = 'feedback'
),
results AS (
    -- Only truth scores 1, so that no average in LangSmith can turn the unverified green.
    SELECT run_id, contract, 'state' AS topic, state AS value, reason,
        CASE state WHEN 'CONFIRMED' THEN 1.0 WHEN 'DISAGREED' THEN 0.0 WHEN 'FAIL' THEN 0.0 END::DOUBLE AS score,
        CASE WHEN basis IS NOT NULL THEN 1 WHEN state = 'PENDING' THEN 4 ELSE 2 END AS urgency,
        -- PENDING is always overwritten in the end, and updates have the tightest rate limit.
        state = 'PENDING' AND (SELECT count(*) FROM settled WHERE state = 'PENDING') > $most_pending AS can_wait
    FROM settled
    UNION ALL BY NAME
    SELECT run_id, contract, 'outcome.' || source AS topic, (said -> ('/' || source))::BOOLEAN::DOUBLE AS score,
        if(score = 1, 'right', 'wrong') AS value, 1 AS urgency
    FROM (SELECT run_id, contract, said, unnest(json_keys(said)) AS source FROM settled)
    UNION ALL BY NAME
    SELECT s.run_id, s.contract, 'check.' || "check" AS topic, score, c.reason, "check", 3 AS urgency,
        CASE WHEN passed THEN 'pass' WHEN NOT passed THEN 'fail' ELSE 'unscored' END AS value,
        ongoing_until IS NOT NULL AS can_wait
    FROM settled s JOIN scores c ON (c.run_id, c.contract, c.batch) = (s.subject, s.contract, s.judgement)
    WHERE finished AND status IN ('scored', 'unscored')
    UNION ALL BY NAME
    -- Without its reasons, which are users' content.
    SELECT s.run_id, s.contract, 'risk' AS topic, risk AS score, 6 AS urgency,
        'The predicted probability that it is wrong. It is not truth.' AS reason, ongoing_until IS NOT NULL AS can_wait
    FROM settled s JOIN current_risks r ON (r.run_id, r.contract) = (s.subject, s.contract)
),
other_turns AS (
    SELECT turn_id AS run_id, contract, contract_hash, state,
        format('Turn {} of a conversation of {}, whose results are on run {}.', position + 1, t.turn_count, carrier)
            AS reason
    FROM placed_turns t JOIN settled USING (subject, contract) WHERE turn_id <> carrier
),
items AS (
    SELECT r.*, contract_hash, turn_count, judgement,
        CASE WHEN "check" IS NOT NULL OR turn_count IS NOT NULL THEN quotable END AS content_hash
    FROM results r JOIN settled USING (run_id, contract)
    UNION ALL BY NAME
    SELECT run_id, contract, contract_hash, topic, 'withdrawn' AS value, if(topic = 'risk', 4, 1) AS urgency
    FROM offered ANTI JOIN results USING (run_id, contract, topic) JOIN settled USING (run_id, contract)
    UNION ALL BY NAME
    -- Not the bare state, which a count of runs by state would take for another result.
    SELECT run_id, contract, contract_hash, 'state' AS topic, 'conversation: ' || state AS value, reason, 5 AS urgency,
        state = 'PENDING' AS can_wait
    FROM other_turns
    UNION ALL BY NAME
    SELECT run_id, contract, contract_hash, topic, 'see conversation' AS value, reason, 1 AS urgency
    FROM offered JOIN other_turns USING (run_id, contract) WHERE topic <> 'state'
)
SELECT
    items.* EXCLUDE (can_wait), project_id, started_at, 'feedback' AS channel,
    'recon.' || contract || '.' || topic AS place, md5(json_array(run_id, place)::VARCHAR)::UUID AS item_id,
    md5(concat(json_array(score, value, reason, contract_hash, content_hash)::VARCHAR, turn_count))::UUID AS version
FROM items JOIN reachable USING (run_id)
WHERE can_wait IS NOT true OR (run_id, contract, topic) IN (SELECT (run_id, contract, topic) FROM offered);
