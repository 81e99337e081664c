-- Every table but `content` holds facts: rows that are only appended, each in the batch that recorded it.
-- Facts hold no user content, only its hash, so that content can be erased with the chain intact.

CREATE TABLE batches (
    batch BIGINT NOT NULL,
    recorded_at TIMESTAMPTZ NOT NULL,
    step VARCHAR NOT NULL,
    -- JSON: for each table written, its columns, row count and digest
    parts VARCHAR NOT NULL,
    previous_hash VARCHAR NOT NULL,
    hash VARCHAR NOT NULL
);

CREATE TABLE content (
    hash VARCHAR NOT NULL,
    -- what refers to it; a scan for one kind skips the others' bodies
    kind VARCHAR NOT NULL,
    body VARCHAR NOT NULL USING COMPRESSION zstd,
    batch BIGINT NOT NULL
);
