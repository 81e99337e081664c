-- Each run or conversation under each contract.
-- Inputs: states and judgements (one of each for a run), content

SELECT s.run_id, s.contract, s.contract_hash, s.verdict, s.state, s.reason, j.started_at, j.release,
    d."case", d.keys, s.basis, s.source, f.name AS file,
    s.outcome_line AS line, s.observed_at, s.closes_at, s.replaced, j.inputs_hash, j.outputs_hash,
    j.receipt_id, b.recorded_at, coalesce(j.turn_count, 1) AS turns, r.risk
FROM $states s
JOIN $judgements j USING (run_id, contract)
JOIN batches b ON b.batch = s.batch
LEFT JOIN (
    SELECT DISTINCT hash, body ->> 'case' AS "case", (body -> 'keys')::VARCHAR AS keys
    FROM $content WHERE kind = 'judgement' AND hash IN (SELECT content_hash FROM $judgements)
) d ON d.hash = j.content_hash
LEFT JOIN current_risks r ON (r.run_id, r.contract) = (s.run_id, s.contract)
LEFT JOIN file_readings f ON f.batch = s.outcome_batch
ORDER BY j.started_at, s.run_id, s.contract
