-- A case that had a reference waits for nothing. It is bound only if a value newer than that reference comes.

WITH first_read AS (
    SELECT folded_key, min(r.first_read_at) AS read_at FROM delivered_rows r JOIN outcome_files f USING (batch)
    WHERE f.kind = 'value' AND r.kind = 'stated' GROUP BY source, folded_key, fingerprint
),
revised AS (
    SELECT run_id
    FROM (SELECT run_id, receipt_id, unnest(folded_keys) AS folded_key FROM gate_cases)
    JOIN receipts USING (receipt_id) JOIN first_read USING (folded_key)
    WHERE read_at > coalesce(try_cast(dataset_version AS TIMESTAMPTZ), ran_at)
)
SELECT run_id, run_id AS trace_id, r.batch AS trace_batch, ran_at AS started_at, r.contract_hash, r.receipt_id,
    if(is_baseline, 'baseline', "commit") AS release, c.content_hash, c.batch, j.batch AS replaces, j.batch IS NOT NULL AS is_retry
FROM gate_cases c JOIN receipts r USING (receipt_id) SEMI JOIN snapshots USING (contract, contract_hash)
LEFT JOIN (FROM current_judgements WHERE receipt_id IS NOT NULL) j USING (run_id)
WHERE coalesce(j.deferred, true) AND (at_gate IN ('pending', 'failed') OR run_id IN (FROM revised))
ORDER BY c.batch, run_id
