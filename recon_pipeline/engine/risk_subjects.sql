-- What a risk model needs of some runs, besides their traces.
-- Inputs: runs (run_id, batch), contract, folds, own (a condition on `batch` that holds for their judgements)

WITH judged AS (FROM judgements SEMI JOIN $runs USING (run_id, batch) WHERE contract = $contract AND $own),
scored AS (
    SELECT run_id, list(("check", score, passed)) AS scores, list("check") FILTER (status = 'deferred') AS deferred
    FROM scores SEMI JOIN $runs USING (run_id, batch)
    WHERE contract = $contract AND status <> 'not_sampled' AND $own GROUP BY 1
),
-- Whether or not another run has the key yet, so that a group's first run is in the fold of its later ones.
value_keys AS (
    SELECT run_id, arg_min(key, authority) AS key FROM keys_by_source SEMI JOIN $runs USING (run_id, batch)
    WHERE contract = $contract AND source IN (SELECT source FROM current_sources WHERE kind = 'value') AND $own
    GROUP BY 1
)
SELECT run_id, batch AS judgement, release, completed, coalesce(scores, []) AS scores,
    coalesce(scored.deferred, []) AS deferred,
    (md5_number(coalesce(group_name(group_key, c.name, thread, v.key), run_id)) % $folds)::INTEGER AS fold
FROM judged LEFT JOIN scored USING (run_id) LEFT JOIN value_keys v USING (run_id)
LEFT JOIN stored_cases c USING (content_hash)
