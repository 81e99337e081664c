-- The picks that wait to be queued, each with the pulled runs that could show it.
-- `judgement` is set for a conversation, and `shown_run` once it is chosen how to show that.

WITH waiting AS (
    SELECT d.*, q.shown_run, q.as_thread, coalesce(q.judgement, j.batch) AS judgement,
        d.run_id IN (SELECT run_id FROM erasures) AS is_erased
    FROM current_deliveries d
    LEFT JOIN queued_conversations q USING (run_id, contract)
    LEFT JOIN (FROM current_judgements WHERE turn_count IS NOT NULL) j USING (run_id, contract)
    WHERE channel = 'queue' AND status = 'waiting'
)
SELECT w.*, list({run_id: p.run_id, project_id: p.project_id, started_at: p.started_at}) AS runs
FROM waiting w
LEFT JOIN turns t ON (t.run_id, t.contract, t.batch) = (w.run_id, w.contract, w.judgement)
JOIN pulled_runs p ON p.run_id = coalesce(t.turn_id, w.run_id)
GROUP BY ALL
-- Shuffled, so that a few runs that break the server cannot hold up the rest each time.
ORDER BY random()
