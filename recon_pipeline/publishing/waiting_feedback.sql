-- The feedback rows that a job sends, in their order. `waiting` counts those beyond `most` too.
-- Inputs: wanted (as wanted_feedback.sql makes it), most

WITH waiting AS (
    SELECT w.* REPLACE (
        -- What LangSmith shows is outdated: truth that no longer holds, or a comment that was erased or masked.
        CASE
            WHEN item_id NOT IN (SELECT item_id FROM deliveries WHERE channel = 'feedback' AND status = 'written')
                THEN urgency
            WHEN content_hash IS NULL AND (starts_with(topic, 'check.') OR turn_count IS NOT NULL) THEN 0
            WHEN "check" IS NULL AND topic <> 'risk' THEN 1
            ELSE urgency
        END AS urgency
    ) RENAME (reason AS explanation), d.status, d.reason
    FROM $wanted w JOIN current_deliveries d USING (channel, item_id) WHERE d.status = 'waiting'
)
-- What has failed before goes last. Among equals, what expires soonest goes first.
SELECT *, count(*) OVER () AS waiting FROM waiting
ORDER BY reason IS NOT NULL, urgency, started_at, run_id, place LIMIT $most;
