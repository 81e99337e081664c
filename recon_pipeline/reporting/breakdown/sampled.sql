-- The runs that weak spots are looked for in. `is_even` marks a plain random sample, from which rates are estimated.
-- Inputs: population, pool (place, position in the population, is_telling), most, most_bytes

WITH ranked AS (
    SELECT place, run_id, contract, group_hash, release, hash(run_id) AS lot, is_telling,
        row_number() OVER (ORDER BY lot) <= $most AS is_even,
        row_number() OVER (PARTITION BY is_telling ORDER BY lot) <= $most AS is_early
    FROM $pool JOIN (SELECT rowid AS position, * FROM $population) USING (position) ANTI JOIN erasures USING (run_id)
),
drawn AS MATERIALIZED (
    SELECT r.*, trace_id, turn_count, batch
    FROM ranked r JOIN current_judgements USING (run_id, contract) WHERE is_even OR is_telling AND is_early
),
sizes AS (SELECT trace_id, sum(size) AS size FROM spans SEMI JOIN drawn USING (trace_id) GROUP BY 1),
failed AS (
    SELECT run_id, list("check") AS failed_checks FROM scores SEMI JOIN drawn USING (run_id, contract, batch)
    WHERE NOT passed GROUP BY 1
)
SELECT place, run_id, release, is_even, group_hash, coalesce(failed_checks, []) AS failed_checks
FROM drawn JOIN sizes USING (trace_id) LEFT JOIN failed USING (run_id)
QUALIFY sum(size * coalesce(turn_count, 1)) OVER (ORDER BY lot) <= $most_bytes
