-- The state of each run, as `derived_states`.
-- Inputs: runs (current judgements), now, proven (contracts and event sources between which some row has matched),
--     from match.sql: expectations, claims, event_candidates, readings,
--     and from queries.py: covered_by_reads, repeated_by_reads, rejected_in_reads

-- The unbroken periods for which a source's files, or the reads of its query, are complete.
CREATE OR REPLACE TEMP TABLE coverage AS
WITH spans_of_time AS (
    SELECT source, kind, silence_is_right, coalesce(covers_from, '-infinity') AS since,
        least(covers_until, first_read_at) AS until, max(batch) AS batch
    FROM (FROM $readings QUALIFY arg_max(rejected, batch) OVER (PARTITION BY source, name) = 0) f
    WHERE covers_until IS NOT NULL AND rejected = 0 AND is_part IS NULL AND NOT EXISTS (
        FROM delivered_rows r
        WHERE r.batch = f.batch AND r.kind = 'stated' AND is_dated_ahead(r.day_start, r.observed_at, f.first_read_at)
    ) AND batch NOT IN (
        SELECT p.batch FROM day_parts p JOIN $readings g ON g.batch = p.reading
        JOIN delivered_rows r ON r.batch = g.batch
        WHERE r.kind = 'stated' AND is_dated_ahead(r.day_start, r.observed_at, g.first_read_at)
    )
    GROUP BY ALL
    UNION ALL
    SELECT source, kind, silence_is_right, covered_from, covered_until, batch FROM $covered_by_reads
    WHERE kind = 'event'
),
gaps AS (
    SELECT *, coalesce(since > max(until) OVER (
        PARTITION BY source, kind, silence_is_right
        ORDER BY since, until ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ), true) AS follows_gap
    FROM spans_of_time WHERE since < until
),
periods AS (
    SELECT *, sum(follows_gap::INTEGER) OVER (PARTITION BY source, kind, silence_is_right ORDER BY since, until)
        AS period
    FROM gaps
)
SELECT source, kind, silence_is_right, min(since) AS since, max(until) AS until, max(batch) AS batch
FROM periods GROUP BY source, kind, silence_is_right, period;

-- Labels that may still turn. One holds once an export that is more recent than the window's end repeats it,
-- or the source's changes are all known from the label until then.
CREATE OR REPLACE TEMP TABLE labels_so_far AS
WITH provisional AS MATERIALIZED (
    SELECT c.run_id, c.contract, c.source, c.batch, c.line, c.fingerprint, c.observed_at, e.closes_at
    FROM (FROM $claims WHERE decides AND kind = 'label') c
    JOIN $readings f ON f.batch = c.batch AND f.so_far = c.is_right
    JOIN $expectations e ON (e.run_id, e.contract, e.source) = (c.run_id, c.contract, c.source)
),
-- A rejected row with the same key may be the one that says it has turned.
unreadable AS (SELECT DISTINCT batch, folded_key FROM outcome_rows WHERE kind = 'rejected'),
repeated AS (
    SELECT source, fingerprint, max(taken_at) AS taken_at FROM (
        SELECT source, fingerprint, if(u.batch IS NULL, least(taken_at, f.first_read_at), '-infinity') AS taken_at
        FROM (FROM $readings WHERE taken_at IS NOT NULL) f JOIN delivered_rows USING (batch)
        LEFT JOIN unreadable u USING (batch, folded_key)
        UNION ALL
        SELECT source, fingerprint::UUID, coalesce(taken_at, '-infinity') FROM $repeated_by_reads
    ) SEMI JOIN provisional USING (source, fingerprint) GROUP BY ALL
)
SELECT p.run_id, p.contract, p.source, p.batch, p.line, greatest(p.observed_at, p.closes_at) AS holds_from,
    taken_at > p.closes_at OR EXISTS (
        FROM coverage c WHERE (c.source, c.kind) = (p.source, 'label') AND c.since <= taken_at AND p.closes_at < c.until
    ) AS holds
FROM provisional p JOIN repeated USING (source, fingerprint);

-- What each source, and the reviewers, have stated about a run.
-- "Right" under a conversation's key does not outweigh "wrong" under one that only a later turn has.
CREATE OR REPLACE TEMP TABLE said_of_runs AS
WITH wrong_aside AS (
    SELECT DISTINCT run_id, contract, source FROM (
        SELECT j.run_id, j.contract, k.source
        FROM (FROM all_keys WHERE is_aside) k JOIN $runs j USING (run_id, contract, batch)
        JOIN delivered_rows r ON r.folded_key = k.folded_key
        JOIN current_files f ON (f.batch, f.source) = (r.batch, k.source)
        WHERE f.kind = 'label' AND r.kind = 'stated' AND j.started_at <= r.observed_at
        GROUP BY j.run_id, j.contract, k.source, k.folded_key
        HAVING NOT arg_max_null(r.is_right, (r.observed_at, r.first_read_at, r.said_in, NOT r.is_right))
    )
),
from_rows AS (
    SELECT
        c.run_id, c.contract, c.source, c.kind AS basis, c.said_in AS batch, c.line, c.conflict,
        if(p.holds, p.holds_from, c.observed_at) AS observed_at, p.holds IS false AS is_so_far,
        c.is_outgrown AND p.holds IS NULL AS went_on,
        CASE
            WHEN c.conflict OR is_so_far OR went_on OR c.is_right AND w.run_id IS NOT NULL THEN NULL
            WHEN c.kind = 'label' THEN c.is_right
            WHEN c.filled = 'none' OR NOT j.finished THEN NULL
            WHEN NOT j.completed OR NOT m.passed THEN false
            WHEN m.passed AND c.filled = 'all' THEN true
        END AS says_right,
        coalesce(
            c.kind = 'value' AND NOT c.conflict AND c.filled <> 'none' AND j.completed AND m.run_id IS NULL, false
        ) AS awaits_comparison,
        CASE WHEN c.kind = 'value' AND c.filled = 'all' THEN c.content_hash END AS reference_hash,
        CASE
            WHEN c.conflict THEN 'rows of ' || c.source || ' conflict'
            WHEN c.is_crowded
                THEN 'many different inputs share its key, so the value from ' || c.source || ' is no evidence'
            WHEN is_so_far THEN c.source || ' says ' || if(c.is_right, 'right', 'wrong')
                || ' so far, which holds only in an export made after the window'
            WHEN went_on THEN 'the conversation went on after ' || c.source || ' called it right'
            WHEN c.is_right AND w.run_id IS NOT NULL THEN c.source || ' calls the key of one of its later turns wrong'
            WHEN c.kind = 'label' THEN 'the label from ' || c.source || ' was withdrawn'
            WHEN j.completed IS NULL THEN 'the value from ' || c.source || ' was not compared: ' || j.because
            WHEN m.reason IS NOT NULL THEN 'the value from ' || c.source || ' could not be compared: ' || m.reason
            WHEN c.filled <> 'all' THEN 'the value from ' || c.source || ' has an empty or unreadable cell'
        END AS obstacle
    FROM $claims c
    JOIN $runs j USING (run_id, contract)
    LEFT JOIN wrong_aside w USING (run_id, contract, source)
    LEFT JOIN labels_so_far p
        ON (p.run_id, p.contract, p.batch, p.line) = (c.run_id, c.contract, c.batch, c.line)
    LEFT JOIN comparisons m
        ON (m.run_id, m.contract, m.judgement, m.fingerprint) = (c.run_id, c.contract, j.batch, c.fingerprint::UUID)
    WHERE c.decides
    UNION ALL
    SELECT run_id, contract, source, 'event', said_in, line, false, observed_at, false, false, is_right, false, NULL, NULL
    FROM $event_candidates WHERE chosen AND in_window
    QUALIFY row_number() OVER (PARTITION BY run_id, contract, source ORDER BY observed_at, said_in, line) = 1
)
SELECT f.*, e.authority FROM from_rows f JOIN $expectations e USING (run_id, contract, source)
-- A source whose kind was changed may have both an event and a label or value.
-- A conversation may have a label on each turn, and one that says wrong is not revised by another turn's.
QUALIFY row_number() OVER (
    PARTITION BY run_id, contract, source
    ORDER BY if(e.last_request_at IS NULL, NULL, f.says_right) NULLS LAST, f.observed_at DESC, f.batch DESC
) = 1
UNION ALL BY NAME
SELECT
    run_id, contract, 'review' AS source, 'review' AS basis, -1 AS authority, max(batch) AS batch,
    max(observed_at) AS observed_at, false AS awaits_comparison, 'reviewers differ' AS obstacle,
    count(DISTINCT is_right) > 1
        OR count(DISTINCT correction) > count(DISTINCT turn_id) FILTER (correction IS NOT NULL)
        AS conflict,
    CASE WHEN count(DISTINCT is_right) = 1 THEN bool_and(is_right) END AS says_right,
    CASE WHEN NOT conflict THEN min(content_hash) FILTER (correction IS NOT NULL) END AS reference_hash
FROM current_reviews
GROUP BY run_id, contract;

-- Where the window of each expectation is, and whether its source's silence says anything.
CREATE OR REPLACE TEMP TABLE waits AS
WITH proven AS (SELECT DISTINCT contract, source FROM $event_candidates WHERE chosen UNION FROM $proven),
possibly_meant AS (SELECT DISTINCT run_id, contract, source FROM $event_candidates WHERE in_window),
-- On its own, or each of a year's deliveries would be paired with each run of its source first.
events AS MATERIALIZED (
    SELECT DISTINCT f.source, folded_key, loose_key, observed_at, day_start
    FROM delivered_rows r JOIN $readings f USING (batch) WHERE f.kind = 'event' AND r.kind = 'stated'
),
-- An event whose key no run has, but for spelling.
strays AS MATERIALIZED (
    FROM (FROM events JOIN (SELECT DISTINCT contract, source FROM $expectations) USING (source))
    ANTI JOIN keys_by_source USING (contract, source, folded_key)
),
nearly_meant AS (
    SELECT DISTINCT e.run_id, e.contract, e.source
    FROM strays r JOIN $expectations e ON (e.contract, e.source) = (r.contract, r.source)
        AND coalesce(e.loose_key, e.folded_key) = coalesce(r.loose_key, r.folded_key)
    WHERE r.folded_key <> e.folded_key
        AND e.started_at <= r.observed_at AND coalesce(r.day_start, r.observed_at) <= e.closes_at
),
-- An event under a key that only a later turn of a conversation has.
meant_aside AS (
    SELECT DISTINCT e.run_id, e.contract, e.source
    FROM (FROM all_keys WHERE is_aside) k JOIN $expectations e USING (run_id, contract, source)
    JOIN events r ON r.folded_key = k.folded_key AND r.source = e.source
    WHERE e.started_at <= r.observed_at AND coalesce(r.day_start, r.observed_at) <= e.closes_at
),
-- Another file may cover the days of one that has a rejected row.
unreadably_meant AS (
    SELECT DISTINCT e.run_id, e.contract, e.source
    FROM (FROM $readings QUALIFY batch = max(batch) OVER (PARTITION BY source, name)) f
    JOIN (SELECT DISTINCT batch, folded_key FROM outcome_rows WHERE kind = 'rejected') USING (batch)
    JOIN $expectations e USING (source, folded_key)
    WHERE f.rejected > 0 AND covers_until IS NOT NULL
        AND e.started_at < covers_until AND coalesce(covers_from <= e.closes_at, true)
    UNION FROM $rejected_in_reads
),
-- By time alone. Going by each run's label would count only the side that is final at once.
latest_exports AS (
    SELECT source, max(until) AS until FROM (
        SELECT source, if(provider = 'sql', '-infinity'::TIMESTAMPTZ, greatest(
            taken_at, if(covers_until IS NULL OR is_part, NULL, least(covers_until, first_read_at))
        )) AS until
        FROM $readings WHERE so_far IS NOT NULL
        UNION ALL
        SELECT source, covered_until FROM $covered_by_reads WHERE kind = 'label'
    ) GROUP BY 1
),
queries AS (SELECT source FROM current_sources WHERE json_exists(settings, 'sql')),
covered_windows AS (
    SELECT run_id, contract, e.source, arg_max(silence_is_right, c.batch) AS silence_is_right
    FROM $expectations e JOIN coverage c ON c.source = e.source AND c.since <= e.started_at AND e.closes_at < c.until
    WHERE c.kind = 'event' AND NOT is_gate_case GROUP BY ALL
)
SELECT
    e.run_id, e.contract, e.source, e.authority, e.closes_at,
    c.source IS NOT NULL OR e.kind IS NOT DISTINCT FROM 'event' AS is_of_events,
    coalesce((is_of_events OR e.kind = 'label') AND e.next_start <= e.closes_at AND f.is_so_far IS NOT false, false)
        AS replaced,
    $now <= e.closes_at AS is_open,
    if(is_of_events, c.source IS NOT NULL AND p.source IS NOT NULL, coalesce(e.closes_at < x.until, true)) AS covered,
    CASE
        WHEN e.key IS NULL THEN 'the run has no key for ' || e.source
        WHEN NOT is_of_events OR is_open THEN 'nothing from ' || e.source
        WHEN c.source IS NULL
            THEN if(q.source IS NULL, 'the files of ', 'the reads of ') || e.source || ' do not cover the whole window'
        WHEN n.run_id IS NOT NULL THEN 'an event of ' || e.source || ' has nearly its key, and may mean this run'
        WHEN a.run_id IS NOT NULL THEN 'an event of ' || e.source || ' has the key of one of its later turns'
        WHEN u.run_id IS NOT NULL THEN 'a rejected row of ' || e.source || ' has its key'
        WHEN p.source IS NULL THEN 'no row of ' || e.source || ' has matched a run, so its silence says nothing'
        WHEN m.run_id IS NOT NULL THEN 'an event of ' || e.source || ' may mean this run or another with its key'
    END AS why_no_silence,
    CASE WHEN why_no_silence IS NULL AND NOT replaced THEN c.silence_is_right END AS silence_says_right,
    coalesce(m.run_id, n.run_id, a.run_id, u.run_id) IS NOT NULL AS may_have_event
FROM $expectations e
LEFT JOIN said_of_runs f USING (run_id, contract, source)
LEFT JOIN proven p USING (contract, source)
LEFT JOIN latest_exports x USING (source)
LEFT JOIN queries q USING (source)
LEFT JOIN possibly_meant m USING (run_id, contract, source)
LEFT JOIN nearly_meant n USING (run_id, contract, source)
LEFT JOIN meant_aside a USING (run_id, contract, source)
LEFT JOIN unreadably_meant u USING (run_id, contract, source)
LEFT JOIN covered_windows c USING (run_id, contract, source);

CREATE OR REPLACE TEMP TABLE derived_states AS
WITH stated AS (
    SELECT * FROM said_of_runs WHERE says_right IS NOT NULL OR awaits_comparison
    QUALIFY authority = min(authority) OVER (PARTITION BY run_id, contract)
),
-- The right answer comes from the highest authority that agrees with the one that decides.
right_answers AS (
    SELECT run_id, contract, arg_min_null(f.reference_hash, f.authority) AS reference_hash,
        arg_min(f.basis, f.authority) AS basis
    FROM said_of_runs f JOIN stated s USING (run_id, contract)
    WHERE f.says_right = s.says_right AND (f.basis = 'value' OR f.reference_hash IS NOT NULL)
    GROUP BY ALL
),
unusable AS (
    SELECT run_id, contract, bool_or(conflict) AS conflict, arg_min(obstacle, authority) AS obstacle,
        bool_or(awaits_comparison) AS uncompared
    FROM said_of_runs WHERE conflict OR says_right IS NULL GROUP BY ALL
),
by_source AS (
    SELECT run_id, contract,
        '{' || array_to_string(list_sort(list(to_json(source) || ':' || says_right)), ',') || '}' AS said
    FROM said_of_runs WHERE says_right IS NOT NULL GROUP BY ALL
),
waiting AS (
    SELECT
        run_id, contract, bool_and(replaced) AS replaced, max(closes_at) AS closes_at,
        bool_or(is_open AND NOT replaced) AS is_open, bool_and(covered OR replaced) AS covered,
        bool_or(may_have_event) AS may_have_event,
        arg_min(why_no_silence, authority) FILTER (NOT replaced) AS obstacle,
        arg_min(silence_says_right, authority) AS silence_says_right,
        arg_min(source, authority) FILTER (silence_says_right IS NOT NULL) AS silent_source
    FROM waits GROUP BY ALL
),
weighed AS (
    SELECT
        j.run_id, j.contract, j.contract_hash, j.verdict,
        j.ongoing_until IS NOT NULL AND x.run_id IS NULL AS is_ongoing,
        s.run_id IS NULL AND w.silent_source IS NOT NULL AND j.finished AND u.conflict IS NOT true
            AND NOT w.may_have_event AND NOT is_ongoing AS by_silence,
        CASE WHEN by_silence THEN w.silence_says_right AND j.completed IS NOT false ELSE s.says_right END AS is_right,
        CASE WHEN by_silence THEN 'silence' WHEN is_right IS NOT NULL THEN s.basis END AS decided_by,
        CASE WHEN by_silence THEN w.silent_source ELSE s.source END AS decider,
        CASE
            WHEN is_right IS NOT NULL AND NOT (by_silence AND j.verdict = 'fail') THEN [
                CASE WHEN is_right THEN 'CONFIRMED' ELSE 'DISAGREED' END,
                CASE decided_by
                    WHEN 'review' THEN 'a reviewer says it was ' || if(is_right, 'right', 'wrong')
                    WHEN 'label' THEN decider || ' says it was ' || if(is_right, 'right', 'wrong')
                    WHEN 'event' THEN decider || ' has an event inside the window'
                    WHEN 'silence' THEN decider || ' covers the whole window and has no event'
                    ELSE CASE
                        WHEN is_right THEN 'the output matches the value from '
                        WHEN j.completed THEN 'the output differs from the value from '
                        ELSE 'the run did not complete, and there is a value from '
                    END || decider
                END
            ]
            WHEN is_ongoing THEN [
                'PENDING', 'the conversation may go on' || if(j.verdict = 'fail', '; so far it failed ' || j.because, '')
            ]
            WHEN j.verdict = 'fail' THEN ['FAIL', 'failed ' || j.because]
            WHEN s.awaits_comparison THEN ['PENDING', 'the value from ' || s.source || ' is yet to be compared']
            WHEN NOT j.finished AND $now <= coalesce(j.last_turn_at, j.started_at) + INTERVAL 24 HOUR
                THEN ['PENDING', 'the run has not finished, or has paused']
            WHEN w.is_open THEN ['PENDING', 'the window is open: ' || coalesce(u.obstacle, w.obstacle)]
            WHEN j.deferred AND x.run_id IS NULL THEN ['PENDING', 'a check is deferred: ' || j.because]
            WHEN NOT j.finished THEN ['MISSING_EVIDENCE', 'the run never finished, or paused']
            WHEN NOT w.replaced THEN ['MISSING_EVIDENCE', 'the window closed: ' || coalesce(u.obstacle, w.obstacle)]
            WHEN j.verdict = 'unscored' THEN ['MISSING_EVIDENCE', 'unscored: ' || j.because]
            WHEN u.conflict THEN ['MISSING_EVIDENCE', u.obstacle]
            WHEN w.replaced THEN ['PASS', 'no check failed, and a later run with its key replaced it; not verified']
            ELSE ['PASS', 'no check failed and no outcome is expected; not verified']
        END AS outcome,
        s.batch AS outcome_batch, s.line AS outcome_line, s.observed_at, r.reference_hash,
        CASE WHEN r.reference_hash IS NOT NULL THEN if(r.basis = 'review', 'correction', 'value') END
            AS reference_origin,
        CASE WHEN by_silence THEN json_object(decider, is_right)::VARCHAR ELSE k.said END AS said,
        coalesce(u.conflict, false) AS conflict, coalesce(w.replaced, false) AS replaced, w.closes_at,
        coalesce(w.covered, true) AS covered, coalesce(u.uncompared, false) AS uncompared,
        j.receipt_id IS NOT NULL AS is_gate_case, j.started_at, j.release, j.completed
    FROM $runs j
    LEFT JOIN stated s USING (run_id, contract)
    LEFT JOIN right_answers r USING (run_id, contract)
    LEFT JOIN unusable u USING (run_id, contract)
    LEFT JOIN by_source k USING (run_id, contract)
    LEFT JOIN waiting w USING (run_id, contract)
    LEFT JOIN (SELECT DISTINCT run_id FROM erasures) x USING (run_id)
)
SELECT
    * EXCLUDE (by_silence, is_ongoing, outcome) RENAME (decided_by AS basis, decider AS source),
    outcome[1] AS state, outcome[2] AS reason
FROM weighed;
