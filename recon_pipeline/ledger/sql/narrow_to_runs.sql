-- Points match.sql and settle.sql at the runs in `slice`. Matching never reaches across keys.

CREATE OR REPLACE TEMP TABLE slice_keys AS FROM run_keys SEMI JOIN slice USING (run_id, contract);

CREATE OR REPLACE TEMP TABLE neighbour_keys AS
FROM (FROM run_keys SEMI JOIN slice_keys USING (folded_key)) ANTI JOIN slice USING (run_id, contract);

CREATE OR REPLACE TEMP TABLE slice_rows AS FROM outcome_rows SEMI JOIN slice_keys USING (folded_key);

CREATE OR REPLACE TEMP TABLE slice_judgements AS
SELECT * EXCLUDE (inputs_hash, outputs_hash, content_hash) FROM current_judgements
SEMI JOIN slice USING (run_id, contract);

CREATE OR REPLACE TEMP TABLE neighbour_judgements AS
SELECT * EXCLUDE (inputs_hash, outputs_hash, content_hash) FROM current_judgements
SEMI JOIN neighbour_keys USING (run_id, contract);

CREATE OR REPLACE TEMP VIEW keys_in_scope AS FROM slice_keys UNION ALL FROM neighbour_keys;
CREATE OR REPLACE TEMP VIEW rows_in_scope AS FROM slice_rows;
CREATE OR REPLACE TEMP VIEW judgements_in_scope AS FROM slice_judgements UNION ALL FROM neighbour_judgements;
CREATE OR REPLACE TEMP VIEW runs_to_settle AS FROM slice_judgements;
