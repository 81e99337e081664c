-- For runs that a value has shown wrong: the comparison that names the fields, and the outcome row's content.
-- Inputs: runs (of current_states: run_id, contract, outcome_batch, outcome_line)

SELECT DISTINCT ON (run_id, contract) run_id, contract, m.content_hash, m.batch, r.content_hash AS outcome
FROM $runs s JOIN delivered_rows r ON (r.batch, r.line) = (s.outcome_batch, s.outcome_line)
JOIN (FROM comparisons WHERE NOT passed) m USING (run_id, contract, fingerprint)
ANTI JOIN ended_judgements e ON (e.run_id, e.contract, e.batch) = (m.run_id, m.contract, m.judgement)
ORDER BY m.batch DESC
