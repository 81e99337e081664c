-- The runs whose state may have changed since the last round.
-- Inputs: since and settled_at (the last round's batch and time), through and now (this round's),
--     by_reads (from unsettled_by_reads.sql), touched (from touched_keys.sql)

WITH judged AS (SELECT run_id, contract FROM judgements WHERE batch > $since),
new_files AS (FROM outcome_files WHERE batch > $since AND batch <= $through),
superseded AS (
    FROM file_readings WHERE batch IN (SELECT replaces FROM new_files)
        OR covers_until IS NOT NULL AND batch <= $since AND name IN (SELECT name FROM new_files)
),
touched_keys AS (
    FROM $touched
    UNION ALL
    SELECT folded_key, loose_key FROM outcome_rows WHERE kind = 'rejected' AND batch IN (SELECT batch FROM superseded)
    UNION ALL
    SELECT folded_key, loose_key FROM run_keys SEMI JOIN judged USING (run_id, contract)
),
due AS (
    FROM judged
    UNION ALL
    FROM $by_reads
    UNION ALL
    SELECT run_id, contract FROM run_keys
    WHERE folded_key IN (SELECT folded_key FROM touched_keys)
        OR coalesce(loose_key, folded_key) IN (SELECT coalesce(loose_key, folded_key) FROM touched_keys)
        OR closes_at BETWEEN $settled_at AND $now
    UNION ALL
    -- A file that is read again, or overwritten, may cover less than it did.
    SELECT run_id, contract FROM keys_by_source JOIN superseded USING (source)
    WHERE covers_until IS NOT NULL AND closes_at >= coalesce(covers_from, '-infinity')
    UNION ALL
    SELECT run_id, contract FROM current_states
    WHERE uncompared OR NOT covered AND EXISTS (FROM new_files WHERE coalesce(covers_until, taken_at) IS NOT NULL)
    UNION ALL
    SELECT run_id, contract FROM reviews WHERE batch > $since
    UNION ALL
    -- A late file of changes may close the gap after a label that could still turn.
    SELECT run_id, contract FROM keys_by_source k JOIN new_files f USING (source)
    SEMI JOIN (FROM current_states WHERE is_right IS NULL) USING (run_id, contract)
    WHERE so_far IS NOT NULL AND covers_until IS NOT NULL AND closes_at >= coalesce(covers_from, '-infinity')
    UNION ALL
    -- A label that could still turn holds once it is repeated after its window. It has, if its source has spoken,
    -- unless that was of another turn or by an event.
    SELECT run_id, contract FROM keys_by_source k
    JOIN (SELECT run_id, contract, said FROM current_states) USING (run_id, contract)
    SEMI JOIN (
        SELECT f.source, folded_key FROM delivered_rows r JOIN file_readings f USING (batch)
        WHERE batch > $since AND r.is_right = f.so_far
    ) USING (source, folded_key)
    WHERE k.closes_at <= $now AND (
        NOT list_contains(coalesce(json_keys(said), []), k.source) OR run_id IN (SELECT run_id FROM turns)
        OR k.source IN (SELECT source FROM file_readings WHERE kind = 'event')
    )
    UNION ALL
    SELECT run_id, contract FROM turns WHERE turn_id IN (SELECT run_id FROM reviews WHERE batch > $since)
    UNION ALL
    SELECT run_id, contract FROM judgements
    WHERE NOT finished AND coalesce(last_turn_at, started_at) + INTERVAL 24 HOUR BETWEEN $settled_at AND $now
        OR (deferred OR ongoing_until IS NOT NULL) AND run_id IN (SELECT run_id FROM erasures WHERE batch > $since)
)
SELECT run_id, contract, batch FROM current_judgements SEMI JOIN due USING (run_id, contract) ORDER BY batch
