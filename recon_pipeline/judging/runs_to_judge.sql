-- Production runs not yet bound, and bound ones whose trace has grown or that have a deferred check.
-- A conversation that has gone idle is among them, and a turn that has lost its conversation.
-- Inputs: contract, since (a batch), evidence (the spans that checks read), now

WITH judged AS (FROM current_judgements WHERE contract = $contract AND receipt_id IS NULL),
bound AS (
    SELECT run_id, contract_hash, trace_batch, batch FROM judged
    UNION ALL
    SELECT turn_id, contract_hash, trace_batch, NULL FROM turns JOIN judged USING (run_id, contract, batch)
    WHERE position > 0
),
-- A job may have stopped while it split a conversation.
left_over AS (
    SELECT trace_id FROM turns t ANTI JOIN bound ON bound.run_id = turn_id ANTI JOIN erasures e ON e.run_id = t.run_id
    WHERE contract = $contract
),
changed AS (
    SELECT trace_id, max(batch) AS trace_batch FROM (
        SELECT trace_id, batch FROM $evidence WHERE batch > $since
        UNION ALL SELECT trace_id, batch FROM $evidence SEMI JOIN left_over USING (trace_id)
    ) GROUP BY 1
),
roots AS (
    SELECT run_id, trace_id, min(started_at) AS started_at, max(trace_batch) AS trace_batch
    FROM spans JOIN changed USING (trace_id) ANTI JOIN gate_cases USING (run_id) WHERE is_root
    GROUP BY run_id, trace_id HAVING min(started_at) IS NOT NULL
    QUALIFY trace_id = min(trace_id) OVER (PARTITION BY run_id)
),
due AS (
    SELECT r.*, b.contract_hash, NULL::VARCHAR AS receipt_id, b.batch AS replaces, false AS is_retry
    FROM roots r LEFT JOIN bound b USING (run_id) WHERE r.trace_batch > coalesce(b.trace_batch, 0)
)
SELECT *, false AS keeps_answer FROM due
UNION ALL
SELECT run_id, trace_id, started_at, trace_batch, contract_hash, receipt_id, batch, ongoing_until IS NULL AS is_retry,
    ongoing_until IS NULL
FROM judged ANTI JOIN due USING (run_id) ANTI JOIN erasures USING (run_id)
WHERE coalesce(ongoing_until < $now, deferred)
ORDER BY is_retry DESC, trace_batch, started_at, run_id
