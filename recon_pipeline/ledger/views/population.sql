-- Production runs as the statistics see them.
-- Inputs: now

WITH runs AS NOT MATERIALIZED (
    SELECT *, CASE
        WHEN replaced THEN 'replaced'
        WHEN closes_at >= $now OR state = 'PENDING' THEN 'open'
        WHEN NOT covered THEN 'uncovered'
        ELSE 'closed'
    END AS phase
    FROM current_states WHERE NOT is_gate_case
),
picks AS (
    SELECT run_id, contract, why, cohort, 1 / probability AS weight, is_right IS NOT NULL AS answered
    FROM current_picks JOIN runs USING (run_id, contract)
    WHERE cohort IS NOT NULL AND phase = 'closed' AND (is_right IS NULL OR json_keys(said) = ['review'])
),
-- An answered pick takes over the weight of its cohort's unanswered ones, then of wholly unanswered cohorts.
in_cohort AS (
    SELECT *, sum(weight) OVER (PARTITION BY contract, why) AS drawn,
        weight * count(*) OVER same_cohort / count_if(answered) OVER same_cohort AS carried
    FROM picks WINDOW same_cohort AS (PARTITION BY contract, why, cohort)
),
review_weights AS (
    SELECT run_id, contract,
        round(carried * drawn / sum(carried) OVER (PARTITION BY contract, why) - 1, 6) AS represents
    FROM in_cohort WHERE answered
)
SELECT
    run_id, contract, contract_hash, release, started_at, state, is_right, basis, observed_at, phase,
    -- A cast straight to DATE would go through the time zone library, at ten times the cost.
    make_timestamp(epoch_us(started_at))::DATE AS day,
    CASE WHEN completed IS false THEN 'incomplete' ELSE verdict END AS stratum,
    coalesce(represents, 0) AS represents,
    CASE
        WHEN closes_at IS NULL THEN state = 'MISSING_EVIDENCE'
        ELSE is_right IS NULL OR (basis IN ('value', 'label') AND observed_at > closes_at)
    END AS missed_deadline
FROM runs LEFT JOIN review_weights USING (run_id, contract)
