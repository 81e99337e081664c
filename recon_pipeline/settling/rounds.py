"""What one round of settling covers: the runs that new facts, or the passing of time, may have changed."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

import pyarrow as pa

from recon_pipeline.core.records import hash_json
from recon_pipeline.ledger import Reader, Table, sql_file, views
from recon_pipeline.ledger.views.query_coverage import has_queries
from recon_pipeline.settling.matching import match, with_keys

KEYS_TRIED_FIRST = 100
PROVEN = pa.schema({"contract": pa.string(), "source": pa.string()})
_NO_RUNS = pa.schema({"run_id": pa.string(), "contract": pa.string()}).empty_table()
_NO_KEYS = Table("(SELECT NULL::UUID AS folded_key, NULL::UUID AS loose_key WHERE false)")
# Rare facts that may change any state: an edited source, a retraction, a clock that was set back.
_LAST_UPHEAVAL = """SELECT max(batch) FROM (
    SELECT batch FROM batches
    QUALIFY step IN ('sources', 'retractions') OR recorded_at < lag(recorded_at) OVER (ORDER BY batch)
)"""


@dataclass(frozen=True)
class Round:
    """Outcomes and time are fixed for it, so that its slices agree. What comes meanwhile is for the next."""

    through: int
    now: datetime
    proven: pa.Table
    """Contracts and event sources between which some row has matched."""
    premises: str
    runs: pa.Table
    has_news: bool

    @classmethod
    def begin(cls, reader: Reader) -> Self:
        through, now = latest_moment(reader)
        proven = proven_sources(reader, through)
        rules = [sql_file(__package__, name) for name in ("match", "settle")]
        rules += [sql_file(views.__name__, name) for name in ("intake", "current", "shared", "query_coverage")]
        premises = hash_json([*rules, proven.to_pylist(), reader.value(_LAST_UPHEAVAL)])
        last = reader.rows("FROM settlings ORDER BY batch DESC LIMIT 1")
        if not last or last[0]["premises"] != premises:
            runs = reader.arrow("SELECT run_id, contract, batch FROM current_judgements ORDER BY batch")
            return cls(through, now, proven, premises, runs, has_news=bool(len(runs)))
        since, settled_at = last[0]["through"], last[0]["settled_at"]
        by_reads = _NO_RUNS
        if has_queries(reader):
            by_reads = reader.arrow(sql_file(__package__, "unsettled_by_reads"), since=since)
        batches = {"since": since, "through": through}
        touched = Table(f"({sql_file(__package__, 'touched_keys')})") if _has_new_files(reader, since) else _NO_KEYS
        query = sql_file(__package__, "unsettled")
        runs = reader.arrow(query, settled_at=settled_at, now=now, by_reads=by_reads, touched=touched, **batches)
        has_news = reader.value(
            """SELECT EXISTS (
                FROM batches WHERE batch > $since AND step IN ('judgements', 'outcome_files', 'reviews')
            ) OR EXISTS (FROM $runs ANTI JOIN (FROM current_states WHERE uncompared) USING (run_id, contract))""",
            since=since,
            runs=runs,
        )
        return cls(through, now, proven, premises, runs, has_news)


def _has_new_files(reader: Reader, since: int) -> bool:
    return bool(reader.value("SELECT count(*) FROM outcome_files WHERE batch > $since", since=since))


def latest_moment(reader: Reader) -> tuple[int, datetime]:
    """The last batch, and the time, which a slow clock does not take back."""
    query = "SELECT coalesce(max(batch), 0) AS batch, greatest($now, arg_max(recorded_at, batch)) AS now FROM batches"
    [last] = reader.rows(query)
    return last["batch"], last["now"]


def proven_sources(reader: Reader, through: int) -> pa.Table:
    """One match is enough, and the first few keys nearly always have one."""
    proven = PROVEN.empty_table()
    if not reader.value("SELECT count(*) FROM outcome_files WHERE kind = 'event'"):
        return proven
    for is_first_try in (True, False):
        keys = reader.column(
            """SELECT folded_key::VARCHAR FROM (
                SELECT DISTINCT contract, source, folded_key FROM keys_by_source SEMI JOIN (
                    SELECT DISTINCT source, folded_key FROM delivered_rows r JOIN current_files f USING (batch)
                    WHERE f.kind = 'event' AND r.kind = 'stated'
                ) USING (source, folded_key)
            ) ANTI JOIN $proven USING (contract, source)
            QUALIFY $first = (row_number() OVER (PARTITION BY contract, source ORDER BY folded_key) <= $count)""",
            count=KEYS_TRIED_FIRST,
            proven=proven,
            first=is_first_try,
        )
        if keys:
            query = "SELECT contract, source FROM $event_candidates WHERE chosen UNION FROM $proven ORDER BY ALL"
            proven = reader.arrow(query, proven=proven, **match(reader, through, **with_keys(reader, keys)))
    return proven
