-- One run of the gate. It is recorded after its cases and their spans, so a receipt that is here is whole.
CREATE TABLE receipts (
    receipt_id VARCHAR NOT NULL,
    contract VARCHAR NOT NULL,
    contract_hash VARCHAR NOT NULL,
    "commit" VARCHAR,
    -- the checkout had changes that the commit does not hold
    dirty BOOLEAN NOT NULL,
    -- pass, regression or undecided
    decision VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    -- a time, or for a file the hash of its examples
    dataset_version VARCHAR NOT NULL,
    target VARCHAR NOT NULL,
    baseline VARCHAR,
    ran_at TIMESTAMPTZ NOT NULL,
    -- the file or LangSmith experiment that brought it
    origin VARCHAR NOT NULL,
    -- the receipt without its cases
    content_hash VARCHAR NOT NULL,
    batch BIGINT NOT NULL
);

-- Recorded before their spans, so that no sweep ever takes one for a production run.
CREATE TABLE gate_cases (
    receipt_id VARCHAR NOT NULL,
    run_id VARCHAR NOT NULL,
    -- right, wrong or unscored against a reference; without one pending, or failed if it failed a check
    at_gate VARCHAR NOT NULL,
    -- the production run that its inputs came from
    source_run_id VARCHAR,
    folded_keys UUID[] NOT NULL,
    -- its example, key text and scores at the gate
    content_hash VARCHAR NOT NULL,
    batch BIGINT NOT NULL
);
