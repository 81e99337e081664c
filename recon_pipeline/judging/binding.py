"""Which runs are to be judged under a contract, and by which of its snapshots."""

from bisect import bisect_right
from dataclasses import dataclass

import pyarrow as pa

from recon_pipeline.core.records import Reason
from recon_pipeline.ledger import Reader, sql_file
from recon_pipeline.ledger.traces import EVIDENCE


@dataclass(frozen=True)
class History:
    """A contract's pins, oldest first. A hash of None is a deletion."""

    contract: str
    last_pin: int
    times: list[int]
    """In microseconds since 1970, which cost less than datetimes to fetch for every run."""
    hashes: list[str | None]

    def candidates(self, started_at: int) -> list[str]:
        """The snapshot that was active when a run started, then every later one."""
        first = max(0, bisect_right(self.times, started_at) - 1)
        return [contract_hash for contract_hash in self.hashes[first:] if contract_hash]


def pin_histories(reader: Reader) -> list[History]:
    rows = reader.rows(
        """SELECT contract, max(batch) AS last_pin, list(epoch_us(recorded_at) ORDER BY batch) AS times,
            list(contract_hash ORDER BY batch) AS hashes
        FROM pins JOIN batch_times USING (batch) GROUP BY contract ORDER BY contract"""
    )
    return [History(**row) for row in rows]


def swept_through(reader: Reader) -> dict[tuple[str, int], int]:
    """By contract and pin, since a new snapshot may select runs that none before it did."""
    return reader.pairs("SELECT (contract, pin), max(through) FROM sweeps GROUP BY contract, pin")


def runs_to_judge(reader: Reader, contract: str, since: int) -> pa.Table:
    return reader.arrow(sql_file(__package__, "runs_to_judge"), contract=contract, since=since, evidence=EVIDENCE)


def runs_to_rejudge(reader: Reader, contract: str, contract_hash: str) -> pa.Table:
    retried = [str(code) for code in (Reason.CRASHED, Reason.TIMED_OUT, Reason.ANSWER_CHANGED)]
    query = sql_file(__package__, "runs_to_rejudge")
    return reader.arrow(query, contract=contract, contract_hash=contract_hash, retried=retried)


def runs_on_older_snapshots(reader: Reader) -> dict[str, int]:
    return reader.pairs(
        """SELECT contract, count(*) FROM current_judgements j JOIN current_pins p USING (contract)
        ANTI JOIN erasures USING (run_id)
        WHERE j.contract_hash <> p.contract_hash AND receipt_id IS NULL GROUP BY 1 ORDER BY 1"""
    )
