"""Which runs an erasure takes, and what goes with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from recon_pipeline.config.strict_yaml import to_timedelta
from recon_pipeline.contracts.pinned import latest_snapshots
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.keys import MAX_INPUTS_OF_A_KEY, key_digests
from recon_pipeline.core.records import JsonObject, canonical, is_blank
from recon_pipeline.engine.judged_runs import traces_by_run
from recon_pipeline.engine.mapping import find_key, find_thread, selects
from recon_pipeline.ledger import Reader, Table, sql_file
from recon_pipeline.ledger.lookup import find_runs, key_spellings
from recon_pipeline.ledger.traces import spans_holding

_KEYS = pa.schema({"source": pa.string(), "key": pa.string(), "folded": pa.string(), "parts": pa.list_(pa.string())})


@dataclass(frozen=True)
class Plan:
    runs: list[str]
    retries: list[str]
    same_text: list[str]
    """Other runs that hold the same inputs, which may be other people's."""
    takes_same_text: bool
    gate_cases: list[str]
    sharers: list[str]
    """Runs that stay, and lose an outcome row that they share."""
    near_rows: list[str]
    """The places of rows that stay, whose key no run has and is nearly the same."""
    content: dict[str, int]
    """Items by kind."""
    inbox_files: list[str]


def choose_by_request(reader: Reader, words: Sequence[str], same_text: bool = False) -> Plan:
    run_ids = find_runs(reader, words) or _trace_without_a_run(reader, words)
    reader.execute(
        """CREATE OR REPLACE TEMP TABLE chosen AS
        SELECT DISTINCT if(is_root, run_id, trace_id) AS run_id, trace_id, 'request' AS why FROM spans
        WHERE (is_root OR tracer IS NOT NULL) AND if(is_root, run_id, trace_id) IN (SELECT unnest($ids::VARCHAR[]))""",
        ids=run_ids,
    )
    is_by_id = " ".join(words).strip() in run_ids
    run_ids += _add_adjoining_turns(reader) + _add_other_turns(reader)
    inputs = _stored_inputs(reader)
    others = reader.arrow(
        sql_file(__package__, "same_text"),
        chosen=Table("chosen"),
        texts=inputs.select(["run_id"]),
        holders=spans_holding(reader, inputs),
        most=MAX_INPUTS_OF_A_KEY,
    )
    reader.execute(
        """INSERT INTO chosen SELECT run_id, trace_id, if(is_retry, 'retry', 'same_inputs') FROM $others
        WHERE is_retry OR $same_text""",
        others=others,
        same_text=same_text,
    )
    turns_of_others = _add_other_turns(reader)
    typed = [] if is_by_id else [(None, parts) for parts in key_spellings(words)]
    _define_keys(reader, [*typed, *_keys_of_chosen_runs(reader)])
    has_rows = reader.value("SELECT count(*) FROM outcome_rows SEMI JOIN keys_to_erase USING (folded_key)")
    if not run_ids and not has_rows:
        raise ReconError(
            f"no run or outcome has the id or key `{' '.join(words)}`. Give every part of a composite key."
        )
    _find_content(reader, None)
    gate_cases = reader.column("SELECT run_id FROM to_erase WHERE why = 'gate_case' ORDER BY 1")
    return Plan(
        runs=run_ids + turns_of_others,
        retries=[one["run_id"] for one in others.to_pylist() if one["is_retry"]],
        same_text=[
            one["run_id"] for one in others.to_pylist() if not one["is_retry"] and one["run_id"] not in gate_cases
        ],
        takes_same_text=same_text,
        gate_cases=gate_cases,
        sharers=reader.column("FROM sharing_a_row ORDER BY 1"),
        near_rows=reader.column(
            """SELECT if(provider = 'sql', '', 'inbox/') || f.source || '/' || name || ', line ' || line
            FROM delivered_rows r JOIN current_files f USING (batch)
            SEMI JOIN (FROM keys_by_source SEMI JOIN chosen USING (run_id)) k
                ON k.source = f.source AND coalesce(k.loose_key, k.folded_key) = coalesce(r.loose_key, r.folded_key)
            WHERE r.folded_key NOT IN (SELECT folded_key FROM run_keys WHERE folded_key IS NOT NULL)
                AND r.content_hash NOT IN (SELECT hash FROM erased_content) ORDER BY batch, line"""
        ),
        content=reader.pairs("SELECT kind, count(*) FROM content_to_erase GROUP BY 1 ORDER BY 1"),
        inbox_files=reader.column(
            """SELECT 'inbox/' || source || '/' || file FROM rows_to_erase
            WHERE provider_of(provider, file) = 'file'
            UNION SELECT 'the database of the source ' || source FROM rows_to_erase WHERE provider = 'sql'
            UNION SELECT origin FROM reviews SEMI JOIN to_erase USING (run_id)
            WHERE provider_of(provider, origin) = 'file'
            UNION SELECT origin FROM receipts WHERE provider_of(provider, origin) = 'file'
                AND receipt_id IN (SELECT receipt_id FROM gate_cases SEMI JOIN to_erase USING (run_id))
            ORDER BY 1"""
        ),
    )


def choose_late_turns(reader: Reader) -> int:
    """Turns that came after their conversation was erased. Returns how many there are."""
    count = reader.value(
        """CREATE OR REPLACE TEMP TABLE chosen AS
        SELECT DISTINCT turn_id AS run_id, t.trace_id, why FROM turns t JOIN erasures USING (run_id)
        WHERE turn_id NOT IN (SELECT run_id FROM erasures)"""
    )
    if count:
        _add_other_turns(reader)
        _define_keys(reader, [])
        _find_content(reader, None)
    return int(count)


def _add_other_turns(reader: Reader) -> list[str]:
    """A conversation goes whole: its turns repeat each other, and what was made of it quotes them all."""
    return reader.column(
        """CREATE OR REPLACE TEMP TABLE other_turns AS
        WITH RECURSIVE links AS (SELECT DISTINCT run_id, turn_id, trace_id FROM current_turns),
        reached (run_id, trace_id, why) AS (
            FROM chosen
            UNION SELECT other.turn_id, other.trace_id, why
            FROM reached JOIN links own ON own.turn_id = reached.run_id JOIN links other ON other.run_id = own.run_id
        )
        SELECT run_id, trace_id, min(why) AS why FROM reached ANTI JOIN chosen USING (run_id) GROUP BY ALL;
        INSERT INTO chosen FROM other_turns;
        SELECT o.run_id FROM other_turns o JOIN turns ON turn_id = o.run_id GROUP BY 1 ORDER BY min(started_at), 1"""
    )


def _add_adjoining_turns(reader: Reader) -> list[str]:
    """A run that is not judged yet, or was judged before its contract had `conversation`, is a turn all the same."""
    contracts = [one.terms for one in latest_snapshots(reader).values() if one.terms.conversation]
    roots = _roots(reader, reader.pairs("SELECT run_id, trace_id FROM chosen")) if contracts else []
    places = [
        {"run_id": root["id"], "contract": terms.name, "thread": thread, "idle": to_timedelta(terms.conversation.idle)}
        for terms in contracts
        for root in roots
        if terms.conversation and selects(terms.runs, root) and (thread := find_thread(terms.conversation.by, root))
    ]
    if not places:
        return []
    return reader.column(
        """INSERT INTO chosen
        SELECT DISTINCT turn_id, t.trace_id, 'request' FROM $places p JOIN spans s USING (run_id)
        JOIN current_turns t ON (t.contract, t.thread) = (p.contract, p.thread::UUID)
        WHERE s.started_at BETWEEN t.started_at - idle AND t.ended_at + idle
            AND (p.run_id, p.contract) NOT IN (SELECT (turn_id, contract) FROM current_turns)
            AND turn_id NOT IN (SELECT run_id FROM chosen)
        RETURNING run_id""",
        places=pa.Table.from_pylist(places),
    )


def _trace_without_a_run(reader: Reader, words: Sequence[str]) -> list[str]:
    """A collector's file also holds traces with no model call, and ones that wait for their root."""
    query = "SELECT DISTINCT trace_id FROM spans WHERE tracer IS NOT NULL AND trace_id = $id"
    return reader.column(query, id=" ".join(words).strip())


def choose_by_age(reader: Reader, cutoff: datetime) -> None:
    """A trace is as old as its root. One with no root, or an impossible start, goes by when it was recorded."""
    reader.execute(
        """CREATE OR REPLACE TEMP TABLE chosen AS
        SELECT coalesce(min(run_id) FILTER (is_root), trace_id) AS run_id, trace_id, 'retention' AS why
        FROM spans s JOIN batch_times USING (batch) ANTI JOIN erasures USING (trace_id)
        -- A span that has found its trace since goes with that.
        WHERE NOT EXISTS (
            FROM spans moved WHERE moved.trace_guessed AND moved.content_hash = s.content_hash AND moved.batch > s.batch
        )
        GROUP BY trace_id
        HAVING coalesce(
            min(started_at) FILTER (is_root AND year(started_at) > 2001 AND started_at <= $now), min(recorded_at)
        ) < $cutoff""",
        cutoff=cutoff,
    )
    _add_other_turns(reader)
    _define_keys(reader, [])
    _find_content(reader, cutoff)


def _stored_inputs(reader: Reader) -> pa.Table:
    """As they stand in a span's canonical JSON, so that others can be searched without parsing them."""
    # A closing turn such as "Thanks" is everybody's text.
    roots = reader.rows(
        """SELECT run_id, content_hash, batch FROM spans SEMI JOIN chosen USING (run_id)
        WHERE run_id NOT IN (SELECT turn_id FROM current_turns WHERE is_closing)"""
    )
    spans = reader.content_of("span", roots)
    inputs = [(root["run_id"], spans.get(root["content_hash"], {}).get("inputs")) for root in roots]
    # The stored root of another tracer's run has no inputs.
    traced = reader.pairs("SELECT run_id, trace_id FROM spans SEMI JOIN chosen USING (run_id) WHERE tracer IS NOT NULL")
    inputs += [(root["id"], root.get("inputs")) for root in _roots(reader, traced)]
    rows = [
        {"run_id": run_id, "text": '"inputs":' + canonical(given).decode()}
        for run_id, given in inputs
        if not is_blank(list(given.values()) if isinstance(given, dict) else given)
    ]
    return pa.Table.from_pylist(rows, pa.schema({"run_id": pa.string(), "text": pa.string()}))


def _find_content(reader: Reader, cutoff: datetime | None) -> None:
    chosen = {"runs": Table("chosen"), "keys": Table("keys_to_erase")}
    reader.execute(sql_file(__package__, "erasable"), by_age=cutoff is not None, cutoff=cutoff, **chosen)


def _keys_of_chosen_runs(reader: Reader) -> list[tuple[str, list[str]]]:
    """A gate case that had its reference was never judged, and names its keys itself."""
    keys = []
    for table, kind in (("judgements", "judgement"), ("gate_cases", "gate_case")):
        facts = reader.rows(f"SELECT content_hash, batch FROM {table} SEMI JOIN chosen USING (run_id)")
        contents = reader.content_of(kind, facts).values()
        keys += [(source, key) for one in contents for source, key in one["keys"].items() if key]
    return keys + _keys_of_unjudged_runs(reader)


def _keys_of_unjudged_runs(reader: Reader) -> list[tuple[str, list[str]]]:
    unjudged = "SELECT run_id, trace_id FROM spans SEMI JOIN chosen USING (run_id) ANTI JOIN judgements USING (run_id)"
    roots = _roots(reader, reader.pairs(f"{unjudged} WHERE is_root"))
    return [
        (outcome.source, key)
        for snapshot in latest_snapshots(reader).values()
        for root in roots
        if selects(snapshot.terms.runs, root)
        for outcome in snapshot.terms.outcomes
        if (key := find_key(outcome.key, root))
    ]


def _roots(reader: Reader, trace_ids: dict[str, str]) -> list[JsonObject]:
    return [trace.root for trace in traces_by_run(reader, trace_ids).values()]


def _define_keys(reader: Reader, keys: Sequence[tuple[str | None, Sequence[str]]]) -> None:
    rows = [dict(zip(_KEYS.names, (source, *key_digests(parts), parts), strict=True)) for source, parts in keys]
    reader.execute(
        """CREATE OR REPLACE TEMP TABLE keys_to_erase AS
        SELECT coalesce(renamed_to, source) AS source, key::UUID AS key, folded::UUID AS folded_key, parts
        FROM $keys LEFT JOIN renamed_sources USING (source)
        UNION SELECT source, key, folded_key, NULL FROM all_keys SEMI JOIN chosen USING (run_id)
        WHERE key IS NOT NULL""",
        keys=pa.Table.from_pylist(rows, _KEYS),
    )
