-- How a query's result differs from what it was: `new_rows`, `departed_rows` and `revised_rows`.
-- Inputs: arrived (the result), source, kind, so_far, settings_hash (of what rows mean), is_grouped,
--     sure_from (the result has every row from then on; null if it has all)

-- Rows that tie are one unit, and are recorded together so that a conflict stays one.
CREATE OR REPLACE TEMP TABLE both_sides AS
SELECT *, kind IN ('stated', 'conflict') AS says_something,
    md5(if(says_something, concat_ws(' ', key, epoch_us(observed_at)), kind || content_hash))::UUID AS unit,
    md5(concat_ws(' ', source_kind, so_far, kind, fingerprint, is_right, filled))::UUID AS says
FROM (
    SELECT batch, line, kind, key, observed_at, dated_at, fingerprint, is_right, filled, content_hash, source_kind,
        so_far, is_retracted, settings_hash <> $settings_hash AS is_outdated
    FROM query_rows WHERE source = $source AND left_in IS NULL
    UNION ALL
    SELECT NULL, line, kind, key::UUID, observed_at, dated_at, fingerprint::UUID, is_right, filled, content_hash, $kind,
        $so_far::BOOLEAN, false, false
    FROM $arrived
);
CREATE OR REPLACE TEMP VIEW rows_before AS FROM both_sides WHERE batch IS NOT NULL;
CREATE OR REPLACE TEMP VIEW rows_now AS FROM both_sides WHERE batch IS NULL;

CREATE OR REPLACE TEMP TABLE changed_units AS
WITH differing AS (
    SELECT unit FROM both_sides WHERE NOT is_outdated GROUP BY unit, says
    HAVING bool_and(batch IS NULL) OR bool_and(batch IS NOT NULL)
),
-- What is left of a sum whose first rows have aged out of the result is no new sum.
aged AS (
    SELECT unit FROM both_sides, (SELECT min(dated_at) AS oldest FROM rows_now)
    WHERE $is_grouped AND says_something AND NOT is_outdated GROUP BY unit
    HAVING bool_or(dated_at < oldest) AND count_if(batch IS NULL) > 0
        AND count_if(batch IS NULL) = count_if(batch IS NOT NULL AND dated_at >= oldest)
)
FROM differing EXCEPT FROM aged;

CREATE OR REPLACE TEMP TABLE new_rows AS FROM rows_now SEMI JOIN changed_units USING (unit);

CREATE OR REPLACE TEMP TABLE departed_rows AS
FROM rows_before
WHERE is_outdated OR unit IN (FROM changed_units) AND (
    $sure_from::TIMESTAMPTZ IS NULL OR dated_at >= $sure_from OR unit IN (SELECT unit FROM rows_now)
);

-- The latest time wins, so a row has to be set aside if what replaces it is dated earlier.
CREATE OR REPLACE TEMP TABLE revised_rows AS
WITH replaced AS (
    SELECT key, max(observed_at) AS latest FROM rows_now
    WHERE says_something AND key IN (SELECT key FROM new_rows WHERE says_something)
        AND key IN (SELECT key FROM departed_rows WHERE says_something)
    GROUP BY key
)
SELECT batch AS reading, line FROM query_rows r JOIN replaced USING (key)
WHERE source = $source AND source_kind <> 'event' AND kind IN ('stated', 'conflict') AND observed_at > latest
UNION
-- So has one that other settings now read otherwise. A day is allowed for a corrected time zone.
SELECT batch, line
FROM (FROM departed_rows ANTI JOIN rows_now USING (unit, says) WHERE is_outdated AND says_something)
JOIN (SELECT key, min(dated_at) AS earliest FROM rows_now GROUP BY key) USING (key)
WHERE source_kind <> 'event' AND coalesce(observed_at >= earliest - INTERVAL 24 HOUR, true);
