-- Some runs, with all that shares a key with them. Matching never reaches across keys.
-- Inputs: slice (run_id, contract)

CREATE OR REPLACE TEMP TABLE own_keys AS FROM keys_by_source SEMI JOIN $slice USING (run_id, contract);

CREATE OR REPLACE TEMP TABLE slice_keys AS
FROM own_keys WHERE folded_key IS NULL UNION ALL FROM keys_by_source SEMI JOIN own_keys USING (folded_key);

CREATE OR REPLACE TEMP TABLE slice_rows AS FROM delivered_rows SEMI JOIN own_keys USING (folded_key);

CREATE OR REPLACE TEMP TABLE slice_judgements AS
SELECT * EXCLUDE (inputs_hash, group_key, thread), (run_id, contract) IN (FROM $slice) AS is_in_slice
FROM current_judgements
SEMI JOIN (FROM $slice UNION ALL SELECT run_id, contract FROM slice_keys) USING (run_id, contract);
