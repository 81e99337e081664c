-- Derived relations that more than one step reads.

CREATE VIEW stored WITH (DEFER_BINDING) AS SELECT kind, hash, any_value(body) AS body FROM content GROUP BY kind, hash;

-- Runs of which no gate case may be kept: the erased, and those whose example held an erased value.
CREATE VIEW erased_origins WITH (DEFER_BINDING) AS
SELECT run_id FROM erasures
UNION SELECT run_id FROM examples e JOIN erased_content c ON c.hash = e.content_hash AND c.batch >= e.batch;

-- Reports print a key on the first of its lines only. The other lines are rejected, and are still about that key.
CREATE VIEW rows_by_owner WITH (DEFER_BINDING) AS
WITH in_files AS (SELECT source, name AS file, provider, r.* FROM delivered_rows r JOIN file_readings USING (batch))
FROM in_files
UNION ALL
SELECT line_item.* REPLACE (above.key AS key, above.folded_key AS folded_key)
FROM (
    FROM in_files WHERE key IS NULL AND kind = 'rejected'
        AND source IN (SELECT source FROM sources WHERE regexp_matches(settings, '"(rows|combine)":'))
) line_item
ASOF JOIN (FROM delivered_rows WHERE key IS NOT NULL) above ON above.batch = line_item.batch
    AND above.line < line_item.line;

-- Keys that runs with many different inputs have. Runs whose inputs are unknown count as different.
CREATE VIEW crowded_keys WITH (DEFER_BINDING) AS
SELECT contract, source, key, count(*) AS runs, min(run_id) AS example
FROM (FROM keys_by_source WHERE key IN (SELECT key FROM run_keys GROUP BY key HAVING count(*) > $max_inputs))
JOIN current_judgements USING (run_id, contract, batch)
WHERE receipt_id IS NULL
    AND source NOT IN (SELECT source FROM current_sources WHERE contains(settings, '"shared_key":true'))
GROUP BY ALL HAVING count(DISTINCT if(inputs_hash = 'sha256:' || sha256('{}'), run_id, inputs_hash)) > $max_inputs;

-- Picks that nobody has answered. After two weeks they expire, as the tracer's copy of the trace does.
CREATE VIEW unanswered_picks WITH (DEFER_BINDING) AS
SELECT p.*, recorded_at + INTERVAL 14 DAY AS expires_at FROM current_picks p JOIN batch_times USING (batch)
ANTI JOIN current_reviews USING (run_id, contract) ANTI JOIN erasures USING (run_id)
ANTI JOIN merges m ON (m.run_id, m.contract) = (p.run_id, p.contract) AND m.batch > p.batch;

-- Root runs that can be found in a project that we pull.
CREATE VIEW pulled_runs WITH (DEFER_BINDING) AS
SELECT run_id, any_value(project) AS project, any_value(project_id) AS project_id, min(started_at) AS started_at,
    bool_or(finished) AS finished
FROM spans JOIN (SELECT project_id, arg_max(project, batch) AS project FROM pulls GROUP BY 1) USING (project_id)
WHERE is_root GROUP BY run_id HAVING min(started_at) IS NOT NULL;

CREATE VIEW findings WITH (DEFER_BINDING) AS
SELECT
    finding AS id, contract, kind, failed_checks, gate_commit, min(contract_hash) AS contract_hash,
    min(release) AS release, count_if(status = 'open') AS open, count_if(status = 'closed') AS closed,
    count_if(status = 'resolved') AS resolved, first_seen_at,
    coalesce(min(run_id) FILTER (status = 'open'), min(run_id)) AS example,
    max({content_hash: comparison_hash, batch: comparison_batch})
        FILTER (comparison_hash IS NOT NULL AND gate_commit IS NULL) AS comparison
FROM current_investigations JOIN (
    SELECT finding, min(recorded_at) AS first_seen_at FROM investigations JOIN batch_times USING (batch) GROUP BY 1
) USING (finding)
GROUP BY ALL;

-- What has become of each case of a gate run: a state, or wrong or unscored if the gate knew that already.
CREATE VIEW gate_results WITH (DEFER_BINDING) AS
SELECT receipt_id, run_id, at_gate, coalesce(is_late, at_gate IN ('pending', 'failed')) AS is_late, CASE
    WHEN at_gate = 'wrong' OR at_gate = 'failed' AND state = 'DISAGREED' THEN 'wrong'
    WHEN state IN ('DISAGREED', 'CONFIRMED') THEN state
    WHEN at_gate = 'right' THEN 'CONFIRMED'
    WHEN at_gate = 'unscored' THEN 'unscored'
    ELSE coalesce(state, if(at_gate = 'failed', 'FAIL', 'PENDING'))
END AS result
FROM gate_cases LEFT JOIN (FROM current_states WHERE is_gate_case) USING (run_id)
WHERE is_baseline IS NOT true;

-- The candidate's and the baseline's result on each case: by the truth that came after the gate, where `has_truth`.
CREATE VIEW gate_pairs WITH (DEFER_BINDING) AS
WITH compared AS (
    SELECT run_id FROM comparisons SEMI JOIN gate_cases USING (run_id) SEMI JOIN (
        SELECT fingerprint FROM delivered_rows WHERE batch NOT IN (FROM retracted)
    ) USING (fingerprint)
),
answers AS MATERIALIZED (
    SELECT
        c.*, s.run_id IS NOT NULL AS is_bound, coalesce(s.uncompared, false) AS uncompared,
        -- A value with an empty cell settles only wrong answers, and must count for the others too.
        s.is_right IS NOT NULL OR c.run_id IN (FROM compared) AND c.is_late IS NOT false AS is_told,
        s.is_right IS NOT NULL AS is_settled, coalesce(json_keys(s.said) = ['review'], false) AS only_reviewed,
        CASE
            WHEN s.verdict = 'fail' OR c.at_gate = 'failed' OR NOT s.is_right THEN 'wrong'
            WHEN s.is_right THEN 'right'
            ELSE if(c.at_gate = 'wrong' AND s.run_id IS NULL, 'wrong', 'unscored')
        END AS result
    FROM gate_cases c LEFT JOIN (FROM current_states WHERE is_gate_case) s USING (run_id)
),
paired AS (
    SELECT
        c.receipt_id, c.run_id, c.at_gate, c.baseline_at_gate, c.is_bound, c.result, b.result AS baseline_result,
        coalesce(c.group_id, c.folded_keys[1]::VARCHAR, c.run_id) AS group_id,
        coalesce(c.is_late, c.at_gate IN ('pending', 'failed')) AS is_late,
        c.only_reviewed OR b.only_reviewed IS true AS is_picked,
        -- A review is of one answer, and says nothing of another.
        NOT (c.uncompared OR b.uncompared IS true)
            AND if(is_picked, c.is_settled AND b.is_settled IS NOT false, c.is_told OR b.is_told IS true) AS is_known
    FROM answers c LEFT JOIN answers b ON b.run_id = c.baseline_run_id
    WHERE c.is_baseline IS NOT true
)
SELECT
    receipt_id, run_id, group_id, is_late,
    -- People choose which cases they review, so those count once no late case is left out.
    is_known AND NOT (is_late AND is_picked AND bool_or(is_late AND is_bound AND NOT is_known) OVER same_run)
        AS has_truth,
    CASE WHEN NOT is_known THEN at_gate WHEN is_bound OR result = 'wrong' THEN result ELSE 'masked' END AS candidate,
    if(is_known, baseline_result, baseline_at_gate) AS baseline
FROM paired WINDOW same_run AS (PARTITION BY receipt_id);

CREATE MACRO phase_of(replaced, closes_at, state, covered, moment) AS CASE
    WHEN replaced THEN 'replaced'
    WHEN closes_at >= moment OR state = 'PENDING' THEN 'open'
    WHEN NOT covered THEN 'uncovered'
    ELSE 'closed'
END;

CREATE MACRO group_name(case_digest, stored_case, thread, value_key) AS
    coalesce(replace((case_digest::VARCHAR)[:13], '-', ''), stored_case, thread::VARCHAR, value_key::VARCHAR);
