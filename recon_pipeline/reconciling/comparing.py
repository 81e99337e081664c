"""Holding runs against the values that have come for them, through each run's pinned `compare`."""

import logging

import pyarrow as pa

from recon_pipeline.contracts.snapshot import COMPARE
from recon_pipeline.ledger import Ledger, Reader, Row
from recon_pipeline.ledger.traces import load_traces
from recon_pipeline.records import canonical, hash_bytes, parse_json
from recon_pipeline.scoring.engine import Engine
from recon_pipeline.scoring.tasks import Task

log = logging.getLogger(__name__)

CHUNK = 20_000


def comparisons_due(reader: Reader) -> pa.Table:
    """Needs match.sql."""
    return reader.arrow(
        """WITH due AS (
            SELECT run_id, contract, j.batch AS judgement, c.fingerprint::VARCHAR AS fingerprint,
                j.contract_hash, j.trace_id, j.trace_batch, min(c.content_hash) AS value_hash
            FROM claims c JOIN current_judgements j USING (run_id, contract)
            WHERE c.speaks AND c.kind = 'value' AND NOT c.conflict AND c.filled <> 'none' AND j.completed
                AND NOT EXISTS (
                    FROM comparisons m
                    WHERE (m.run_id, m.contract, m.judgement, m.fingerprint)
                        = (c.run_id, c.contract, j.batch, c.fingerprint)
                )
            GROUP BY ALL
        )
        SELECT due.* EXCLUDE (value_hash), body AS outcome FROM due
        JOIN (
            SELECT hash, any_value(body) AS body FROM content
            WHERE kind = 'outcome' AND hash IN (SELECT value_hash FROM due) GROUP BY hash
        ) ON hash = value_hash
        ORDER BY trace_batch"""
    )


def compare_values(ledger: Ledger, engine: Engine, due: pa.Table) -> int:
    compared = 0
    for start in range(0, len(due), CHUNK):
        chunk: list[Row] = due.slice(start, CHUNK).to_pylist()
        with ledger.read() as reader:
            traces = load_traces(reader, (row["trace_id"] for row in chunk))
        chunk = [row for row in chunk if row["trace_id"] in traces]
        tasks = [
            Task(
                row["run_id"],
                traces[row["trace_id"]],
                [row["contract_hash"]],
                True,
                canonical(parse_json(row["outcome"])["value"]),
            )
            for row in chunk
        ]
        comparisons, details = [], {}
        for row, result in zip(chunk, engine.run(tasks), strict=True):
            if result and (score := result.scores[COMPARE]).status != "deferred":
                content_hash = hash_bytes(result.details)
                details[content_hash] = result.details
                comparisons.append(
                    {name: row[name] for name in ("run_id", "contract", "judgement", "fingerprint")}
                    | {
                        "score": score.score,
                        "passed": score.passed,
                        "reason": score.reason,
                        "content_hash": content_hash,
                    }
                )
        with ledger.write("comparisons") as batch:
            compared += batch.append("comparisons", comparisons)
            batch.store("comparison", details)
        if len(due) > CHUNK:
            log.info("%s of %s values compared", f"{compared:,}", f"{len(due):,}")
    return compared
