-- What stands now, out of the facts. Temporary, so that they follow `as_of` and are no part of the format.

CREATE TEMP MACRO stored(wanted) AS TABLE
SELECT hash, any_value(body) AS body FROM content WHERE kind = wanted GROUP BY hash;

CREATE TEMP VIEW current_pins AS
SELECT * FROM pins QUALIFY batch = max(batch) OVER (PARTITION BY contract);

-- A round of settling sets `through`, so that outcomes that arrive meanwhile wait for the next.
CREATE TEMP VIEW current_sources AS
SELECT * FROM sources WHERE batch <= coalesce(getvariable('through')::BIGINT, batch)
QUALIFY batch = max(batch) OVER (PARTITION BY source);

CREATE TEMP VIEW current_judgements AS
SELECT * FROM judgements j
ANTI JOIN (SELECT run_id, contract, replaces AS batch FROM judgements WHERE replaces IS NOT NULL)
    USING (run_id, contract, batch);

CREATE TEMP VIEW current_scores AS
SELECT * FROM scores
ANTI JOIN (SELECT run_id, contract, replaces AS batch FROM judgements WHERE replaces IS NOT NULL)
    USING (run_id, contract, batch);

CREATE TEMP VIEW current_states AS
SELECT * FROM states s
ANTI JOIN (SELECT run_id, contract, replaces AS batch FROM states WHERE replaces IS NOT NULL)
    USING (run_id, contract, batch);

CREATE TEMP VIEW current_files AS
WITH files AS (FROM outcome_files WHERE batch <= coalesce(getvariable('through')::BIGINT, batch))
SELECT * FROM files WHERE batch NOT IN (SELECT replaces FROM files WHERE replaces IS NOT NULL);

CREATE TEMP VIEW current_reviews AS
SELECT * FROM reviews QUALIFY batch = max(batch) OVER (PARTITION BY run_id, contract, reviewer);

CREATE TEMP VIEW current_examples AS
SELECT * FROM examples QUALIFY batch = max(batch) OVER (PARTITION BY example_id);

-- Runs of which no gate case may be kept: the erased, and those whose example held an erased value.
CREATE TEMP VIEW erased_origins AS
SELECT run_id FROM erasures
UNION SELECT run_id FROM examples e JOIN erased_content c ON c.hash = e.content_hash AND c.batch >= e.batch;

-- Reports print a key on the first of its lines only. The other lines are rejected, and are still about that key.
CREATE TEMP VIEW rows_by_owner AS
WITH in_files AS (SELECT source, name AS file, r.* FROM outcome_rows r JOIN outcome_files USING (batch))
FROM in_files
UNION ALL
SELECT line_item.* REPLACE (above.key AS key, above.folded_key AS folded_key)
FROM (
    FROM in_files WHERE key IS NULL AND kind = 'rejected'
        AND source IN (SELECT source FROM sources WHERE regexp_matches(settings, '"(rows|combine)":'))
) line_item
ASOF JOIN (FROM outcome_rows WHERE key IS NOT NULL) above ON above.batch = line_item.batch
    AND above.line < line_item.line;

CREATE TEMP VIEW current_deliveries AS
SELECT * FROM deliveries QUALIFY batch = max(batch) OVER (PARTITION BY channel, item_id);

-- A later draw from the same cohort raises the chance that each of its runs had.
CREATE TEMP VIEW current_picks AS
SELECT * REPLACE (
    CASE WHEN cohort IS NULL THEN probability ELSE max(probability) OVER (PARTITION BY contract, why, cohort) END
    AS probability
)
FROM review_picks;

-- Picks that nobody has answered. After two weeks they lapse, as LangSmith's copy of the trace does.
CREATE TEMP MACRO open_picks(now) AS TABLE
SELECT p.*, recorded_at FROM current_picks p JOIN batches USING (batch)
ANTI JOIN (FROM current_reviews WHERE is_right IS NOT NULL) USING (run_id, contract) ANTI JOIN erasures USING (run_id)
WHERE recorded_at > now - INTERVAL 14 DAY;

-- Root runs that can be found in a LangSmith project that we pull.
CREATE TEMP VIEW langsmith_runs AS
SELECT run_id, any_value(project) AS project, any_value(project_id) AS project_id, min(started_at) AS started_at,
    bool_or(finished) AS finished
FROM spans JOIN (SELECT project_id, arg_max(project, batch) AS project FROM pulls GROUP BY 1) USING (project_id)
WHERE is_root GROUP BY run_id HAVING min(started_at) IS NOT NULL;

-- What match.sql and settle.sql look at. `Reader.narrow_to_keys` and narrow_to_runs.sql replace these.
CREATE TEMP VIEW keys_in_scope AS FROM run_keys;
CREATE TEMP VIEW rows_in_scope AS FROM outcome_rows;
CREATE TEMP VIEW judgements_in_scope AS FROM current_judgements;
CREATE TEMP VIEW runs_to_settle AS FROM current_judgements;
CREATE TEMP VIEW proven_elsewhere AS SELECT contract, source FROM run_keys LIMIT 0;
