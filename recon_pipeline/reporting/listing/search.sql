-- The runs and conversations with some text in an id or in their own key, or with exactly some key.
-- Inputs: text, id (the text as an id has it), parts (the text cut at commas), word (one of its words, as JSON has it),
--     folded (digests of the text as a whole key)

WITH by_key AS (
    -- Few bodies have the word at all, and only those are parsed.
    SELECT hash FROM content WHERE kind = 'judgement' AND CASE WHEN contains(lower(body), lower($word)) THEN
        list_bool_or([
            contains(lower(array_to_string(key, ' ')), lower($text)) OR len(key) > 1
                AND list_bool_and([contains(lower(array_to_string(key, ' ')), lower(part)) FOR part IN $parts])
            FOR key IN json_transform(body -> '$.keys.*', '[["VARCHAR"]]')
        ])
    END
)
SELECT run_id, contract FROM current_judgements
WHERE contains(lower(run_id), lower($id)) OR content_hash IN (FROM by_key)
UNION ALL
SELECT run_id, contract FROM current_turns WHERE contains(lower(turn_id), lower($id))
UNION ALL
SELECT run_id, contract FROM run_keys ANTI JOIN ended_judgements USING (run_id, contract, batch)
WHERE folded_key IN (SELECT unnest($folded::UUID[]))
