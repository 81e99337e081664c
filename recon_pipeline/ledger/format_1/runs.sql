CREATE TABLE run_files (
    name VARCHAR NOT NULL,
    content_hash VARCHAR NOT NULL,
    spans BIGINT NOT NULL,
    rejected BIGINT NOT NULL,
    first_rejection VARCHAR,
    batch BIGINT NOT NULL
);

CREATE TABLE pulls (
    project VARCHAR NOT NULL,
    project_id VARCHAR NOT NULL,
    since TIMESTAMPTZ NOT NULL,
    until TIMESTAMPTZ NOT NULL,
    backfill BOOLEAN NOT NULL,
    batch BIGINT NOT NULL
);

-- Each distinct copy of a root or child run. Copies are merged when read.
CREATE TABLE spans (
    run_id VARCHAR NOT NULL,
    trace_id VARCHAR NOT NULL,
    is_root BOOLEAN NOT NULL,
    name VARCHAR,
    run_type VARCHAR,
    started_at TIMESTAMPTZ,
    finished BOOLEAN NOT NULL,
    project_id VARCHAR,
    -- of its content, in bytes
    size BIGINT NOT NULL,
    content_hash VARCHAR NOT NULL,
    batch BIGINT NOT NULL
);
