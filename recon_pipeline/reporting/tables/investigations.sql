-- The open investigations.

SELECT run_id, contract, i.kind, finding, contract_hash, release, (body -> 'differs')::VARCHAR AS differs,
    failed_checks, gate_commit, recorded_at AS opened_at
FROM current_investigations i JOIN batches USING (batch)
LEFT JOIN (FROM stored WHERE kind = 'comparison') c ON c.hash = comparison_hash
WHERE status = 'open' ORDER BY opened_at, contract, finding, run_id
