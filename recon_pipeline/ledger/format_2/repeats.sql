-- A line of a file that says just what a row of `outcome_rows` says. Cumulative exports consist mostly of these.
CREATE TABLE repeated_rows (
    line BIGINT NOT NULL,
    first_read_at TIMESTAMPTZ NOT NULL,
    stored_in BIGINT NOT NULL,
    stored_line BIGINT NOT NULL,
    -- where the file has only grown: the first of its readings that had this line as it is
    carried_from BIGINT,
    batch BIGINT NOT NULL
);
