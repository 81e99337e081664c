-- Rows written in format 1 have no `code` and no `provider`, and say those things only in the words of that release.

CREATE MACRO code_of(code, reason) AS coalesce(code, CASE
    WHEN starts_with(reason, 'crashed') THEN 'crashed'
    WHEN starts_with(reason, 'the model') OR starts_with(reason, 'the evidence is too long') THEN 'unusable_reply'
    WHEN reason = 'timed out' THEN 'timed_out'
    WHEN reason = 'the run has not finished' THEN 'unfinished'
END);

CREATE MACRO provider_of(provider, origin) AS
coalesce(provider, if(regexp_full_match(origin, 'LangSmith( feedback `.*`| experiment .*)?'), 'langsmith', 'file'));

-- Format 1 has a run's case only in the judgement's content. The digest of a case begins as its hash does.
CREATE VIEW stored_cases WITH (DEFER_BINDING) AS
SELECT hash AS content_hash, sha256(any_value(body) -> 'case')[:12] AS name
FROM content
WHERE kind = 'judgement' AND batch IN (
    SELECT batch FROM judgements WHERE self_contained IS NULL
        AND contract_hash IN (SELECT contract_hash FROM snapshots WHERE (body -> '$.map.case') IS NOT NULL)
) AND (body ->> 'case') IS NOT NULL
GROUP BY hash;
