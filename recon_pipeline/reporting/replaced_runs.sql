-- What came after the replaced runs of each contract.
-- Inputs: runs (the replaced ones that are PASS), gap (the longest between two turns)

WITH replaced AS MATERIALIZED (SELECT run_id, contract FROM $runs),
shared_keys AS (SELECT DISTINCT key FROM run_keys SEMI JOIN replaced USING (run_id, contract)),
-- Only hashes and numbers go through the sort.
sharing AS (
    SELECT
        contract, hash(contract, k.source, k.key) AS shared, hash(run_id) AS run, epoch_us(j.started_at) AS started,
        hash(j.inputs_hash) AS input, j.turn_count IS NULL AS is_lone, s.replaced AND s.state = 'PASS' AS is_counted,
        -- A run that was replaced in its turn passes the question on.
        CASE WHEN NOT s.replaced OR NOT s.is_right THEN s.is_right IS false END AS is_wrong
    FROM (FROM keys_by_source SEMI JOIN shared_keys USING (key)) k
    JOIN current_judgements j USING (run_id, contract, batch) JOIN current_states s USING (run_id, contract)
    WHERE NOT s.is_gate_case
),
followed AS (
    SELECT
        contract, run, is_counted, lead(is_wrong IGNORE NULLS) OVER in_time AS led_to_wrong,
        is_lone AND lead(input) OVER in_time <> input
            AND lead(started) OVER in_time - started BETWEEN 1 AND epoch_us($gap::INTERVAL) AS is_like_turn
    FROM sharing WINDOW in_time AS (PARTITION BY shared ORDER BY started, is_counted DESC, run)
)
SELECT
    contract, count(*) AS runs, count(*) FILTER (led_to_wrong) AS wrong, count(*) FILTER (is_like_turn) AS like_turns,
    any_value(all_runs) AS all_runs
FROM (
    SELECT contract, run, bool_or(led_to_wrong) AS led_to_wrong, bool_or(is_like_turn) AS is_like_turn
    FROM followed WHERE is_counted GROUP BY ALL
)
JOIN (
    SELECT contract, count_if(replaces IS NULL) AS all_runs FROM states WHERE NOT is_gate_case GROUP BY 1
) USING (contract)
GROUP BY contract ORDER BY contract
