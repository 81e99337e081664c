-- Production runs not yet bound, and bound ones whose trace has grown or that have a deferred check.
-- Inputs: contract, since (a batch), evidence (the spans that checks read)

WITH changed AS (SELECT trace_id, max(batch) AS trace_batch FROM $evidence WHERE batch > $since GROUP BY 1),
roots AS (
    SELECT run_id, trace_id, min(started_at) AS started_at, max(trace_batch) AS trace_batch
    FROM spans JOIN changed USING (trace_id) ANTI JOIN gate_cases USING (run_id) WHERE is_root
    GROUP BY run_id, trace_id HAVING min(started_at) IS NOT NULL
    QUALIFY trace_id = min(trace_id) OVER (PARTITION BY run_id)
),
bound AS (FROM current_judgements WHERE contract = $contract AND receipt_id IS NULL),
due AS (
    SELECT r.*, b.contract_hash, b.receipt_id, b.batch AS replaces, false AS is_retry
    FROM roots r LEFT JOIN bound b USING (run_id) WHERE r.trace_batch > coalesce(b.trace_batch, 0)
)
SELECT *, false AS keeps_answer FROM due
UNION ALL
SELECT run_id, trace_id, started_at, trace_batch, contract_hash, receipt_id, batch, true, true
FROM bound ANTI JOIN due USING (run_id) ANTI JOIN erasures USING (run_id) WHERE deferred
ORDER BY is_retry DESC, trace_batch, started_at, run_id
