-- The runs whose state a read of a query may have changed, other than by a new row with their key.
-- Inputs: since (the last round's batch)

SELECT run_id, contract FROM run_keys WHERE coalesce(loose_key, folded_key) IN (
    SELECT unnest([loose_key, folded_key]) FROM outcome_rows r SEMI JOIN (
        FROM sql_departures WHERE batch > $since UNION ALL FROM sql_revisions WHERE batch > $since
    ) d ON (d.reading, d.line) = (r.batch, r.line)
)
UNION
-- A query is read every hour, so only the windows that it may newly cover.
SELECT run_id, contract FROM keys_by_source JOIN (
    SELECT source, min(covers_from) AS since, max(covers_until) AS until FROM query_reads
    WHERE source IN (SELECT source FROM query_reads WHERE batch > $since AND rows > 0) GROUP BY 1
) USING (source) SEMI JOIN (FROM current_states WHERE NOT covered) USING (run_id, contract)
WHERE closes_at BETWEEN since AND until
UNION
-- A rejected event takes away the coverage from its time on, and labels that may turn need it from their first row.
SELECT run_id, contract FROM keys_by_source JOIN (
    SELECT source, min(dated_at) AS since FROM query_rows
    WHERE batch > $since AND source_kind = 'event' AND kind = 'rejected' GROUP BY 1
    UNION ALL
    SELECT source, '-infinity'::TIMESTAMPTZ FROM file_readings
    WHERE provider = 'sql' AND so_far IS NOT NULL GROUP BY 1 HAVING min(batch) > $since
) USING (source) WHERE closes_at >= since
