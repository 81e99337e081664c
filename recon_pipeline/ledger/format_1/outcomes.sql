CREATE TABLE sources (
    source VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    settings VARCHAR NOT NULL,
    batch BIGINT NOT NULL
);

-- One reading of one file. Its rows are those of the same batch.
CREATE TABLE outcome_files (
    source VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    content_hash VARCHAR NOT NULL,
    size BIGINT NOT NULL,
    settings_hash VARCHAR NOT NULL,
    first_read_at TIMESTAMPTZ NOT NULL,
    rejected BIGINT NOT NULL,
    covers_from TIMESTAMPTZ,
    covers_until TIMESTAMPTZ,
    -- the reading of the same file, or of its beginning, that this one supersedes
    replaces BIGINT,
    batch BIGINT NOT NULL
);

CREATE TABLE outcome_rows (
    line BIGINT NOT NULL,
    kind VARCHAR NOT NULL,
    reason VARCHAR,
    key UUID,
    folded_key UUID,
    observed_at TIMESTAMPTZ,
    day_start TIMESTAMPTZ,
    first_read_at TIMESTAMPTZ NOT NULL,
    is_right BOOLEAN,
    -- how much of a value is filled in: all, some or none
    filled VARCHAR,
    fingerprint UUID,
    part INTEGER NOT NULL,
    content_hash VARCHAR NOT NULL,
    batch BIGINT NOT NULL
);

CREATE TABLE comparisons (
    run_id VARCHAR NOT NULL,
    contract VARCHAR NOT NULL,
    judgement BIGINT NOT NULL,
    fingerprint UUID NOT NULL,
    score DOUBLE,
    passed BOOLEAN,
    reason VARCHAR,
    -- null if the run or the value was erased before they could be compared
    content_hash VARCHAR,
    batch BIGINT NOT NULL
);
