-- Each check of each run.

SELECT run_id, contract, contract_hash, "check", score, passed,
    json_extract_string(d.comments, '/' || "check") AS comment, reason, status
FROM current_judgements j JOIN scores USING (run_id, contract, batch)
LEFT JOIN (SELECT DISTINCT hash, body -> 'comments' AS comments FROM content WHERE kind = 'judgement') d
    ON d.hash = j.content_hash
ORDER BY started_at, run_id, contract, "check"
