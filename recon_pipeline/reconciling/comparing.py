"""Holding runs against the values that have come for them, through each run's pinned `compare`."""

import pyarrow as pa

from recon_pipeline.contracts.snapshot import COMPARE
from recon_pipeline.ledger import Ledger, Reader
from recon_pipeline.ledger.traces import Chunk, in_chunks
from recon_pipeline.overlap import overlapped
from recon_pipeline.records import hash_bytes
from recon_pipeline.scoring.engine import Engine
from recon_pipeline.scoring.tasks import Assessment, Score, Task, reference_in

_ERASED = Score("unscored", reason="the run or the value is erased")
_FACTS = ("run_id", "contract", "judgement", "fingerprint", "contract_hash", "reading", "line")
# What is erased cannot be compared again. Where only the reading of the same line has changed, the last result stands.
_WITH_EARLIER_RESULTS = """WITH earlier AS (
    SELECT n.run_id, n.contract, arg_max(m, m.batch) AS result
    FROM new_rows n
    JOIN comparisons m USING (run_id, contract)
    JOIN judgements j ON (j.run_id, j.contract, j.batch) = (m.run_id, m.contract, m.judgement)
    JOIN outcome_rows r ON r.fingerprint = m.fingerprint
    JOIN outcome_files before ON before.batch = r.batch
    JOIN outcome_files again ON again.batch = n.reading
    WHERE n.content_hash IS NULL AND m.score IS NOT NULL AND j.contract_hash = n.contract_hash AND (
        m.fingerprint = n.fingerprint::UUID
        OR (before.content_hash, r.line) = (again.content_hash, n.line) AND (NOT m.passed OR r.filled = 'all')
    )
    GROUP BY ALL
)
SELECT run_id, contract, judgement, fingerprint, content_hash, coalesce(score, result.score) AS score,
    coalesce(passed, result.passed) AS passed, CASE WHEN result IS NULL THEN reason END AS reason
FROM new_rows LEFT JOIN earlier USING (run_id, contract)"""


def comparisons_due(reader: Reader) -> list[Chunk]:
    """Needs match.sql."""
    due = reader.arrow(
        """WITH due AS MATERIALIZED (
            FROM (
                SELECT run_id, contract, j.batch AS judgement, c.fingerprint, j.contract_hash, j.trace_id,
                    j.trace_batch, c.batch AS reading, c.line, c.content_hash AS hash
                FROM claims c JOIN runs_to_settle j USING (run_id, contract)
                WHERE c.speaks AND c.kind = 'value' AND NOT c.conflict AND c.filled <> 'none' AND j.completed
            )
            ANTI JOIN comparisons USING (run_id, contract, judgement, fingerprint)
        )
        SELECT DISTINCT ON (run_id, contract, fingerprint) due.* EXCLUDE (hash), body AS outcome
        FROM due LEFT JOIN (FROM content SEMI JOIN due USING (hash) WHERE kind = 'outcome') USING (hash)"""
    )
    return in_chunks(reader, due.sort_by("trace_batch"))


def compare_values(ledger: Ledger, engine: Engine, chunks: list[Chunk]) -> int:
    def load(chunk: Chunk) -> tuple[pa.Table, list[Task | None]]:
        columns = [chunk.runs[name].to_pylist() for name in ("run_id", "trace_id", "contract_hash", "outcome")]
        with ledger.read() as reader:
            traces = chunk.traces(reader)
        return chunk.runs, [
            Task(run_id, traces[trace_id], [contract_hash], True, reference_in(outcome))
            if outcome and trace_id in traces
            else None
            for run_id, trace_id, contract_hash, outcome in zip(*columns, strict=True)
        ]

    def compare(due: pa.Table, tasks: list[Task | None]) -> tuple[pa.Table, list[Assessment | None]]:
        results = iter(engine.run([task for task in tasks if task]))
        return due, [next(results) if task else None for task in tasks]

    compared = (compare(*loaded) for loaded in overlapped(load, chunks))
    return sum(overlapped(lambda done: _record(ledger, *done), compared))


def _record(ledger: Ledger, due: pa.Table, results: list[Assessment | None]) -> int:
    scores = [result.scores[COMPARE] if result else _ERASED for result in results]
    hashes = [hash_bytes(result.details) if result else None for result in results]
    table = pa.table(
        {name: due[name] for name in _FACTS}
        | {
            "score": pa.array([score.score for score in scores], pa.float64()),
            "passed": pa.array([score.passed for score in scores], pa.bool_()),
            "reason": pa.array([score.reason for score in scores], pa.string()),
            "content_hash": pa.array(hashes, pa.string()),
        }
    )
    is_final = [score.status != "deferred" for score in scores]
    details = {
        content_hash: result.details
        for content_hash, result, final in zip(hashes, results, is_final, strict=True)
        if content_hash and result and final
    }
    with ledger.write("comparisons") as batch:
        batch.store("comparison", details)
        if all(results):
            return batch.append(
                "comparisons", table.filter(is_final).drop_columns(["contract_hash", "reading", "line"])
            )
        with batch.given("new_rows", table.filter(is_final)):
            return batch.append_query("comparisons", _WITH_EARLIER_RESULTS)
