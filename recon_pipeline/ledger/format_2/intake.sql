-- What it came from: file or langsmith.
ALTER TABLE pulls ADD COLUMN provider VARCHAR;
ALTER TABLE outcome_files ADD COLUMN provider VARCHAR;
ALTER TABLE reviews ADD COLUMN provider VARCHAR;
ALTER TABLE receipts ADD COLUMN provider VARCHAR;

-- The outcome file or review sheet that was read in the batch `reading` is taken back. The latest row stands.
CREATE TABLE retractions (
    reading BIGINT NOT NULL,
    undone BOOLEAN NOT NULL,
    batch BIGINT NOT NULL
);

-- Which version of the readers made the rows. Null in format 1.
ALTER TABLE outcome_files ADD COLUMN reader_version INTEGER;

-- The file of that reading was found again with nothing new to say: moved, or read alike by newer readers.
CREATE TABLE sightings (
    reading BIGINT NOT NULL,
    name VARCHAR NOT NULL,
    reader_version INTEGER,
    batch BIGINT NOT NULL
);

-- What was recorded for `source` after the batch `since` belongs to `renamed_to`. The latest row for the two stands.
CREATE TABLE source_renames (
    source VARCHAR NOT NULL,
    since BIGINT NOT NULL,
    -- set once another source has taken the name
    through BIGINT,
    -- null while the source is removed
    renamed_to VARCHAR,
    batch BIGINT NOT NULL
);

-- The digest of the key without what exports add or lose, such as `.0`. Null where that is `folded_key`.
ALTER TABLE outcome_rows ADD COLUMN loose_key UUID;
ALTER TABLE run_keys ADD COLUMN loose_key UUID;

-- A job had nothing else to record, and its time must be known later.
CREATE TABLE clock_readings (
    clock TIMESTAMPTZ NOT NULL,
    batch BIGINT NOT NULL
);

-- Whether readers need this copy whatever its type, as they do one with an error. Null in format 1.
ALTER TABLE spans ADD COLUMN is_read BOOLEAN;
-- It names no trace, so `trace_id` is its furthest known ancestor. A later row with its content knows a further one.
ALTER TABLE spans ADD COLUMN trace_guessed BOOLEAN;
-- otlp or langfuse; null for a run in LangSmith's form.
ALTER TABLE spans ADD COLUMN tracer VARCHAR;

-- Its owner's word that getting truth from it does not depend on being right. Null in format 1.
ALTER TABLE sources ADD COLUMN representative BOOLEAN;

-- Set for labels with `so_far`: the `is_right` that may still turn, and the time as of which the rows are known to hold.
ALTER TABLE outcome_files ADD COLUMN so_far BOOLEAN;
ALTER TABLE outcome_files ADD COLUMN taken_at TIMESTAMPTZ;
