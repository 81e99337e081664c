-- For each distinct input, the run whose truth supplies its example.

CREATE OR REPLACE TEMP TABLE promotable AS
WITH settled AS (
    SELECT
        s.run_id, s.contract, s.contract_hash, s.state, s.verdict, s.reference_hash, s.reference_origin,
        j.trace_id, j.inputs_hash, j.outputs_hash, j.completed, j.started_at, j.batch AS judgement,
        s.basis <> 'silence' AS stated, coalesce(s.observed_at, s.closes_at) AS known_at
    FROM current_states s JOIN current_judgements j USING (run_id, contract, contract_hash)
    WHERE s.state IN ('CONFIRMED', 'DISAGREED') AND NOT s.is_gate_case AND s.contract = getvariable('contract')
        -- a run with no inputs cannot be put to an application again
        AND j.inputs_hash <> 'sha256:' || sha256('{}')
),
refuted AS (FROM settled WHERE state = 'DISAGREED' AND reference_hash IS NULL)
SELECT
    run_id, contract, contract_hash, trace_id, inputs_hash, judgement, reference_hash, known_at,
    coalesce(reference_origin, 'own_answer') AS origin, state = 'DISAGREED' AS corrected
FROM settled s
WHERE (reference_hash IS NOT NULL OR state = 'CONFIRMED' AND verdict <> 'fail' AND completed)
    -- the same answer to the same input has since been called wrong
    AND NOT (state = 'CONFIRMED' AND EXISTS (
        FROM refuted r
        WHERE (r.inputs_hash, r.outputs_hash) = (s.inputs_hash, s.outputs_hash)
            AND (r.stated, r.known_at) >= (s.stated, s.known_at)
    ))
QUALIFY row_number() OVER (
    PARTITION BY inputs_hash ORDER BY stated DESC, known_at DESC, started_at DESC, run_id
) = 1;
