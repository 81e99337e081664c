-- The current row of each kind of fact.

CREATE VIEW current_pins WITH (DEFER_BINDING) AS
SELECT * FROM pins QUALIFY batch = max(batch) OVER (PARTITION BY contract);

CREATE VIEW current_sources WITH (DEFER_BINDING) AS
SELECT * FROM sources QUALIFY batch = max(batch) OVER (PARTITION BY source);

CREATE VIEW current_files WITH (DEFER_BINDING) AS
SELECT * FROM file_readings WHERE NOT is_retracted AND NOT is_superseded;

CREATE VIEW ended_judgements WITH (DEFER_BINDING) AS
SELECT run_id, contract, replaces AS batch FROM judgements WHERE replaces IS NOT NULL
UNION ALL SELECT run_id, contract, judgement FROM merges;

CREATE VIEW current_judgements WITH (DEFER_BINDING) AS
SELECT * FROM judgements ANTI JOIN ended_judgements USING (run_id, contract, batch);

CREATE VIEW current_scores WITH (DEFER_BINDING) AS
SELECT * FROM scores ANTI JOIN ended_judgements USING (run_id, contract, batch);

CREATE VIEW current_turns WITH (DEFER_BINDING) AS
SELECT * FROM turns ANTI JOIN ended_judgements USING (run_id, contract, batch);

CREATE VIEW current_states WITH (DEFER_BINDING) AS
SELECT * FROM states s ANTI JOIN (
    SELECT run_id, contract, replaces AS batch FROM states WHERE replaces IS NOT NULL
    UNION ALL SELECT run_id, contract, state FROM merges
) USING (run_id, contract, batch);

-- The reviews that stand, each under the run or conversation that its `turn_id` belongs to now.
CREATE VIEW current_reviews WITH (DEFER_BINDING) AS
WITH placed AS (
    SELECT r.* REPLACE (coalesce(t.run_id, r.run_id) AS run_id), r.run_id AS turn_id, t.batch AS judged_in
    FROM (
        FROM reviews WHERE batch NOT IN (FROM retracted)
        QUALIFY batch = max(batch) OVER (PARTITION BY run_id, contract, reviewer)
    ) r LEFT JOIN current_turns t ON (t.turn_id, t.contract) = (r.run_id, r.contract)
    WHERE is_right IS NOT NULL
),
requests AS (
    SELECT run_id, batch, list(turn_id) AS turns FROM turns
    WHERE NOT is_closing AND run_id IN (SELECT unnest([run_id, turn_id]) FROM placed) GROUP BY ALL
)
SELECT p.* EXCLUDE (judged_in) FROM placed p
LEFT JOIN requests seen ON (seen.run_id, seen.batch) = (p.turn_id, p.judgement)
LEFT JOIN requests now ON (now.run_id, now.batch) = (p.run_id, p.judged_in)
-- "Right" says nothing of turns that the reviewer has not seen, and "wrong" nothing of a part of what they saw.
WHERE CASE
    WHEN is_right THEN list_has_all(coalesce(seen.turns, [turn_id]), coalesce(now.turns, []))
    ELSE list_has_all(coalesce(now.turns, [turn_id]), coalesce(seen.turns, []))
END
QUALIFY p.batch = max(p.batch) OVER (PARTITION BY p.run_id, contract, reviewer);

CREATE VIEW current_examples WITH (DEFER_BINDING) AS
SELECT * FROM examples QUALIFY batch = max(batch) OVER (PARTITION BY example_id);

CREATE VIEW current_deliveries WITH (DEFER_BINDING) AS
SELECT * FROM deliveries QUALIFY batch = max(batch) OVER (PARTITION BY channel, item_id);

-- A later draw from the same cohort is even, and raises the chance that each of its runs had.
-- Every run of a stratum and cohort has the same chance, the least, of being a pick that `is_even`.
CREATE VIEW current_picks WITH (DEFER_BINDING) AS
SELECT run_id, contract, why, cohort, batch, least_now AS least_probability,
    least_now + (1 - least_now) * lean AS probability,
    ('0x' || md5('even ' || run_id)[:8])::UBIGINT / 2 ** 32 * (least_now + (1 - least_now) * lean) < least_now AS is_even
FROM (
    SELECT *, if(probability > least_then, (probability - least_then) / (1 - least_then), 0) AS lean,
        if(cohort IS NULL, least_then, max(least_then) OVER (PARTITION BY contract, why, cohort)) AS least_now
    FROM (SELECT *, coalesce(least_probability, probability) AS least_then FROM review_picks)
);

CREATE VIEW current_investigations WITH (DEFER_BINDING) AS
SELECT * FROM investigations QUALIFY batch = max(batch) OVER (PARTITION BY run_id, contract, kind);

-- A risk stands until its contract is left without a model. A run keeps the last one from before its truth counted.
CREATE VIEW current_risks WITH (DEFER_BINDING) AS
SELECT run_id, contract,
    unnest(arg_max({risk: risk, model: model, judgement: judgement, is_ahead: is_ahead}, (is_ahead, batch)))
FROM risks LEFT JOIN (
    SELECT contract, max(batch) AS lapsed FROM (
        SELECT contract, batch FROM risk_models WHERE model IS NULL
        UNION ALL SELECT contract, model FROM risk_watches WHERE is_withdrawn
    ) GROUP BY 1
) USING (contract)
WHERE model > coalesce(lapsed, 0) GROUP BY run_id, contract;
