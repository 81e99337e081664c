-- The current row of each kind of fact.

CREATE VIEW current_pins WITH (DEFER_BINDING) AS
SELECT * FROM pins QUALIFY batch = max(batch) OVER (PARTITION BY contract);

CREATE VIEW current_sources WITH (DEFER_BINDING) AS
SELECT * FROM sources QUALIFY batch = max(batch) OVER (PARTITION BY source);

CREATE VIEW current_files WITH (DEFER_BINDING) AS
SELECT * FROM file_readings WHERE NOT is_retracted AND NOT is_superseded;

CREATE VIEW current_judgements WITH (DEFER_BINDING) AS
SELECT * FROM judgements j
ANTI JOIN (SELECT run_id, contract, replaces AS batch FROM judgements WHERE replaces IS NOT NULL)
    USING (run_id, contract, batch);

CREATE VIEW current_scores WITH (DEFER_BINDING) AS
SELECT * FROM scores
ANTI JOIN (SELECT run_id, contract, replaces AS batch FROM judgements WHERE replaces IS NOT NULL)
    USING (run_id, contract, batch);

CREATE VIEW current_states WITH (DEFER_BINDING) AS
SELECT * FROM states s
ANTI JOIN (SELECT run_id, contract, replaces AS batch FROM states WHERE replaces IS NOT NULL)
    USING (run_id, contract, batch);

CREATE VIEW current_reviews WITH (DEFER_BINDING) AS
SELECT * FROM reviews WHERE batch NOT IN (FROM retracted)
QUALIFY batch = max(batch) OVER (PARTITION BY run_id, contract, reviewer);

CREATE VIEW current_examples WITH (DEFER_BINDING) AS
SELECT * FROM examples QUALIFY batch = max(batch) OVER (PARTITION BY example_id);

CREATE VIEW current_deliveries WITH (DEFER_BINDING) AS
SELECT * FROM deliveries QUALIFY batch = max(batch) OVER (PARTITION BY channel, item_id);

-- A later draw from the same cohort raises the chance that each of its runs had.
CREATE VIEW current_picks WITH (DEFER_BINDING) AS
SELECT * REPLACE (
    CASE WHEN cohort IS NULL THEN probability ELSE max(probability) OVER (PARTITION BY contract, why, cohort) END
    AS probability
)
FROM review_picks;

CREATE VIEW current_investigations WITH (DEFER_BINDING) AS
SELECT * FROM investigations QUALIFY batch = max(batch) OVER (PARTITION BY run_id, contract, kind);
