"""Comparing runs' answers with the values that have come for them, by each run's pinned `compare`."""

import pyarrow as pa
from msgspec.structs import replace

from recon_pipeline.contracts.snapshot import COMPARE
from recon_pipeline.core.overlap import overlapped
from recon_pipeline.core.records import Problem, Reason, hash_bytes
from recon_pipeline.engine.engine import Engine
from recon_pipeline.engine.judged_runs import bound_tasks
from recon_pipeline.engine.tasks import Assessment, Task, reference_in, unscored
from recon_pipeline.ledger import Ledger, Reader, sql_file
from recon_pipeline.ledger.traces import Chunk

_ERASED = unscored(Reason.ERASED, "the run or the value is erased")
_FACTS = ("run_id", "contract", "judgement", "fingerprint", "contract_hash", "reading", "line")


def compare_values(ledger: Ledger, engine: Engine, chunks: list[Chunk]) -> int:
    """`chunks` are rows of comparisons_due.sql."""

    def load(chunk: Chunk) -> tuple[pa.Table, list[Task | None]]:
        with ledger.read() as reader:
            tasks = bound_tasks(reader, chunk.runs, chunk.batches)
        outcomes = chunk.runs["outcome"].to_pylist()
        return chunk.runs, [
            replace(task, reference=reference_in(outcome), ask_again=[COMPARE]) if task and outcome else None
            for task, outcome in zip(tasks, outcomes, strict=True)
        ]

    def compare(due: pa.Table, tasks: list[Task | None]) -> tuple[pa.Table, list[Assessment | None]]:
        results = iter(engine.run([task for task in tasks if task]))
        return due, [next(results) if task else None for task in tasks]

    compared = (compare(*loaded) for loaded in overlapped(load, chunks))
    return sum(overlapped(lambda done: _record(ledger, *done), compared))


def failed_comparisons(reader: Reader, since: int) -> list[Problem]:
    failed = reader.pairs(
        """SELECT contract, count(*) FROM comparisons
        WHERE batch > $since AND list_contains($codes, code) GROUP BY 1 ORDER BY 1""",
        since=since,
        codes=[str(Reason.CRASHED), str(Reason.TIMED_OUT)],
    )
    return [
        Problem(contract, f"`compare` crashed or timed out on {count:,} runs. `recon rejudge {contract}` tries again")
        for contract, count in failed.items()
    ]


def _record(ledger: Ledger, due: pa.Table, results: list[Assessment | None]) -> int:
    scores = [result.scores[COMPARE] if result else _ERASED for result in results]
    hashes = [hash_bytes(result.details) if result else None for result in results]
    table = pa.table(
        {name: due[name] for name in _FACTS}
        | {
            "score": pa.array([score.score for score in scores], pa.float64()),
            "passed": pa.array([score.passed for score in scores], pa.bool_()),
            "code": pa.array([score.code for score in scores], pa.string()),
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
        query = sql_file(__package__, "with_earlier_results")
        return batch.append_query("comparisons", query, new=table.filter(is_final))
