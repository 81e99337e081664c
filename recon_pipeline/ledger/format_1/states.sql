CREATE TABLE states (
    run_id VARCHAR NOT NULL,
    contract VARCHAR NOT NULL,
    contract_hash VARCHAR NOT NULL,
    verdict VARCHAR NOT NULL,
    state VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    -- what truth says; also set where silence leaves a run at FAIL
    is_right BOOLEAN,
    -- review, value, label, event or silence
    basis VARCHAR,
    source VARCHAR,
    outcome_batch BIGINT,
    outcome_line BIGINT,
    observed_at TIMESTAMPTZ,
    -- the review or outcome row whose content holds the right answer
    reference_hash VARCHAR,
    reference_origin VARCHAR,
    -- JSON: for each source with something to say, whether it says right
    said VARCHAR,
    conflict BOOLEAN NOT NULL,
    replaced BOOLEAN NOT NULL,
    closes_at TIMESTAMPTZ,
    -- whether the files of every event source cover the run's window
    covered BOOLEAN NOT NULL,
    -- a value has come that is yet to be compared
    uncompared BOOLEAN NOT NULL,
    -- These four are the judgement's, kept here so that statistics need no join.
    is_gate_case BOOLEAN NOT NULL,
    started_at TIMESTAMPTZ NOT NULL,
    release VARCHAR,
    completed BOOLEAN,
    previous_state VARCHAR,
    replaces BIGINT,
    batch BIGINT NOT NULL
);

-- The states take in every fact up to `through`, and every window that had closed by `settled_at`.
CREATE TABLE settlings (
    through BIGINT NOT NULL,
    settled_at TIMESTAMPTZ NOT NULL,
    -- a hash of what all states depend on: the rules, and which event sources have matched a run
    premises VARCHAR NOT NULL,
    batch BIGINT NOT NULL
);
