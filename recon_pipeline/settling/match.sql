-- Which outcome rows apply to which runs. Nothing here depends on the time.
-- Inputs: keys (of keys_by_source), rows (of outcome_rows), judgements (the current ones), crowded (of crowded_keys),
--     through (the last batch to see)

-- Each with the meaning that its source had when it was read.
CREATE OR REPLACE TEMP TABLE readings AS
SELECT *, settings_hash IN (
    SELECT 'sha256:' || sha256(settings) FROM sources WHERE (settings ->> 'event') = 'wrong'
) AS silence_is_right
FROM file_readings
WHERE batch <= $through AND NOT is_retracted
    AND batch NOT IN (SELECT replaces FROM outcome_files WHERE replaces IS NOT NULL AND batch <= $through);

CREATE OR REPLACE TEMP TABLE expectations AS
SELECT
    k.* EXCLUDE (batch),
    s.kind,
    j.started_at,
    j.last_request_at,
    j.receipt_id IS NOT NULL AS is_gate_case,
    CASE WHEN k.key IS NOT NULL THEN lead(j.started_at) OVER (
        PARTITION BY k.contract, k.source, k.key, j.receipt_id IS NULL ORDER BY j.started_at, k.run_id
    ) END AS next_start
FROM $keys k
JOIN $judgements j USING (run_id, contract, batch)
LEFT JOIN (SELECT source, arg_max(kind, batch) AS kind FROM sources WHERE batch <= $through GROUP BY 1) s USING (source)
WHERE j.receipt_id IS NULL OR s.kind = 'value' OR source IN (SELECT source FROM readings WHERE kind = 'value');

-- A file that was overwritten cannot be read again when its source's settings are fixed. Its values give
-- way to those that the file of the same name now has for their keys.
CREATE OR REPLACE TEMP TABLE misread_values AS
SELECT DISTINCT old.batch, r.key
FROM readings old
JOIN readings new
    ON (old.source, old.name) = (new.source, new.name) AND old.batch < new.batch
        AND old.settings_hash <> new.settings_hash
JOIN $rows r ON r.batch = new.batch AND r.kind = 'stated'
WHERE old.kind = 'value';

CREATE OR REPLACE TEMP TABLE revised_in_queries AS
SELECT DISTINCT reading AS batch, line FROM sql_revisions v WHERE v.batch IN (SELECT batch FROM readings);

-- One row for each thing said. Rows that form one value are represented by the first of them.
CREATE OR REPLACE TEMP TABLE statements AS
WITH said AS (
    SELECT
        f.source, f.kind, r.* EXCLUDE (kind, reason, part, loose_key, first_read_at),
        least(r.first_read_at, f.first_read_at) AS first_read_at,
        r.kind = 'conflict' AS inconsistent,
        count(*) OVER (PARTITION BY f.source, r.key) > 1 AS shares_key
    FROM $rows r JOIN readings f USING (batch) ANTI JOIN misread_values USING (batch, key)
    ANTI JOIN revised_in_queries USING (batch, line)
    WHERE r.kind IN ('stated', 'conflict') AND r.part = 0
        AND NOT is_dated_ahead(r.day_start, r.observed_at, f.first_read_at)
),
deliveries_of_key AS (
    SELECT
        source, key, observed_at, first_read_at, batch,
        list(DISTINCT fingerprint) AS fingerprints,
        lag(fingerprints) OVER (PARTITION BY source, key, observed_at ORDER BY first_read_at, batch) AS previous
    FROM said WHERE shares_key
    GROUP BY source, key, observed_at, first_read_at, batch
),
-- A file that drops or, at the same stated time, adds a row says something new with all its rows.
repeats AS (
    SELECT s.batch, s.line
    FROM said s
    JOIN deliveries_of_key t
        ON (s.source, s.key, s.first_read_at, s.batch) = (t.source, t.key, t.first_read_at, t.batch)
        AND s.observed_at IS NOT DISTINCT FROM t.observed_at
    WHERE s.shares_key
    QUALIFY s.line > min(s.line) OVER (PARTITION BY s.batch, s.first_read_at, s.fingerprint)
        OR (
            list_contains(previous, s.fingerprint) AND list_has_all(fingerprints, previous)
            AND (s.observed_at IS NULL OR len(fingerprints) = len(previous))
        )
)
SELECT
    s.* EXCLUDE (observed_at, shares_key),
    coalesce(s.observed_at, s.first_read_at) AS observed_at
FROM said s ANTI JOIN repeats USING (batch, line);

-- Letter case is ignored where that fits one run key, unless a file itself tells two spellings apart.
CREATE OR REPLACE TEMP TABLE key_matches AS
WITH case_matters AS (
    SELECT source, folded_key FROM $rows r JOIN readings USING (batch)
    WHERE r.kind IN ('stated', 'conflict')
    GROUP BY source, folded_key, batch HAVING min(key) <> max(key)
    UNION
    SELECT source, folded_key FROM expectations
    GROUP BY source, folded_key, contract HAVING min(key) <> max(key)
)
SELECT
    e.run_id, e.contract, e.started_at, e.last_request_at, e.next_start, e.closes_at, e.is_gate_case, s.*,
    s.key = e.key OR c.folded_key IS NULL AS fits,
    s.kind = 'value' AND k.key IS NOT NULL AS is_crowded
FROM statements s
JOIN expectations e USING (source, folded_key)
LEFT JOIN case_matters c USING (source, folded_key)
LEFT JOIN $crowded k ON (k.contract, k.source, k.key) = (e.contract, e.source, e.key);

-- A value applies to every run with its key, a label to the last one that started before it.
-- "Right" says nothing of what a conversation was asked after it.
CREATE OR REPLACE TEMP TABLE claims AS
WITH ranked AS (
    SELECT *, rank() OVER (
        PARTITION BY run_id, contract, source, folded_key ORDER BY observed_at DESC, first_read_at DESC, batch DESC
    ) = 1 AS is_current
    FROM key_matches
    WHERE fits AND (
        kind = 'value'
        OR kind = 'label' AND NOT is_gate_case
            AND started_at <= observed_at AND coalesce(observed_at < next_start, true)
    )
)
SELECT
    run_id, contract, source, kind, batch, line, observed_at, is_right, fingerprint, content_hash, is_current,
    coalesce(kind = 'label' AND is_right AND observed_at < last_request_at, false) AS is_outgrown,
    is_crowded, if(is_crowded, 'none', filled) AS filled,
    is_current AND NOT is_crowded AND (
        bool_or(inconsistent) OVER tied
        OR CASE kind
            WHEN 'value' THEN min(fingerprint) OVER tied <> max(fingerprint) OVER tied
            ELSE coalesce(bool_or(is_right) OVER tied <> bool_and(is_right) OVER tied, false)
        END
    ) AS conflict,
    is_current AND line = min(line) OVER tied AS decides
FROM ranked
WINDOW tied AS (PARTITION BY run_id, contract, source, folded_key, is_current);

-- Every run that an event may mean. Only a bare date, or a key that fits in case alone, leaves several.
CREATE OR REPLACE TEMP TABLE event_candidates AS
SELECT
    run_id, contract, source, batch, line, observed_at, is_right,
    coalesce(day_start, observed_at) <= closes_at AS in_window,
    fits AND row_number() OVER (
        PARTITION BY contract, batch, line ORDER BY fits DESC, in_window DESC, started_at, run_id
    ) = 1 AS chosen
FROM (
    SELECT * FROM key_matches WHERE kind = 'event' AND NOT is_gate_case
    QUALIFY fits OR NOT bool_or(fits) OVER (PARTITION BY contract, batch, line)
)
WHERE started_at <= observed_at AND coalesce(coalesce(day_start, observed_at) < next_start, true);
