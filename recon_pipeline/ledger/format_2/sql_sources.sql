-- One try at a source's query. If it brought changes, the same batch has them as a delivery in `outcome_files`,
-- with the provider `sql`.
CREATE TABLE sql_reads (
    source VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    settings_hash VARCHAR NOT NULL,
    silence_is_right BOOLEAN NOT NULL,
    -- why there was no result, in recon's own words
    failure VARCHAR,
    rows BIGINT,
    rejected BIGINT,
    -- the time of the row from which `:since` goes on
    resume_at TIMESTAMPTZ,
    covers_from TIMESTAMPTZ,
    covers_until TIMESTAMPTZ,
    batch BIGINT NOT NULL
);

-- The row of that delivery is no longer in the query's result. It still counts.
CREATE TABLE sql_departures (
    reading BIGINT NOT NULL,
    line BIGINT NOT NULL,
    batch BIGINT NOT NULL
);

-- The row of that delivery gives way to this batch's, whatever their times.
CREATE TABLE sql_revisions (
    reading BIGINT NOT NULL,
    line BIGINT NOT NULL,
    batch BIGINT NOT NULL
);

-- For a query's row: the time in its own `observed_at` cell, even if it is ignored, rejected or part of a sum.
ALTER TABLE outcome_rows ADD COLUMN dated_at TIMESTAMPTZ;
