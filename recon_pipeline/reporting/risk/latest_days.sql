-- For each of the latest days: of the runs that a model would let skip review, the share already known to be wrong.
-- Inputs: contract, model, max_risk

WITH labels AS (
    SELECT run_id, weight, risk, started_at::DATE AS day, is_right FROM risk_labels l JOIN current_states USING (run_id, contract)
    WHERE l.batch = $model AND is_wrong IS NOT NULL
),
skipped AS (
    FROM labels WHERE day >= (SELECT max(day) - 2 FROM labels)
    UNION ALL
    SELECT run_id, 1, risk, started_at::DATE, is_right FROM current_risks JOIN current_states USING (run_id, contract)
    WHERE contract = $contract AND model = $model AND is_ahead AND started_at::DATE >= (SELECT max(day) - 2 FROM labels)
)
SELECT day, sum(weight) ** 2 / sum(weight ** 2) AS draws, sum(weight * (is_right IS false)::INTEGER) / sum(weight) AS wrong
FROM skipped WHERE risk <= $max_risk GROUP BY 1 ORDER BY 1 DESC
