-- The rejected rows of a source's latest files that nothing has put right, counted by file.
-- Inputs: source, and last, the time of its latest file.
WITH files AS (SELECT * FROM current_files WHERE source = $source),
rejected AS (
    SELECT f.name, batch, key FROM files f JOIN outcome_rows r USING (batch)
    WHERE f.rejected > 0 AND f.first_read_at > $last - INTERVAL 24 HOUR AND r.kind = 'rejected'
        AND (provider_of(f.provider, f.name) <> 'file' OR batch IN (SELECT max(batch) FROM files GROUP BY name))
),
restated AS (
    SELECT key, max(batch) AS batch FROM delivered_rows SEMI JOIN files USING (batch)
    WHERE kind <> 'rejected' AND batch > (SELECT min(batch) FROM rejected) AND key IN (SELECT key FROM rejected)
    GROUP BY key
)
SELECT name, count(*) AS rejected FROM rejected r ANTI JOIN restated s ON s.key = r.key AND s.batch > r.batch
GROUP BY name, batch ORDER BY batch
