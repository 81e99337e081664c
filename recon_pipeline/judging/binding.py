"""Which runs are to be judged under a contract, and by which of its snapshots."""

from bisect import bisect_right
from dataclasses import dataclass

import pyarrow as pa

from recon_pipeline.ledger import Reader
from recon_pipeline.ledger.traces import IS_EVIDENCE


@dataclass(frozen=True)
class History:
    """A contract's pins, oldest first. A hash of None is a deletion."""

    contract: str
    last_pin: int
    times: list[int]
    """In microseconds since 1970, which cost less than datetimes to fetch for every run."""
    hashes: list[str | None]

    def candidates(self, started_at: int) -> list[str]:
        """The snapshot in force when a run started, then every later one."""
        first = max(0, bisect_right(self.times, started_at) - 1)
        return [contract_hash for contract_hash in self.hashes[first:] if contract_hash]


def pin_histories(reader: Reader) -> list[History]:
    rows = reader.rows(
        """SELECT contract, max(batch) AS last_pin, list(epoch_us(recorded_at) ORDER BY batch) AS times,
            list(contract_hash ORDER BY batch) AS hashes
        FROM pins JOIN batches USING (batch) GROUP BY contract ORDER BY contract"""
    )
    return [History(**row) for row in rows]


def swept_through(reader: Reader, history: History) -> int:
    """After an edit this is 0 again, since the new snapshot may select runs that none before it did."""
    query = "SELECT coalesce(max(through), 0) FROM sweeps WHERE contract = $contract AND pin = $pin"
    return int(reader.value(query, contract=history.contract, pin=history.last_pin))


def runs_to_judge(reader: Reader, contract: str, since_batch: int) -> pa.Table:
    """Production runs not yet bound, and bound ones whose trace has grown or that have a deferred check."""
    return reader.arrow(
        f"""WITH changed AS (
            SELECT trace_id, max(batch) AS trace_batch FROM spans WHERE batch > $since AND {IS_EVIDENCE} GROUP BY 1
        ),
        roots AS (
            SELECT run_id, trace_id, min(started_at) AS started_at, max(trace_batch) AS trace_batch
            FROM spans JOIN changed USING (trace_id) ANTI JOIN gate_cases USING (run_id) WHERE is_root
            GROUP BY run_id, trace_id HAVING min(started_at) IS NOT NULL
            QUALIFY trace_id = min(trace_id) OVER (PARTITION BY run_id)
        ),
        bound AS (FROM current_judgements WHERE contract = $contract AND receipt_id IS NULL),
        due AS (
            SELECT r.*, b.contract_hash, b.receipt_id, b.batch AS replaces, false AS is_retry
            FROM roots r LEFT JOIN bound b USING (run_id) WHERE r.trace_batch > coalesce(b.trace_batch, 0)
        )
        FROM due
        UNION ALL
        SELECT run_id, trace_id, started_at, trace_batch, contract_hash, receipt_id, batch, true
        FROM bound ANTI JOIN due USING (run_id) ANTI JOIN erasures USING (run_id) WHERE deferred
        ORDER BY is_retry DESC, trace_batch, started_at, run_id""",
        contract=contract,
        since=since_batch,
    )


def runs_to_rejudge(reader: Reader, contract: str, contract_hash: str) -> pa.Table:
    """Runs on other snapshots, and those on this one whose evaluators may work now where they did not."""
    return reader.arrow(
        """SELECT run_id, trace_id, started_at, trace_batch, NULL::VARCHAR AS contract_hash, receipt_id,
            batch AS replaces, contract_hash = $hash AS is_retry
        FROM current_judgements j
        WHERE contract = $contract AND receipt_id IS NULL AND (contract_hash <> $hash OR EXISTS (
            FROM scores s WHERE (s.run_id, s.contract, s.batch) = (j.run_id, j.contract, j.batch)
            AND (reason LIKE 'crashed%' OR reason = 'timed out')
        ))
        -- its value is erased, and could not be compared under another snapshot
        AND run_id NOT IN (SELECT run_id FROM comparisons WHERE content_hash IN (SELECT hash FROM erased_content))
        ORDER BY trace_batch, started_at, run_id""",
        contract=contract,
        hash=contract_hash,
    )


def runs_on_older_snapshots(reader: Reader) -> dict[str, int]:
    return reader.pairs(
        """SELECT contract, count(*) FROM current_judgements j JOIN current_pins p USING (contract)
        ANTI JOIN erasures USING (run_id)
        WHERE j.contract_hash <> p.contract_hash AND receipt_id IS NULL GROUP BY 1 ORDER BY 1"""
    )
