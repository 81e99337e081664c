-- Production runs as the statistics see them, as `population`.
-- Inputs: now

CREATE OR REPLACE TEMP TABLE population AS
WITH runs AS NOT MATERIALIZED (
    SELECT *, phase_of(replaced, closes_at, state, covered, $now) AS phase
    FROM current_states WHERE NOT is_gate_case
),
shared_values AS (
    SELECT run_id, contract, batch, arg_min(key, authority) AS key FROM keys_by_source
    WHERE source IN (SELECT source FROM current_sources WHERE kind = 'value')
        AND key IN (SELECT key FROM run_keys GROUP BY key, contract, source HAVING count(*) > 1)
    GROUP BY ALL
),
groups AS (
    SELECT run_id, contract, hash(name) AS group_hash FROM (
        SELECT run_id, contract, group_name(group_key, c.name, thread, v.key) AS name
        FROM current_judgements LEFT JOIN stored_cases c USING (content_hash)
        LEFT JOIN shared_values v USING (run_id, contract, batch)
    ) WHERE name IS NOT NULL
)
SELECT
    run_id, contract, contract_hash, release, started_at, closes_at, state, is_right, basis, source, said, observed_at,
    phase,
    -- A cast straight to DATE would go through the time zone library, at ten times the cost.
    make_timestamp(epoch_us(started_at))::DATE AS day,
    CASE WHEN completed IS false THEN 'incomplete' ELSE verdict END AS stratum,
    coalesce(group_hash, 0) AS group_hash,
    CASE
        WHEN closes_at IS NULL THEN state = 'MISSING_EVIDENCE'
        ELSE is_right IS NULL OR (basis IN ('value', 'label') AND observed_at > closes_at)
    END AS missed_deadline
FROM runs LEFT JOIN groups USING (run_id, contract)
