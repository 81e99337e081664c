-- The turns of the conversations of some threads, in order, with why they were erased if they were.
-- Inputs: threads, runs (whose threads so far count too, since a patch may move a turn to another), contract

WITH own AS (FROM current_turns WHERE contract = $contract),
threads AS (SELECT thread::UUID FROM $threads UNION SELECT thread FROM own WHERE turn_id IN (FROM $runs))
SELECT
    run_id, turn_id, t.trace_id, j.trace_batch, j.contract_hash, epoch_us(t.started_at) AS started_at,
    epoch_us(ended_at) AS ended_at, t.thread::VARCHAR AS thread, resumes, e.why AS erased_for
FROM (FROM own WHERE thread IN (FROM threads)) t
JOIN current_judgements j USING (run_id, contract)
LEFT JOIN erasures e USING (run_id)
ORDER BY run_id, position
