-- What it came from: file or langsmith.
ALTER TABLE pulls ADD COLUMN provider VARCHAR;
ALTER TABLE outcome_files ADD COLUMN provider VARCHAR;
ALTER TABLE reviews ADD COLUMN provider VARCHAR;
ALTER TABLE receipts ADD COLUMN provider VARCHAR;

-- What was read in the batch `reading` is taken back.
CREATE TABLE retractions (
    reading BIGINT NOT NULL,
    batch BIGINT NOT NULL
);
