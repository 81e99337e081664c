-- All content that goes with some runs and keys, as `content_to_erase`. `to_erase` has the runs and their gate cases.
-- What another run has too stays, except for the outcome rows of a key that is erased on request.
-- Inputs: runs (run_id, trace_id, why), keys (source, key, folded_key, parts), by_age, cutoff

CREATE OR REPLACE TEMP TABLE to_erase AS FROM $runs;

CREATE OR REPLACE TEMP TABLE kept_keys AS
SELECT source, key, folded_key, run_id FROM keys_by_source
ANTI JOIN to_erase USING (run_id) ANTI JOIN erasures USING (run_id);

CREATE OR REPLACE TEMP TABLE rows_to_erase AS
WITH all_rows AS NOT MATERIALIZED (
    SELECT source, name AS file, provider, r.* FROM delivered_rows r JOIN file_readings USING (batch)
)
SELECT source, file, provider, key, folded_key, content_hash FROM rows_by_owner r
WHERE NOT $by_age
    AND EXISTS (FROM $keys d WHERE d.folded_key = r.folded_key AND coalesce(d.source, r.source) = r.source)
    -- A key that differs in letter case only may be another run's.
    AND (key IN (SELECT key FROM $keys) OR key NOT IN (SELECT key FROM kept_keys WHERE key IS NOT NULL))
UNION ALL
-- A row that was rejected has no key, and may still hold one.
SELECT source, file, provider, key, folded_key, content_hash FROM (FROM all_rows WHERE key IS NULL AND NOT $by_age) r
JOIN (FROM content WHERE kind = 'outcome') ON hash = r.content_hash
WHERE EXISTS (
    FROM $keys d WHERE list_has_all(body ->> '$.cells.*', d.parts) AND coalesce(d.source, r.source) = r.source
)
UNION ALL
SELECT source, file, provider, key, folded_key, content_hash FROM all_rows
ANTI JOIN kept_keys USING (source, folded_key)
WHERE least(if(year(observed_at) > 2001, observed_at, NULL), first_read_at) < $cutoff
    AND content_hash NOT IN (SELECT hash FROM erased_content);

-- A conversation that stays may once have had a turn that goes, as under another `by`. What was made of it then goes.
CREATE OR REPLACE TEMP TABLE former_judgements AS
SELECT DISTINCT run_id, contract, batch FROM turns ANTI JOIN to_erase USING (run_id) ANTI JOIN erasures USING (run_id)
WHERE turn_id IN (SELECT run_id FROM to_erase);

CREATE OR REPLACE TEMP TABLE examples_to_erase AS
WITH former AS (
    SELECT e.content_hash FROM (FROM examples SEMI JOIN former_judgements USING (run_id) WHERE live) e
    ASOF JOIN (FROM judgements SEMI JOIN former_judgements USING (run_id)) j
        ON e.run_id = j.run_id AND e.contract = j.contract AND e.batch > j.batch
    GROUP BY 1 HAVING bool_and((j.run_id, j.contract, j.batch) IN (FROM former_judgements))
)
FROM examples WHERE content_hash IN (FROM former) OR run_id IN (SELECT run_id FROM to_erase) OR origin = 'value' AND run_id IN (
    SELECT run_id FROM states WHERE NOT $by_age AND reference_hash IN (SELECT content_hash FROM rows_to_erase)
);

INSERT INTO to_erase
SELECT run_id, run_id, 'gate_case' FROM gate_cases ANTI JOIN to_erase USING (run_id) ANTI JOIN erasures USING (run_id)
WHERE source_run_id IN (SELECT run_id FROM to_erase UNION SELECT run_id FROM examples_to_erase);

-- A gate case and the baseline's answer to it hold the same inputs.
INSERT INTO to_erase
SELECT DISTINCT run_id, run_id, 'gate_case' FROM (
    SELECT unnest([run_id, baseline_run_id]) AS run_id FROM gate_cases
    WHERE baseline_run_id <> run_id
        AND (run_id IN (SELECT run_id FROM to_erase) OR baseline_run_id IN (SELECT run_id FROM to_erase))
) ANTI JOIN to_erase USING (run_id) ANTI JOIN erasures USING (run_id);

-- Their own traces stay, but what they hold of such a row does not.
CREATE OR REPLACE TEMP TABLE sharing_a_row AS
SELECT DISTINCT run_id
FROM kept_keys SEMI JOIN rows_to_erase USING (source, folded_key) ANTI JOIN to_erase USING (run_id);

CREATE OR REPLACE TEMP TABLE former_content AS
SELECT content_hash FROM (
    SELECT run_id, contract, batch, content_hash FROM judgements
    UNION ALL SELECT run_id, contract, judgement, content_hash FROM comparisons
) SEMI JOIN former_judgements USING (run_id)
WHERE content_hash IS NOT NULL GROUP BY 1 HAVING bool_and((run_id, contract, batch) IN (FROM former_judgements));

CREATE OR REPLACE TEMP TABLE comparisons_to_erase AS
FROM comparisons WHERE run_id IN (SELECT run_id FROM to_erase) OR run_id IN (FROM sharing_a_row) AND fingerprint IN (
    SELECT fingerprint FROM outcome_rows SEMI JOIN rows_to_erase USING (content_hash)
) OR content_hash IN (FROM former_content);

CREATE OR REPLACE TEMP TABLE call_uses AS
WITH users AS (
    SELECT run_id, content_hash AS hash,
        run_id IN (SELECT run_id FROM to_erase) OR content_hash IN (FROM former_content) AS goes
    FROM judgements
    UNION ALL
    SELECT run_id, content_hash, content_hash IN (SELECT content_hash FROM comparisons_to_erase) FROM comparisons
)
SELECT run_id, goes, unnest(body ->> '$.calls.*[*]') AS request_hash
FROM users JOIN content USING (hash)
WHERE kind IN ('judgement', 'comparison') AND EXISTS (FROM model_calls) AND contains(body, '"calls"');

CREATE OR REPLACE TEMP TABLE calls_to_erase AS
WITH marked AS (
    SELECT *, request_hash IN (SELECT request_hash FROM call_uses WHERE NOT goes) AS is_used FROM model_calls
)
SELECT request_hash, content_hash FROM marked
WHERE NOT is_used AND (
    run_id IN (SELECT run_id FROM to_erase)
    OR request_hash IN (SELECT request_hash FROM call_uses WHERE goes)
    -- a probe's, or one that `recon compare` made
    OR run_id IN (
        SELECT borrower FROM lent_answers SEMI JOIN to_erase USING (run_id) UNION FROM sharing_a_row
    )
);

CREATE OR REPLACE TEMP TABLE content_to_erase AS
-- Format 1 left a span that named no trace under the id of its own run or its parent.
WITH RECURSIVE places AS (
    SELECT trace_id FROM to_erase UNION SELECT run_id FROM spans SEMI JOIN places USING (trace_id)
),
referred AS (
    SELECT content_hash FROM spans SEMI JOIN to_erase USING (trace_id)
    UNION SELECT content_hash FROM spans SEMI JOIN places USING (trace_id) WHERE NOT is_root OR started_at IS NULL
    UNION SELECT content_hash FROM judgements SEMI JOIN to_erase USING (run_id)
    UNION SELECT content_hash FROM judgements SEMI JOIN to_erase USING (trace_id)
    UNION SELECT content_hash FROM reviews SEMI JOIN to_erase USING (run_id)
    UNION SELECT content_hash FROM gate_cases SEMI JOIN to_erase USING (run_id)
    UNION FROM former_content
    UNION SELECT content_hash FROM comparisons_to_erase
    UNION SELECT content_hash FROM calls_to_erase
    UNION SELECT content_hash FROM rows_to_erase
    UNION SELECT content_hash FROM examples_to_erase WHERE content_hash NOT IN (
        SELECT content_hash FROM examples ANTI JOIN examples_to_erase USING (run_id) ANTI JOIN erasures USING (run_id)
    )
)
SELECT DISTINCT hash, kind FROM content WHERE hash IN (FROM referred);
