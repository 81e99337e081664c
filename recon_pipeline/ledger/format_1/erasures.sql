-- A run whose content is gone, and is not taken in again. Its facts stay.
CREATE TABLE erasures (
    run_id VARCHAR NOT NULL,
    trace_id VARCHAR NOT NULL,
    -- request, retry, same_inputs, retention, or gate_case for one made from what was erased
    why VARCHAR NOT NULL,
    batch BIGINT NOT NULL
);

-- Outcome rows with this key are recorded without their cells. A null source stands for all of them.
CREATE TABLE erased_keys (
    source VARCHAR,
    folded_key UUID NOT NULL,
    batch BIGINT NOT NULL
);

-- Content that facts refer to, and that was deleted or never stored.
CREATE TABLE erased_content (
    hash VARCHAR NOT NULL,
    batch BIGINT NOT NULL
);

-- Some version of the example is erased, so LangSmith must lose all of them, and its id is never used again.
CREATE TABLE erased_examples (
    example_id UUID NOT NULL,
    batch BIGINT NOT NULL
);

-- No copy is left of what was erased up to that batch, in the ledger's file or in the files beside it.
CREATE TABLE purges (
    through BIGINT NOT NULL,
    batch BIGINT NOT NULL
);
