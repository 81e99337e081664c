-- The note that each queued conversation should have on the run that is shown, as `wanted_notes`.
-- Inputs: projects, masked (names of contracts)

CREATE OR REPLACE TEMP TABLE wanted_notes AS
WITH queued AS (
    SELECT q.run_id AS subject, q.contract, judgement, shown_run AS run_id, as_thread,
        list(turn_id ORDER BY position) AS turn_ids,
        -- Content goes only where all of its traces are.
        count(project_id) = count(*) AND count(DISTINCT project_id) = 1 AND NOT list_contains($masked::VARCHAR[], q.contract)
            AND NOT bool_or(turn_id IN (SELECT run_id FROM erasures)) AS may_quote
    FROM (FROM queued_conversations QUALIFY batch = max(batch) OVER (PARTITION BY shown_run, contract)) q
    JOIN turns t ON (t.run_id, t.contract, t.batch) = (q.run_id, q.contract, q.judgement)
    LEFT JOIN pulled_runs p ON p.run_id = t.turn_id
    GROUP BY q.run_id, q.contract, judgement, shown_run, as_thread
)
SELECT q.*, project_id, p.started_at, j.content_hash, 'notes' AS channel,
    'recon.' || q.contract || '.conversation' AS place, md5(json_array(q.run_id, place)::VARCHAR)::UUID AS item_id,
    if(s.basis IS NULL, NULL, s.reason) AS outcome,
    md5(json_array(judgement, may_quote, outcome)::VARCHAR)::UUID AS version
FROM queued q JOIN pulled_runs p USING (run_id)
JOIN judgements j ON (j.run_id, j.contract, j.batch) = (q.subject, q.contract, q.judgement)
LEFT JOIN current_states s ON (s.run_id, s.contract) = (q.subject, q.contract)
WHERE list_contains($projects, project);
