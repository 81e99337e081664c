-- Which outcome rows apply to which runs. Nothing here depends on the time.
-- Inputs: keys (of keys_by_source), rows (of delivered_rows), judgements (the current ones), crowded (of crowded_keys),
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
-- Of those that a file has for one key and time, the first leads, and says whether they conflict.
CREATE OR REPLACE TEMP TABLE statements AS
WITH said AS MATERIALIZED (
    SELECT
        f.source, f.kind, r.* EXCLUDE (kind, reason, part, loose_key, first_read_at, dated_at),
        least(r.first_read_at, f.first_read_at) AS first_read_at, r.kind = 'conflict' AS conflict
    FROM $rows r JOIN readings f USING (batch) ANTI JOIN misread_values USING (batch, key)
    ANTI JOIN revised_in_queries USING (batch, line)
    WHERE r.kind IN ('stated', 'conflict') AND r.part = 0
        AND NOT is_dated_ahead(r.day_start, r.observed_at, f.first_read_at)
),
-- Most keys have one row, which needs none of the sorting below.
shared AS MATERIALIZED (SELECT folded_key FROM said GROUP BY 1 HAVING count(*) > 1),
delivered AS (
    SELECT *, dense_rank() OVER (PARTITION BY source, key, observed_at ORDER BY first_read_at, batch) AS delivery
    FROM said SEMI JOIN shared USING (folded_key)
    QUALIFY line = min(line) OVER (PARTITION BY batch, first_read_at, fingerprint)
),
compared AS (
    SELECT *, count(*) OVER (moment RANGE CURRENT ROW) AS rows_now,
        count(*) OVER (moment RANGE BETWEEN 1 PRECEDING AND 1 PRECEDING) AS rows_before,
        count(*) FILTER (is_known) OVER (moment RANGE CURRENT ROW) AS known
    FROM (
        SELECT *, delivery - 1 IS NOT DISTINCT FROM lag(delivery) OVER (
            PARTITION BY source, key, observed_at, fingerprint ORDER BY delivery
        ) AS is_known
        FROM delivered
    )
    WINDOW moment AS (PARTITION BY source, key, observed_at ORDER BY delivery)
),
-- A file that drops or, at the same stated time, adds a row says something new with all its rows.
news AS (
    SELECT * EXCLUDE (delivery, is_known, rows_now, rows_before, known)
        REPLACE (coalesce(observed_at, first_read_at) AS observed_at)
    FROM compared WHERE NOT (is_known AND known = rows_before AND (observed_at IS NULL OR rows_now = rows_before))
)
SELECT * REPLACE (coalesce(observed_at, first_read_at) AS observed_at), line AS lead_line, false AS has_rivals
FROM said ANTI JOIN shared USING (folded_key)
UNION ALL
SELECT * REPLACE (
    bool_or(conflict) OVER tied OR CASE kind
        WHEN 'value' THEN min(fingerprint) OVER tied <> max(fingerprint) OVER tied
        ELSE coalesce(bool_or(is_right) OVER tied <> bool_and(is_right) OVER tied, false)
    END AS conflict
), if(kind = 'event', line, min(line) OVER tied), true
FROM news WINDOW tied AS (PARTITION BY batch, key, observed_at, first_read_at);

-- With each key that runs have, not with each run: a key may have thousands of runs and of rows.
-- Letter case is ignored where that fits one run key, unless a file itself tells two spellings apart.
CREATE OR REPLACE TEMP TABLE key_matches AS
WITH spellings AS MATERIALIZED (
    SELECT contract, source, folded_key, key, NOT bool_and(is_gate_case) AS in_production FROM expectations GROUP BY ALL
),
case_matters AS (
    SELECT source, folded_key FROM $rows r JOIN readings USING (batch)
    WHERE r.kind IN ('stated', 'conflict')
    GROUP BY source, folded_key, batch HAVING min(key) <> max(key)
    UNION
    SELECT source, folded_key FROM spellings GROUP BY source, folded_key, contract HAVING count(*) > 1
)
SELECT
    e.contract, e.key AS run_key, e.in_production, s.*,
    s.key = e.key OR c.folded_key IS NULL AS fits,
    s.kind = 'value' AND k.key IS NOT NULL AS is_crowded
FROM statements s
JOIN spellings e USING (source, folded_key)
LEFT JOIN case_matters c USING (source, folded_key)
LEFT JOIN $crowded k ON (k.contract, k.source, k.key) = (e.contract, e.source, e.key);

-- Each label and event with the last run that started before it. A bare date may also mean each run of its day.
CREATE OR REPLACE TEMP TABLE landings AS
WITH rows AS MATERIALIZED (
    FROM key_matches WHERE kind <> 'value' AND in_production AND line = lead_line
    QUALIFY fits OR kind = 'event' AND NOT bool_or(fits) OVER (PARTITION BY contract, batch, line)
),
runs AS NOT MATERIALIZED (
    SELECT run_id, contract, source, key AS run_key, started_at, last_request_at, closes_at, next_start
    FROM expectations WHERE NOT is_gate_case
)
SELECT r.*, run_id, started_at, last_request_at, closes_at
FROM (SELECT *, if(kind = 'event', coalesce(day_start, observed_at), observed_at) AS moment FROM rows) r
ASOF JOIN (FROM runs WHERE next_start IS DISTINCT FROM started_at) e
    ON r.contract = e.contract AND r.source = e.source AND r.run_key = e.run_key AND r.moment >= e.started_at
UNION ALL BY NAME
SELECT r.*, run_id, started_at, closes_at
FROM (
    SELECT *, unnest(generate_series(day_number(day_start), day_number(observed_at))) AS day
    FROM rows WHERE kind = 'event' AND day_start IS NOT NULL
) r
JOIN (SELECT *, day_number(started_at) AS day FROM runs) USING (contract, source, run_key, day)
WHERE day_start < started_at AND started_at <= observed_at;

-- A value applies to every run with its key. Of the rows that a run has from a source, the latest decides.
-- "Right" says nothing of what a conversation was asked after it.
CREATE OR REPLACE TEMP TABLE claims AS
WITH latest_values AS (
    FROM key_matches WHERE kind = 'value' AND fits AND NOT has_rivals
    UNION ALL (
        FROM key_matches WHERE kind = 'value' AND fits AND has_rivals AND line = lead_line
        QUALIFY row_number() OVER (
            PARTITION BY contract, source, run_key ORDER BY observed_at DESC, first_read_at DESC, batch DESC
        ) = 1
    )
),
made AS NOT MATERIALIZED (
    SELECT v.*, run_id FROM latest_values v
    JOIN expectations e ON (e.contract, e.source, e.key) = (v.contract, v.source, v.run_key)
    UNION ALL BY NAME
    FROM landings WHERE kind = 'label'
)
SELECT
    run_id, contract, source, kind, batch, said_in, line, observed_at, is_right, fingerprint, content_hash,
    coalesce(kind = 'label' AND is_right AND observed_at < last_request_at, false) AS is_outgrown,
    is_crowded, if(is_crowded, 'none', filled) AS filled, decides, decides AND NOT is_crowded AND conflict AS conflict
FROM (
    SELECT *, true AS decides FROM made WHERE NOT has_rivals
    UNION ALL
    SELECT *, rank() OVER (
        PARTITION BY run_id, contract, source, folded_key ORDER BY observed_at DESC, first_read_at DESC, batch DESC
    ) = 1
    FROM made WHERE has_rivals
);

-- Every run that an event may mean. Only a bare date, or a key that fits in case alone, leaves several.
CREATE OR REPLACE TEMP TABLE event_candidates AS
SELECT
    run_id, contract, source, batch, said_in, line, observed_at, is_right,
    coalesce(day_start, observed_at) <= closes_at AS in_window,
    fits AND row_number() OVER (
        PARTITION BY contract, batch, line ORDER BY fits DESC, in_window DESC, started_at, run_id
    ) = 1 AS chosen
FROM landings WHERE kind = 'event';
