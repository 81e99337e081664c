-- How a picked conversation is shown in an annotation queue, which says what an answer there is about.
CREATE TABLE queued_conversations (
    run_id VARCHAR NOT NULL,
    contract VARCHAR NOT NULL,
    -- the batch of the judgement whose turns the reviewer is asked about
    judgement BIGINT NOT NULL,
    -- the turn that is queued, or the first one of the thread that is
    shown_run VARCHAR NOT NULL,
    as_thread BOOLEAN NOT NULL,
    batch BIGINT NOT NULL
);
