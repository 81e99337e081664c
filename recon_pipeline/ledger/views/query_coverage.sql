-- The time for which each read of a query vouches.
-- Inputs: through (the last batch to see)

WITH reads AS (
    SELECT *, max(covers_until) OVER (
        PARTITION BY source ORDER BY batch ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ) AS covered_before
    FROM query_reads WHERE batch <= $through
),
doubtful AS (
    SELECT *, if(left_in <= $through, left_in, $through + 1) AS gone_in FROM query_rows
    WHERE batch <= $through AND (is_retracted OR source_kind = 'event' AND kind = 'rejected')
),
-- The reads from `first_batch` and before `gone_in` do not cover this time.
holes AS (
    SELECT d.source, batch AS first_batch, max(gone_in) AS gone_in,
        least(min(dated_at), coalesce(any_value(covered_before), '-infinity'::TIMESTAMPTZ)) AS since,
        greatest(max(coalesce(observed_at, dated_at)) FILTER (d.kind <> 'rejected'), any_value(covers_until))
            + INTERVAL 1 MICROSECOND AS until
    FROM doubtful d JOIN reads USING (batch) WHERE is_retracted GROUP BY d.source, batch
    UNION ALL
    SELECT source, 0, $through + 1, min(dated_at), 'infinity'::TIMESTAMPTZ FROM doubtful
    WHERE source_kind = 'event' AND kind = 'rejected' AND gone_in > $through GROUP BY source
),
-- Each piece ends where a hole begins, or where the read's own coverage ends.
ends AS (
    SELECT batch, h.since, h.until FROM reads r JOIN holes h
        ON h.source = r.source AND r.batch >= first_batch AND r.batch < gone_in
    WHERE h.since < r.covers_until AND h.until > r.covers_from
    UNION ALL
    SELECT batch, least(covers_until, read_at), NULL FROM reads WHERE covers_until IS NOT NULL
)
SELECT source, kind, silence_is_right, batch,
    greatest(covers_from, max(e.until) OVER (
        PARTITION BY batch ORDER BY e.since, e.until ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )) AS covered_from,
    least(e.since, read_at) AS covered_until
FROM ends e JOIN reads USING (batch) WHERE batch NOT IN (FROM retracted)
QUALIFY covered_from < covered_until
