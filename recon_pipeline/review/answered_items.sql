-- The queued conversations that feedback on some root runs, or on their threads, may answer. The latest comes first.
-- Feedback on a thread is filed under the last run before it, so the thread then showed the runs up to that one.
-- Inputs: contract, roots

WITH items AS (
    SELECT q.*, list(turn_id) AS turn_ids, max(t.started_at) AS last_turn_at
    FROM queued_conversations q JOIN turns t ON (t.run_id, t.contract, t.batch) = (q.run_id, q.contract, q.judgement)
    WHERE q.contract = $contract GROUP BY ALL
),
in_threads AS (
    SELECT DISTINCT shown.run_id AS shown_run, other.run_id, other.started_at
    FROM spans shown JOIN spans other USING (project_id, thread)
    WHERE shown.run_id IN (SELECT shown_run FROM items WHERE as_thread)
)
SELECT run_id, judgement, as_thread, batch, len(turn_ids) AS turn_count, shown_run AS root, false AS has_earlier_runs,
    false AS has_later_runs
FROM items WHERE NOT as_thread AND shown_run IN (FROM $roots)
UNION ALL
SELECT i.run_id, judgement, as_thread, batch, len(turn_ids), root.run_id,
    bool_or(NOT list_contains(turn_ids, seen.run_id) AND seen.started_at <= last_turn_at),
    bool_or(seen.started_at > last_turn_at)
FROM items i JOIN in_threads root USING (shown_run) JOIN in_threads seen USING (shown_run)
WHERE as_thread AND root.run_id IN (FROM $roots) AND seen.started_at <= root.started_at
GROUP BY ALL
ORDER BY batch DESC
