-- The latest row for a run, contract and kind stands.
CREATE TABLE investigations (
    run_id VARCHAR NOT NULL,
    contract VARCHAR NOT NULL,
    -- false_pass, false_alarm or conflict
    kind VARCHAR NOT NULL,
    -- open; closed, by a person; or resolved, when the contradiction went away
    status VARCHAR NOT NULL,
    -- shared by investigations that are alike in the next four columns and in the fields that differed
    finding VARCHAR NOT NULL,
    contract_hash VARCHAR NOT NULL,
    release VARCHAR,
    failed_checks VARCHAR,
    -- set for the cases of a gate run, which are grouped by commit alone
    gate_commit VARCHAR,
    -- the content that names the fields that differed, and the batch that it lies in
    comparison_hash VARCHAR,
    comparison_batch BIGINT,
    batch BIGINT NOT NULL
);

CREATE TABLE finding_notes (
    finding VARCHAR NOT NULL,
    content_hash VARCHAR NOT NULL,
    batch BIGINT NOT NULL
);

-- The webhook has accepted a message about the finding.
CREATE TABLE finding_alerts (
    finding VARCHAR NOT NULL,
    batch BIGINT NOT NULL
);
