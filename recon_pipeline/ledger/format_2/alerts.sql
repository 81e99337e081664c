-- An alert began or ended. The latest row for a contract, kind and subject stands.
CREATE TABLE alerts (
    contract VARCHAR NOT NULL,
    -- disagreement, missing or noise
    kind VARCHAR NOT NULL,
    -- the check that is noise, or the release that is worse than those beside it; else empty
    subject VARCHAR NOT NULL,
    is_over BOOLEAN NOT NULL,
    -- the start of the first runs that are worse; once it is over, of the first that could raise another
    since TIMESTAMPTZ,
    message VARCHAR NOT NULL,
    had_webhook BOOLEAN NOT NULL,
    batch BIGINT NOT NULL
);

-- The webhook has accepted the row of `alerts` in the batch `alert`.
CREATE TABLE alerts_sent (
    contract VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    subject VARCHAR NOT NULL,
    alert BIGINT NOT NULL,
    batch BIGINT NOT NULL
);
