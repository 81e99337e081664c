"""What one round of settling takes in: the runs that new facts, or the passing of time, may have changed."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

import pyarrow as pa

from recon_pipeline.ledger import Batch, Reader
from recon_pipeline.ledger.reader import sql_file
from recon_pipeline.records import hash_json

KEYS_TRIED_FIRST = 100


@dataclass(frozen=True)
class Round:
    """Outcomes and time stand still for it, so that its slices agree. What comes meanwhile is for the next."""

    through: int
    now: datetime
    proven: list[tuple[str, str]]
    """Contracts and event sources between which some row has matched."""
    premises: str
    runs: pa.Table
    has_news: bool

    @classmethod
    def begin(cls, reader: Reader) -> Self:
        through = reader.last_batch()
        now = max(reader.now, reader.value("SELECT max(recorded_at) FROM batches") or reader.now)
        reader.derive(now=now, through=through)
        proven = _proven(reader)
        premises = hash_json([*map(sql_file, ("views", "match", "settle")), proven])
        last = reader.rows("FROM settlings ORDER BY batch DESC LIMIT 1")
        if not last or last[0]["premises"] != premises:
            runs = reader.arrow("SELECT run_id, contract FROM current_judgements ORDER BY trace_batch")
            return cls(through, now, proven, premises, runs, has_news=bool(len(runs)))
        reader.derive("unsettled", now=now, since=last[0]["through"], settled_at=last[0]["settled_at"])
        runs = reader.arrow("SELECT run_id, contract FROM unsettled ORDER BY trace_batch")
        has_news = reader.value(
            """SELECT EXISTS (
                FROM batches WHERE batch > $since AND step IN ('judgements', 'outcome_files', 'sources', 'reviews')
            ) OR EXISTS (FROM unsettled ANTI JOIN (FROM current_states WHERE uncompared) USING (run_id, contract))""",
            since=last[0]["through"],
        )
        return cls(through, now, proven, premises, runs, has_news)

    def narrow_to(self, reader: Reader, runs: pa.Table) -> None:
        """Have match.sql and settle.sql look at these runs, and at what shares a key with them."""
        reader.derive(now=self.now, through=self.through)
        reader.execute(
            """CREATE OR REPLACE TEMP TABLE proven AS
            SELECT unnest($contracts::VARCHAR[]) AS contract, unnest($sources::VARCHAR[]) AS source""",
            contracts=[contract for contract, _ in self.proven],
            sources=[source for _, source in self.proven],
        )
        reader.execute("CREATE OR REPLACE TEMP VIEW proven_elsewhere AS FROM proven")
        with reader.given("slice", runs):
            reader.derive("narrow_to_runs", now=self.now)

    def record(self, batch: Batch) -> None:
        if self.has_news:
            batch.append("settlings", [{"through": self.through, "settled_at": self.now, "premises": self.premises}])


def _proven(reader: Reader) -> list[tuple[str, str]]:
    """One match is enough, and the first few keys nearly always hold one."""
    if not reader.value("SELECT count(*) FROM current_files WHERE kind = 'event'"):
        return []
    reader.execute(
        """CREATE OR REPLACE TEMP TABLE event_keys AS
        SELECT *, row_number() OVER (PARTITION BY contract, source) AS position FROM (
            SELECT DISTINCT contract, source, folded_key
            FROM outcome_rows r JOIN current_files f USING (batch) JOIN run_keys USING (source, folded_key)
            WHERE f.kind = 'event' AND r.kind = 'stated'
        )"""
    )
    reader.execute("CREATE OR REPLACE TEMP TABLE matched (contract VARCHAR, source VARCHAR)")
    for which in (f"position <= {KEYS_TRIED_FIRST}", f"position > {KEYS_TRIED_FIRST}"):
        keys = f"SELECT folded_key FROM event_keys ANTI JOIN matched USING (contract, source) WHERE {which}"
        if reader.value(f"SELECT count(*) FROM ({keys})"):
            reader.narrow_to_keys(keys)
            reader.derive("match")
            reader.execute("INSERT INTO matched SELECT DISTINCT contract, source FROM event_candidates WHERE chosen")
    return reader.column("SELECT DISTINCT (contract, source) FROM matched ORDER BY 1")
