-- The rows that have arrived, as `arriving_rows`: when each was first read, and where it is stored if it is a repeat.
-- Inputs: arrived (with batch and first_read_at), stored_before (facts, stored_in, stored_line), facts (of a row),
--     and of the reading that is replaced, if any: earlier (its batch), earlier_read_at, same_bytes, same_settings

CREATE OR REPLACE TEMP TABLE arriving_rows AS
SELECT
    a.* EXCLUDE (body, facts) REPLACE (
        -- A line keeps the time at which it was first read, or growing would undo other files' corrections.
        -- Where a dated line's key has gained rows, they tie with it, as they would in a file that came whole.
        CASE
            WHEN before.line IS NULL THEN a.first_read_at
            WHEN a.observed_at IS NULL OR bool_and(before.line IS NOT NULL) OVER (PARTITION BY a.key)
                THEN before.first_read_at
            ELSE a.first_read_at
        END AS first_read_at
    ),
    stored_in, stored_line,
    -- Under a clock that ran ahead, the earlier reading counts otherwise than this one will.
    CASE WHEN $same_settings AND a.facts = before.facts AND before.first_read_at <= $earlier_read_at
        AND NOT is_dated_ahead(a.day_start, a.observed_at, $earlier_read_at)
        THEN {said_in: before.said_in, first_read_at: before.first_read_at}
    END AS as_before
FROM (SELECT *, $facts AS facts FROM $arrived) a
LEFT JOIN $stored_before s USING (facts)
LEFT JOIN (SELECT *, $facts AS facts FROM delivered_rows WHERE batch = $earlier) before
    ON a.line = before.line AND ($same_bytes OR a.fingerprint::UUID IS NOT DISTINCT FROM before.fingerprint);
