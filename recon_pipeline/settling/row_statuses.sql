-- What became of each outcome row.
-- Inputs: rows (of delivered_rows), and from match.sql: statements, key_matches, claims, event_candidates, misread_values,
--     revised_in_queries

WITH uses AS (
    SELECT batch, line, bool_or(conflict) AS conflict, bool_or(decides) AS is_current, true AS in_window
    FROM $claims WHERE NOT is_crowded GROUP BY ALL
    UNION ALL
    SELECT batch, line, false, true, bool_or(in_window) FROM $event_candidates WHERE chosen GROUP BY ALL
),
fitting AS (
    SELECT batch, line, bool_or(fits) AS fits, bool_or(is_crowded) AS is_crowded,
        bool_or(kind = 'value' AND fits AND NOT is_crowded) AS is_a_runs_value
    FROM $key_matches GROUP BY ALL
),
read AS (
    SELECT
        r.* REPLACE (least(r.first_read_at, f.first_read_at) AS first_read_at),
        is_dated_ahead(r.day_start, r.observed_at, f.first_read_at) AS is_ahead,
        f.source, f.name AS file, f.is_retracted, later.batch IS NOT NULL OR m.key IS NOT NULL AS read_again,
        f.provider, v.line IS NOT NULL AS is_revised,
        CASE WHEN r.part = 0 THEN r.line
            ELSE min(r.line) FILTER (r.part = 0) OVER (PARTITION BY r.batch, r.fingerprint)
        END AS first_line
    FROM $rows r
    JOIN file_readings f USING (batch)
    LEFT JOIN outcome_files later ON later.replaces = r.batch
    LEFT JOIN $misread_values m ON (m.batch, m.key) = (r.batch, r.key)
    LEFT JOIN $revised_in_queries v ON (v.batch, v.line) = (r.batch, r.line)
),
judged AS (
    SELECT r.source, r.file, r.batch, r.line, r.observed_at, r.first_read_at, r.content_hash, CASE
        WHEN r.is_retracted THEN [
            'retracted', 'its ' || if(r.provider = 'sql', 'delivery', 'file') || ' was taken back with `recon retract`'
        ]
        WHEN r.is_revised THEN ['superseded', 'the query has given another row in its place']
        WHEN r.read_again THEN ['superseded', 'the file was read again, whole or with other settings']
        WHEN r.kind IN ('ignored', 'rejected') THEN [r.kind, r.reason]
        WHEN r.is_ahead THEN ['rejected', 'it is dated later than the file was read']
        WHEN s.line IS NULL THEN ['duplicate', 'repeats the current row of its key']
        WHEN r.kind = 'conflict' THEN ['conflict', r.reason]
        WHEN u.conflict THEN ['conflict', 'another row of this file says otherwise for the same key and time']
        WHEN u.is_current AND NOT u.in_window THEN ['matched', 'after its run''s window closed, so it does not count']
        WHEN u.is_current THEN ['matched', r.reason]
        WHEN NOT u.is_current OR f.is_a_runs_value THEN ['superseded', 'a later row revises it']
        WHEN f.is_crowded THEN ['unmatched', 'runs with many different inputs have this key, so it is no evidence']
        WHEN f.fits THEN ['unmatched', 'no production run with this key had started when it was observed']
        WHEN NOT f.fits THEN ['unmatched', 'its key fits only in another letter case, where case tells keys apart']
        ELSE ['unmatched', 'no run has this key']
    END AS outcome
    FROM read r
    LEFT JOIN $statements s ON (s.batch, s.line) = (r.batch, r.first_line)
    LEFT JOIN uses u ON (u.batch, u.line) = (r.batch, s.lead_line)
    LEFT JOIN fitting f ON (f.batch, f.line) = (r.batch, r.first_line)
)
SELECT
    source, file, line, outcome[1] AS status, outcome[2] AS reason, (body -> 'key')::VARCHAR AS key, observed_at,
    first_read_at, (body -> 'cells')::VARCHAR AS cells
FROM judged LEFT JOIN (
    SELECT DISTINCT hash, body FROM content WHERE kind = 'outcome' AND hash IN (SELECT content_hash FROM $rows)
) ON hash = content_hash
ORDER BY batch, line
