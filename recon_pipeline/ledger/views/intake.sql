-- What was read, under today's names and with today's knowledge of when.

-- A batch that was recorded under a clock that ran ahead counts from when the clock was right again.
CREATE VIEW batch_times WITH (DEFER_BINDING) AS
SELECT batch, min(recorded_at) OVER (ORDER BY batch DESC) AS recorded_at FROM batches;

CREATE VIEW source_names WITH (DEFER_BINDING) AS
SELECT * EXCLUDE (batch) FROM source_renames QUALIFY batch = max(batch) OVER (PARTITION BY source, since);

CREATE VIEW renamed_sources WITH (DEFER_BINDING) AS
SELECT source, renamed_to FROM source_names WHERE through IS NULL AND source <> renamed_to;

CREATE MACRO is_among(batch, since, through) AS batch > since AND batch <= coalesce(through, batch);

CREATE VIEW retracted WITH (DEFER_BINDING) AS
SELECT reading FROM retractions GROUP BY reading HAVING NOT arg_max(undone, batch);

CREATE VIEW last_sightings WITH (DEFER_BINDING) AS
SELECT reading, arg_max(name, batch) AS name, max(reader_version) AS reader_version, max(batch) AS batch
FROM sightings GROUP BY reading;

CREATE VIEW file_readings WITH (DEFER_BINDING) AS
SELECT
    f.* REPLACE (
        coalesce(renamed_to, f.source) AS source, coalesce(s.name, f.name) AS name,
        greatest(s.reader_version, f.reader_version) AS reader_version,
        least(f.first_read_at, t.recorded_at) AS first_read_at
    ),
    coalesce(s.batch, f.batch) AS named_in,
    r.reading IS NOT NULL OR f.batch IN (
        SELECT batch FROM day_parts WHERE reading IN (FROM retracted UNION ALL SELECT replaces FROM outcome_files)
    ) AS is_retracted,
    f.batch IN (SELECT replaces FROM outcome_files WHERE replaces IS NOT NULL) AS is_superseded
FROM outcome_files f LEFT JOIN batch_times t USING (batch)
LEFT JOIN source_names n ON n.source = f.source AND is_among(f.batch, since, through)
LEFT JOIN last_sightings s ON s.reading = f.batch LEFT JOIN retracted r ON r.reading = f.batch;

-- Every row of every reading. `said_in` is the reading that a state names, which stays while its file grows.
CREATE VIEW delivered_rows WITH (DEFER_BINDING) AS
SELECT *, batch AS said_in FROM outcome_rows
UNION ALL
SELECT o.* REPLACE (r.line AS line, r.first_read_at AS first_read_at, r.batch AS batch),
    coalesce(carried_from, r.batch)
FROM repeated_rows r JOIN outcome_rows o ON o.batch = r.stored_in AND o.line = r.stored_line;

CREATE VIEW row_counts WITH (DEFER_BINDING) AS
SELECT batch, count(*) AS rows FROM (SELECT batch FROM outcome_rows UNION ALL SELECT batch FROM repeated_rows) GROUP BY 1;

CREATE VIEW sheet_readings WITH (DEFER_BINDING) AS
SELECT
    f.* REPLACE (coalesce(s.name, f.name) AS name), f.name AS first_name, t.recorded_at AS first_read_at,
    coalesce(s.batch, f.batch) AS named_in, r.reading IS NOT NULL AS is_retracted
FROM review_files f JOIN batch_times t USING (batch)
LEFT JOIN last_sightings s ON s.reading = f.batch LEFT JOIN retracted r ON r.reading = f.batch;

CREATE VIEW all_keys WITH (DEFER_BINDING) AS
SELECT k.* REPLACE (coalesce(renamed_to, k.source) AS source)
FROM run_keys k LEFT JOIN source_names n ON n.source = k.source AND is_among(k.batch, since, through);

CREATE VIEW keys_by_source WITH (DEFER_BINDING) AS SELECT * EXCLUDE (is_aside) FROM all_keys WHERE is_aside IS NOT true;

CREATE MACRO day_number(moment) AS epoch_us(moment) // 86_400_000_000;

-- A day is allowed for time zones.
CREATE MACRO is_dated_ahead(day_start, observed_at, read_at) AS
coalesce(coalesce(day_start, observed_at) > read_at + INTERVAL 24 HOUR, false);

CREATE VIEW query_reads WITH (DEFER_BINDING) AS
SELECT r.* REPLACE (coalesce(renamed_to, r.source) AS source), t.recorded_at AS read_at
FROM sql_reads r JOIN batch_times t USING (batch)
LEFT JOIN source_names n ON n.source = r.source AND is_among(r.batch, since, through);

-- The rows of deliveries. `left_in` is the batch that first missed one in its query's result.
CREATE VIEW query_rows WITH (DEFER_BINDING) AS
SELECT f.source, f.kind AS source_kind, f.so_far, f.settings_hash, f.is_retracted, r.*, d.batch AS left_in
FROM outcome_rows r JOIN (FROM file_readings WHERE provider = 'sql') f USING (batch)
LEFT JOIN sql_departures d ON (d.reading, d.line) = (r.batch, r.line);
