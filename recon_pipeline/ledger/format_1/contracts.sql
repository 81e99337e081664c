CREATE TABLE snapshots (
    contract_hash VARCHAR NOT NULL,
    contract VARCHAR NOT NULL,
    body VARCHAR NOT NULL,
    batch BIGINT NOT NULL
);

-- A snapshot is in force from its pin until the contract's next one. A null hash is a deletion.
CREATE TABLE pins (
    contract VARCHAR NOT NULL,
    contract_hash VARCHAR,
    batch BIGINT NOT NULL
);
