-- One attempt to fit a contract's risk model. The latest stands, and its batch is the model's number.
CREATE TABLE risk_models (
    contract VARCHAR NOT NULL,
    -- JSON, of numbers only: features are named by digests. Null if there is no model.
    model VARCHAR,
    -- why there is none: a `NoRisk`, and the same for people
    code VARCHAR,
    reason VARCHAR,
    -- JSON: how it did on later runs of other groups
    test VARCHAR,
    -- the last batch that it was fitted on, and a digest of all that it rests on besides truth
    through BIGINT NOT NULL,
    premises VARCHAR NOT NULL,
    -- the runs without truth that its metadata was held against
    probed INTEGER NOT NULL,
    batch BIGINT NOT NULL
);

-- The model in force was held against truth that came after its risks.
CREATE TABLE risk_watches (
    contract VARCHAR NOT NULL,
    model BIGINT NOT NULL,
    -- JSON, as `risk_models.test`; null while too little has come
    test VARCHAR,
    is_withdrawn BOOLEAN NOT NULL,
    batch BIGINT NOT NULL
);

CREATE TABLE risks (
    run_id VARCHAR NOT NULL,
    contract VARCHAR NOT NULL,
    -- the batches of the judgement that was read, and of the model
    judgement BIGINT NOT NULL,
    model BIGINT NOT NULL,
    risk DOUBLE NOT NULL,
    -- false if the run's truth was already among those to learn from
    is_ahead BOOLEAN NOT NULL,
    batch BIGINT NOT NULL
);

-- What the model of the same batch was fitted on, each run with the risk from the part that did not see its group.
CREATE TABLE risk_labels (
    run_id VARCHAR NOT NULL,
    contract VARCHAR NOT NULL,
    -- null where it has no truth and nothing speaks for it, so that nothing was fitted on it
    is_wrong BOOLEAN,
    weight DOUBLE NOT NULL,
    -- a number that only its group has, or -1
    "group" INTEGER NOT NULL,
    risk DOUBLE NOT NULL,
    batch BIGINT NOT NULL
);
