-- Set where `body` is only an outline: the bytes of the whole, which is in `content_pieces`.
ALTER TABLE content ADD COLUMN whole_size BIGINT;

-- Content, not facts. In the order of `position`, the pieces are a zstd frame.
CREATE TABLE content_pieces (
    hash VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    piece BLOB NOT NULL USING COMPRESSION uncompressed,
    batch BIGINT NOT NULL
);

-- Of its content, in bytes. Null in format 1.
ALTER TABLE examples ADD COLUMN size BIGINT;

-- The dataset was brought up to date with the facts of which `premises` is a digest.
CREATE TABLE promotions (
    dataset VARCHAR NOT NULL,
    premises UUID NOT NULL,
    batch BIGINT NOT NULL
);
