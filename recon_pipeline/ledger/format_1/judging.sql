-- The contract, as of that pin, has been tried on every trace recorded up to `through`.
CREATE TABLE sweeps (
    contract VARCHAR NOT NULL,
    pin BIGINT NOT NULL,
    through BIGINT NOT NULL,
    batch BIGINT NOT NULL
);

-- Binds a run to a snapshot. Its scores and keys are the rows of the same batch.
CREATE TABLE judgements (
    run_id VARCHAR NOT NULL,
    contract VARCHAR NOT NULL,
    contract_hash VARCHAR NOT NULL,
    trace_id VARCHAR NOT NULL,
    -- the last batch that had added to the trace
    trace_batch BIGINT NOT NULL,
    started_at TIMESTAMPTZ NOT NULL,
    finished BOOLEAN NOT NULL,
    verdict VARCHAR NOT NULL,
    -- names of the checks behind a verdict other than `pass`
    because VARCHAR,
    completed BOOLEAN,
    deferred BOOLEAN NOT NULL,
    inputs_hash VARCHAR NOT NULL,
    outputs_hash VARCHAR NOT NULL,
    release VARCHAR,
    -- the gate run of which this is a case; null in production
    receipt_id VARCHAR,
    -- case, key text and the checks' comments
    content_hash VARCHAR NOT NULL,
    replaces BIGINT,
    batch BIGINT NOT NULL
);

CREATE TABLE scores (
    run_id VARCHAR NOT NULL,
    contract VARCHAR NOT NULL,
    "check" VARCHAR NOT NULL,
    status VARCHAR NOT NULL,
    score DOUBLE,
    passed BOOLEAN,
    reason VARCHAR,
    batch BIGINT NOT NULL
);

CREATE TABLE run_keys (
    run_id VARCHAR NOT NULL,
    contract VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    authority INTEGER NOT NULL,
    key UUID,
    folded_key UUID,
    closes_at TIMESTAMPTZ NOT NULL,
    batch BIGINT NOT NULL
);

-- Whether a judge's scores dropped when it was given other runs' answers. Null: too few could be scored.
CREATE TABLE probes (
    contract_hash VARCHAR NOT NULL,
    "check" VARCHAR NOT NULL,
    runs INTEGER NOT NULL,
    own_mean DOUBLE,
    swapped_mean DOUBLE,
    is_noise BOOLEAN,
    batch BIGINT NOT NULL
);

CREATE TABLE model_calls (
    request_hash VARCHAR NOT NULL,
    run_id VARCHAR NOT NULL,
    called_at TIMESTAMPTZ NOT NULL,
    model VARCHAR NOT NULL,
    reported_model VARCHAR,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    content_hash VARCHAR NOT NULL,
    batch BIGINT NOT NULL
);

-- A probe showed a judge this run's answer in the name of another run.
CREATE TABLE lent_answers (
    run_id VARCHAR NOT NULL,
    borrower VARCHAR NOT NULL,
    batch BIGINT NOT NULL
);

-- From this batch on, evaluators ran with that version of Python or of a library that they import.
CREATE TABLE libraries (
    name VARCHAR NOT NULL,
    version VARCHAR NOT NULL,
    batch BIGINT NOT NULL
);
