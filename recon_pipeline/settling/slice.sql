-- Some runs, with all that shares a key with them. Matching never reaches across keys.
-- Inputs: slice (run_id, contract, and the batch of the current judgement, by which the others are skipped)

CREATE OR REPLACE TEMP TABLE own_keys AS FROM keys_by_source SEMI JOIN $slice USING (run_id, contract, batch);

CREATE OR REPLACE TEMP TABLE other_keys AS
FROM keys_by_source SEMI JOIN own_keys USING (folded_key) ANTI JOIN $slice USING (run_id, contract);

CREATE OR REPLACE TEMP VIEW slice_keys AS FROM own_keys UNION ALL FROM other_keys;

CREATE OR REPLACE TEMP TABLE slice_rows AS FROM delivered_rows SEMI JOIN own_keys USING (folded_key);

CREATE OR REPLACE TEMP TABLE own_judgements AS
SELECT * EXCLUDE (inputs_hash, group_key, thread) FROM judgements SEMI JOIN $slice USING (run_id, contract, batch);

CREATE OR REPLACE TEMP VIEW slice_judgements AS
FROM own_judgements UNION ALL
SELECT * EXCLUDE (inputs_hash, group_key, thread)
FROM current_judgements SEMI JOIN other_keys USING (run_id, contract, batch);
