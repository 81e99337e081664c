-- Why there is no score, as a `Reason`. `reason` says the same for people.
ALTER TABLE scores ADD COLUMN code VARCHAR;
ALTER TABLE comparisons ADD COLUMN code VARCHAR;

-- A judgement's content now has what was mapped from the run. True if a comparison needs no more than that.
ALTER TABLE judgements ADD COLUMN self_contained BOOLEAN;

-- Digests of the run's `case`, and of its thread id. Null where it has none.
ALTER TABLE judgements ADD COLUMN group_key UUID;
ALTER TABLE judgements ADD COLUMN thread UUID;
ALTER TABLE spans ADD COLUMN thread UUID;

-- These three are null unless the subject is a conversation.
ALTER TABLE judgements ADD COLUMN turn_count INTEGER;
-- When its last turn started, which its windows run from.
ALTER TABLE judgements ADD COLUMN last_turn_at TIMESTAMPTZ;
-- When the last turn that is more than thanks started.
ALTER TABLE judgements ADD COLUMN last_request_at TIMESTAMPTZ;
-- Set if the conversation could still go on. It is judged again after that time.
ALTER TABLE judgements ADD COLUMN ongoing_until TIMESTAMPTZ;

-- Another key than the conversation's own, which a later turn has. No truth is matched by it.
ALTER TABLE run_keys ADD COLUMN is_aside BOOLEAN;

-- The runs of a judgement whose subject is a conversation, in its batch. `run_id` is the first turn's.
-- A turn that came after its conversation was erased has a row too, at position -1 and with no judgement.
CREATE TABLE turns (
    run_id VARCHAR NOT NULL,
    contract VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    turn_id VARCHAR NOT NULL,
    trace_id VARCHAR NOT NULL,
    started_at TIMESTAMPTZ NOT NULL,
    ended_at TIMESTAMPTZ NOT NULL,
    -- the digest of its value at `conversation.by`
    thread UUID,
    resumes BOOLEAN NOT NULL,
    is_closing BOOLEAN NOT NULL,
    batch BIGINT NOT NULL
);

-- A run or conversation that was judged by itself has become part of another, and has no judgement or state now.
CREATE TABLE merges (
    run_id VARCHAR NOT NULL,
    contract VARCHAR NOT NULL,
    merged_into VARCHAR NOT NULL,
    -- the batches of its last judgement and state
    judgement BIGINT NOT NULL,
    state BIGINT,
    batch BIGINT NOT NULL
);

-- Set for a review of a whole conversation: the batch of the judgement whose turns the reviewer saw.
ALTER TABLE reviews ADD COLUMN judgement BIGINT;
-- Of the history up to the turn that it corrects.
ALTER TABLE reviews ADD COLUMN inputs_hash VARCHAR;
