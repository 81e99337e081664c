-- The keys of which some readings may say something new. Most rows of a cumulative export do not.
-- Inputs: since (the last round's batch), through (this round's)

WITH new_files AS (FROM file_readings WHERE batch > $since AND batch <= $through),
repeats AS MATERIALIZED (
    SELECT folded_key, loose_key, r.batch, carried_from
    FROM repeated_rows r JOIN outcome_rows o ON o.batch = r.stored_in AND o.line = r.stored_line
    WHERE r.batch > $since AND kind <> 'ignored'
),
-- What each reading has said of the keys that were repeated, in the order in which matching takes them.
tellings AS (
    SELECT f.source, folded_key, batch,
        max(least(r.first_read_at, f.first_read_at)) AS read_at,
        CASE WHEN min(r.first_read_at) = max(r.first_read_at)
            AND NOT bool_or(is_dated_ahead(day_start, observed_at, f.first_read_at))
            THEN (sum(hash(key, fingerprint, r.kind, part, is_right, filled, day_start)), any_value(settings_hash))
        END AS said
    FROM delivered_rows r JOIN current_files f USING (batch)
    WHERE r.kind IN ('stated', 'conflict') AND folded_key IN (SELECT folded_key FROM repeats WHERE carried_from IS NULL)
    GROUP BY f.source, folded_key, batch
),
no_news AS (
    SELECT folded_key, batch FROM tellings
    QUALIFY said = lag(said) OVER (PARTITION BY source, folded_key ORDER BY read_at, batch)
),
-- Such a file's rows put an end to those that were misread under its name.
with_other_settings AS (
    SELECT batch FROM file_readings QUALIFY count(DISTINCT settings_hash) OVER (PARTITION BY source, name) > 1
)
SELECT folded_key, loose_key FROM outcome_rows WHERE batch > $since
UNION ALL
SELECT folded_key, loose_key FROM repeats
ANTI JOIN (FROM no_news ANTI JOIN with_other_settings USING (batch)) USING (folded_key, batch) WHERE carried_from IS NULL
UNION ALL
SELECT folded_key, loose_key FROM delivered_rows r JOIN new_files f ON f.replaces = r.batch
ANTI JOIN (FROM repeated_rows WHERE batch > $since AND carried_from IS NOT NULL) c ON (c.batch, c.line) = (f.batch, r.line)
