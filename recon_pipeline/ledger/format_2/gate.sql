-- The baseline's answer to a case, where it is not the candidate's. It is judged and settled as a case of its own.
ALTER TABLE gate_cases ADD COLUMN is_baseline BOOLEAN;
-- The row with the baseline's answer: this one if both answered alike, and null if the receipt has none.
ALTER TABLE gate_cases ADD COLUMN baseline_run_id VARCHAR;
ALTER TABLE gate_cases ADD COLUMN baseline_at_gate VARCHAR;
-- The gate had nothing to compare it with. `at_gate` does not say so of an answer that is masked beyond recovery.
ALTER TABLE gate_cases ADD COLUMN is_late BOOLEAN;
-- Shared by the cases of one group within a receipt.
ALTER TABLE gate_cases ADD COLUMN group_id VARCHAR;
