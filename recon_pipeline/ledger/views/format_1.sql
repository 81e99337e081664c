-- Rows written in format 1 have no `code` and no `provider`, and say those things only in the words of that release.

CREATE MACRO code_of(code, reason) AS coalesce(code, CASE
    WHEN starts_with(reason, 'crashed') THEN 'crashed'
    WHEN starts_with(reason, 'the model') OR starts_with(reason, 'the evidence is too long') THEN 'unusable_reply'
    WHEN reason = 'timed out' THEN 'timed_out'
    WHEN reason = 'the run has not finished' THEN 'unfinished'
END);

CREATE MACRO provider_of(provider, origin) AS
coalesce(provider, if(regexp_full_match(origin, 'LangSmith( feedback `.*`| experiment .*)?'), 'langsmith', 'file'));
