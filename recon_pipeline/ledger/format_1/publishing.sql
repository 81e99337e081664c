-- An example's latest row stands. One that is not `live` is retired.
CREATE TABLE examples (
    dataset VARCHAR NOT NULL,
    example_id UUID NOT NULL,
    inputs_hash VARCHAR NOT NULL,
    live BOOLEAN NOT NULL,
    run_id VARCHAR NOT NULL,
    contract VARCHAR NOT NULL,
    contract_hash VARCHAR NOT NULL,
    origin VARCHAR NOT NULL,
    corrected BOOLEAN NOT NULL,
    split VARCHAR NOT NULL,
    -- digest of the facts that it was built from
    built_from UUID NOT NULL,
    content_hash VARCHAR NOT NULL,
    batch BIGINT NOT NULL
);

-- The outbox. An item's latest row says whether that version of it is waiting, or what became of it.
CREATE TABLE deliveries (
    -- feedback, queue or datasets
    channel VARCHAR NOT NULL,
    -- the feedback key, queue or dataset
    place VARCHAR NOT NULL,
    item_id UUID NOT NULL,
    version UUID NOT NULL,
    status VARCHAR NOT NULL,
    reason VARCHAR,
    run_id VARCHAR NOT NULL,
    contract VARCHAR NOT NULL,
    batch BIGINT NOT NULL
);

CREATE TABLE dataset_versions (
    dataset VARCHAR NOT NULL,
    langsmith_id VARCHAR NOT NULL,
    langsmith_version TIMESTAMPTZ NOT NULL,
    -- the last batch of `examples` that this version reflects
    through BIGINT NOT NULL,
    batch BIGINT NOT NULL
);
