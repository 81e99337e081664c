-- The runs that are due, with the other turns of each that is a conversation. `owner` is the row that it came by.
-- Inputs: due (as runs_to_judge.sql gives them), contract

FROM (
    SELECT run_id, trace_id, started_at, trace_batch, contract_hash, run_id AS owner FROM $due
    UNION ALL
    SELECT turn_id, t.trace_id, t.started_at, d.trace_batch, d.contract_hash, d.run_id
    FROM $due d JOIN turns t ON (t.run_id, t.batch) = (d.run_id, d.replaces)
    WHERE contract = $contract AND position > 0
)
-- A turn that has grown is due by itself too.
QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY trace_batch DESC) = 1
ORDER BY trace_batch, run_id
