-- For each distinct input, the run whose truth supplies its example. Only inputs that can matter are looked at: those
-- of the dataset's members, and of the `depth` runs with the latest truth, among right and wrong alike.
-- Inputs: contract, dataset, depth

CREATE OR REPLACE TEMP VIEW with_truth AS
SELECT
    run_id, contract, contract_hash, state, verdict, completed, started_at, reference_hash, reference_origin,
    basis <> 'silence' AS stated, coalesce(observed_at, closes_at) AS known_at,
    (reference_origin IS NOT NULL OR state = 'CONFIRMED' AND verdict <> 'fail' AND completed) AS has_reference
FROM current_states ANTI JOIN erasures USING (run_id)
WHERE state IN ('CONFIRMED', 'DISAGREED') AND NOT is_gate_case;

CREATE OR REPLACE TEMP TABLE latest_truth AS
(
    SELECT run_id, false AS corrected FROM with_truth
    WHERE contract = $contract AND has_reference AND state = 'CONFIRMED'
    ORDER BY known_at DESC, run_id LIMIT $depth
) UNION ALL (
    SELECT run_id, true FROM with_truth WHERE contract = $contract AND has_reference AND state = 'DISAGREED'
    ORDER BY known_at DESC, run_id LIMIT $depth
);

CREATE OR REPLACE TEMP TABLE member_inputs AS
SELECT inputs_hash FROM current_examples WHERE live AND dataset = $dataset;

CREATE OR REPLACE TEMP TABLE promotable AS
-- A corrected turn's example has the history up to that turn, and not the conversation's last.
WITH corrected_turns AS MATERIALIZED (
    SELECT run_id, r.inputs_hash FROM with_truth
    JOIN (SELECT DISTINCT content_hash AS reference_hash, inputs_hash FROM reviews WHERE inputs_hash IS NOT NULL) r
        USING (reference_hash)
    WHERE contract = $contract
),
inputs AS (
    FROM member_inputs
    UNION SELECT inputs_hash FROM judgements SEMI JOIN latest_truth USING (run_id)
    UNION SELECT inputs_hash FROM corrected_turns SEMI JOIN latest_truth USING (run_id)
),
judged AS (
    SELECT j.* REPLACE (coalesce(t.inputs_hash, j.inputs_hash) AS inputs_hash)
    FROM current_judgements j LEFT JOIN corrected_turns t USING (run_id)
),
settled AS MATERIALIZED (
    SELECT s.*, j.inputs_hash, j.outputs_hash, j.batch AS judgement
    FROM with_truth s JOIN (FROM judged SEMI JOIN inputs USING (inputs_hash)) j USING (run_id, contract, contract_hash)
    -- a run with no inputs cannot be put to an application again
    WHERE contract = $contract AND j.inputs_hash <> 'sha256:' || sha256('{}')
        AND coalesce(reference_hash, '') NOT IN (SELECT hash FROM erased_content)
),
refuted AS (FROM settled WHERE state = 'DISAGREED' AND reference_hash IS NULL)
SELECT
    run_id, contract, contract_hash, inputs_hash, judgement, reference_hash, known_at,
    coalesce(reference_origin, 'own_answer') AS origin, state = 'DISAGREED' AS corrected,
    inputs_hash IN (FROM member_inputs) AS is_member, run_id IN (SELECT run_id FROM latest_truth) AS is_latest
FROM settled s
WHERE has_reference
    -- the same answer to the same input has since been called wrong
    AND NOT (state = 'CONFIRMED' AND EXISTS (
        FROM refuted r
        WHERE (r.inputs_hash, r.outputs_hash) = (s.inputs_hash, s.outputs_hash)
            AND (r.stated, r.known_at) >= (s.stated, s.known_at)
    ))
QUALIFY row_number() OVER (
    PARTITION BY inputs_hash ORDER BY stated DESC, known_at DESC, started_at DESC, run_id
) = 1;
