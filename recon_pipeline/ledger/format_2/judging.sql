-- Why there is no score, as a `Reason`. `reason` says the same for people.
ALTER TABLE scores ADD COLUMN code VARCHAR;
ALTER TABLE comparisons ADD COLUMN code VARCHAR;

-- A judgement's content now has what was mapped from the run. True if a comparison needs no more than that.
ALTER TABLE judgements ADD COLUMN self_contained BOOLEAN;

-- Digests of the run's `case`, and of its thread id. Null where it has none.
ALTER TABLE judgements ADD COLUMN group_key UUID;
ALTER TABLE judgements ADD COLUMN thread UUID;
ALTER TABLE spans ADD COLUMN thread UUID;

-- The runs of a judgement whose subject is a conversation, in its batch. `run_id` is the first turn's.
CREATE TABLE turns (
    run_id VARCHAR NOT NULL,
    contract VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    turn_id VARCHAR NOT NULL,
    trace_id VARCHAR NOT NULL,
    started_at TIMESTAMPTZ NOT NULL,
    batch BIGINT NOT NULL
);
