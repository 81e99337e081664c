-- A reviewer's latest row for a run stands. A null `is_right` withdraws the review.
CREATE TABLE reviews (
    run_id VARCHAR NOT NULL,
    contract VARCHAR NOT NULL,
    reviewer UUID NOT NULL,
    is_right BOOLEAN,
    correction UUID,
    observed_at TIMESTAMPTZ NOT NULL,
    origin VARCHAR NOT NULL,
    content_hash VARCHAR NOT NULL,
    batch BIGINT NOT NULL
);

CREATE TABLE review_files (
    name VARCHAR NOT NULL,
    content_hash VARCHAR NOT NULL,
    batch BIGINT NOT NULL
);

-- The runs first judged in batches (since, through] form a cohort, which has been sampled for review.
CREATE TABLE review_cohorts (
    contract VARCHAR NOT NULL,
    since BIGINT NOT NULL,
    through BIGINT NOT NULL,
    batch BIGINT NOT NULL
);

CREATE TABLE review_picks (
    run_id VARCHAR NOT NULL,
    contract VARCHAR NOT NULL,
    -- failed, needs_correction or random
    why VARCHAR NOT NULL,
    -- the cohort's `through`; null for needs_correction, which is drawn from all that wait
    cohort BIGINT,
    -- the share of such runs in the cohort that had been picked, these included
    probability DOUBLE NOT NULL,
    batch BIGINT NOT NULL
);

-- What a run's feedback in LangSmith was when it was last read for a source or for reviews.
CREATE TABLE feedback_reads (
    topic VARCHAR NOT NULL,
    run_id VARCHAR NOT NULL,
    signature VARCHAR,
    batch BIGINT NOT NULL
);
