-- Where picks lean towards risky runs, `probability` is the run's own. This is the least that any run of its stratum
-- and cohort had by then. Null in format 1, where all had the same.
ALTER TABLE review_picks ADD COLUMN least_probability DOUBLE;

-- The failed runs that a leaning draw passed over. A later draw may pick one, whose chance then includes this draw's.
CREATE TABLE review_leans (
    run_id VARCHAR NOT NULL,
    contract VARCHAR NOT NULL,
    -- how far its chance was along the way from the least to 1
    lean DOUBLE NOT NULL,
    batch BIGINT NOT NULL
);
