-- Each item for LangSmith.

SELECT channel, place, item_id::VARCHAR AS id, run_id, contract, status, reason, recorded_at
FROM current_deliveries JOIN batches USING (batch) ORDER BY channel, run_id, place
