-- The time from which a query goes on. No row, if it is to be read from the beginning.
-- Inputs: source, settings_hash, epoch

WITH reads AS (
    SELECT batch, settings_hash, coalesce(resume_at, $epoch) AS resume_at FROM query_reads
    WHERE source = $source AND rows > 0
),
-- Rows that wait to be corrected stay in sight, and so does the time that is uncovered because of them.
waiting AS (
    SELECT min(coalesce(dated_at, $epoch)) AS dated_at, min(batch) AS first_batch FROM query_rows
    WHERE source = $source AND left_in IS NULL AND (is_retracted OR source_kind = 'event' AND kind = 'rejected')
)
SELECT least(resume_at, dated_at, if(first_batch IS NULL, NULL, (
    SELECT coalesce(arg_max(resume_at, batch), $epoch) FROM reads WHERE batch < first_batch
)))
FROM (FROM reads ORDER BY batch DESC LIMIT 1) last, waiting
WHERE settings_hash = $settings_hash AND NOT EXISTS (
    FROM retractions r JOIN reads ON reads.batch = r.reading WHERE r.batch > last.batch
)
