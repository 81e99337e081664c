-- What is erased cannot be compared again. Where only the reading of the same line has changed, the last result stays.
-- Inputs: new (comparisons, with the contract_hash, reading and line that they are of)

WITH earlier AS (
    SELECT n.run_id, n.contract, arg_max(m, m.batch) AS result
    FROM $new n
    JOIN comparisons m USING (run_id, contract)
    JOIN judgements j ON (j.run_id, j.contract, j.batch) = (m.run_id, m.contract, m.judgement)
    JOIN delivered_rows r ON r.fingerprint = m.fingerprint
    JOIN outcome_files before ON before.batch = r.batch
    JOIN outcome_files again ON again.batch = n.reading
    WHERE n.content_hash IS NULL AND m.score IS NOT NULL AND j.contract_hash = n.contract_hash AND (
        m.fingerprint = n.fingerprint::UUID
        OR (before.content_hash, r.line) = (again.content_hash, n.line) AND (NOT m.passed OR r.filled = 'all')
    )
    GROUP BY ALL
)
SELECT run_id, contract, judgement, fingerprint, content_hash, coalesce(score, result.score) AS score,
    coalesce(passed, result.passed) AS passed, CASE WHEN result IS NULL THEN code END AS code,
    CASE WHEN result IS NULL THEN reason END AS reason
FROM $new LEFT JOIN earlier USING (run_id, contract)
