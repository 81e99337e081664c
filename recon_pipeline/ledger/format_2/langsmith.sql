-- Each feedback row that was read for a topic, so that one missing from a listing is noticed. Its latest row stands.
CREATE TABLE feedback_rows (
    topic VARCHAR NOT NULL,
    project_id VARCHAR NOT NULL,
    feedback_id VARCHAR NOT NULL,
    created_at TIMESTAMPTZ NOT NULL,
    -- the root run that it labels; null if it is a model's, or if no root is known
    run_id VARCHAR,
    -- digest of what it says; null once it is deleted or has expired
    signature VARCHAR,
    batch BIGINT NOT NULL
);

-- How far a topic's feedback has been listed. The latest row stands.
CREATE TABLE feedback_listings (
    topic VARCHAR NOT NULL,
    project_id VARCHAR NOT NULL,
    listed_at TIMESTAMPTZ NOT NULL,
    -- the round through older feedback goes on with what was created before this; null if the round is complete
    resume_before TIMESTAMPTZ,
    batch BIGINT NOT NULL
);

-- The project's, which the address of a trace needs.
ALTER TABLE pulls ADD COLUMN workspace_id VARCHAR;
