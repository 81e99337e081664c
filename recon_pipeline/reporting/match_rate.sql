-- How many of a source's latest rows reach a run, for the recent ones and for those before them.
-- The rules are those of settling/match.sql, without its work of telling which run and which revision.
-- Inputs: source, recent and earlier (spans of time), least_swap

WITH rows AS MATERIALIZED (
    SELECT f.kind, r.key, r.folded_key, r.fingerprint, r.batch,
        coalesce(r.observed_at, least(r.first_read_at, f.first_read_at)) AS seen_at
    FROM delivered_rows r JOIN current_files f USING (batch)
    WHERE f.source = $source AND r.kind IN ('stated', 'conflict') AND r.part = 0
),
-- A cumulative export repeats its rows.
latest AS MATERIALIZED (
    SELECT *, seen_at > max(seen_at) OVER () - $recent AS is_recent
    FROM (SELECT kind, key, folded_key, min(seen_at) AS seen_at FROM rows GROUP BY kind, key, folded_key, fingerprint)
    QUALIFY seen_at > max(seen_at) OVER () - $earlier
),
run_keys AS MATERIALIZED (
    SELECT contract, key, folded_key, min(j.started_at) FILTER (j.receipt_id IS NULL) AS started_at
    FROM (FROM keys_by_source WHERE source = $source AND folded_key IN (SELECT folded_key FROM latest)) k
    JOIN current_judgements j USING (run_id, contract, batch) GROUP BY ALL
),
case_matters AS (
    SELECT folded_key FROM rows WHERE folded_key IN (SELECT folded_key FROM rows WHERE key <> folded_key)
    GROUP BY folded_key, batch HAVING min(key) <> max(key)
    UNION SELECT folded_key FROM run_keys GROUP BY folded_key, contract HAVING count(*) > 1
),
fitting AS (
    SELECT l.key, min(k.started_at) AS started_at, bool_or(c.key IS NULL) AS takes_value
    FROM (SELECT DISTINCT key, folded_key FROM latest) l JOIN run_keys k USING (folded_key)
    LEFT JOIN case_matters m USING (folded_key)
    LEFT JOIN (FROM crowded_keys WHERE source = $source) c ON (c.contract, c.key) = (k.contract, k.key)
    WHERE l.key = k.key OR m.folded_key IS NULL GROUP BY 1
),
judged AS (
    SELECT is_recent, seen_at, f.key IS NOT NULL AS has_run,
        if(kind = 'value', takes_value, started_at <= seen_at) AS reaches,
        CASE WHEN kind <> 'value' AND seen_at < started_at THEN started_at - seen_at END AS gap
    FROM latest LEFT JOIN fitting f USING (key)
)
SELECT is_recent, count(*) AS rows, count(*) FILTER (has_run) AS with_run, count(*) FILTER (reaches) AS matched,
    count(gap) AS early, max(gap) AS longest_gap,
    count(*) FILTER (gap > $least_swap AND day(seen_at) <= 12) AS may_be_swapped
FROM judged GROUP BY 1
