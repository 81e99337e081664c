-- Other runs that hold the inputs of the chosen ones. A retry is one that also has its key or its thread.
-- The stored text is searched too, for runs that no contract selects and callers that were handed the same inputs.
-- Inputs: chosen (run_id, trace_id), texts (run_id, for those with inputs), most (runs that are retries),
--     holders (run_id, and the content_hash of each span that has its inputs)

WITH alike AS (
    SELECT h.run_id AS original, s.trace_id FROM $holders h JOIN spans s USING (content_hash)
    UNION
    SELECT own.run_id, other.trace_id FROM (FROM judgements SEMI JOIN $chosen USING (run_id)) own
    JOIN judgements other USING (inputs_hash) WHERE inputs_hash <> 'sha256:' || sha256('{}')
        AND own.run_id IN (SELECT run_id FROM $texts)
    UNION
    -- A later conversation of the thread may have been given this one as its history.
    SELECT NULL, later.trace_id FROM (FROM current_turns WHERE turn_id IN (SELECT run_id FROM $chosen)) own
    JOIN current_turns later USING (contract, thread) WHERE later.started_at > own.started_at
),
pairs AS MATERIALIZED (
    SELECT DISTINCT original, run_id, trace_id FROM alike JOIN spans USING (trace_id)
    ANTI JOIN $chosen USING (run_id) ANTI JOIN erasures USING (run_id) WHERE is_root
),
-- A conversation is not the same as another for one turn that is, since everybody says "Yes".
own_conversations AS (FROM current_judgements SEMI JOIN $chosen USING (run_id) WHERE turn_count IS NOT NULL),
parts AS MATERIALIZED (
    SELECT turn_id FROM current_turns JOIN current_judgements j USING (run_id, contract, batch)
    SEMI JOIN own_conversations USING (contract) ANTI JOIN own_conversations USING (contract, inputs_hash)
    WHERE turn_count > 1
),
marks AS MATERIALIZED (
    FROM (
        SELECT run_id, source, key FROM keys_by_source ANTI JOIN crowded_keys USING (source, key)
        UNION SELECT run_id, '', thread FROM spans WHERE is_root
    )
    WHERE key IS NOT NULL AND run_id IN (SELECT run_id FROM pairs UNION SELECT original FROM pairs)
    -- So many are sooner strangers with a default value than retries.
    QUALIFY count(*) OVER (PARTITION BY source, key) <= $most
)
SELECT run_id, trace_id, bool_or(is_related AND NOT is_part) AS is_retry FROM (
    SELECT *, run_id IN (FROM parts) AS is_part, EXISTS (
        FROM marks own JOIN marks other USING (source, key) WHERE own.run_id = original AND other.run_id = p.run_id
    ) AS is_related
    FROM pairs p
)
WHERE NOT is_part OR is_related OR original IS NULL GROUP BY run_id, trace_id ORDER BY run_id
