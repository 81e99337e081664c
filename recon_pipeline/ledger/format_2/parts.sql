-- It holds some of the rows of its period, and covers nothing alone.
ALTER TABLE outcome_files ADD COLUMN is_part BOOLEAN;

-- The reading of this batch, whose provider is `parts`, covers its period until one of these is retracted or superseded.
CREATE TABLE day_parts (
    reading BIGINT NOT NULL,
    batch BIGINT NOT NULL
);
