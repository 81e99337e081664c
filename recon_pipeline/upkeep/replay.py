"""Running the pinned model-free evaluators again, on the traces and values that they were given."""

import logging
from copy import copy
from dataclasses import dataclass, field

from recon_pipeline.contracts.pinned import load_snapshots
from recon_pipeline.contracts.snapshot import COMPARE
from recon_pipeline.engine.engine import Engine
from recon_pipeline.engine.judged_runs import COLUMNS, bound_tasks
from recon_pipeline.engine.libraries import installed_versions
from recon_pipeline.engine.tasks import Task, reference_in
from recon_pipeline.ledger import Ledger, Reader, Row
from recon_pipeline.ledger.traces import EVIDENCE, Chunk, in_chunks

log = logging.getLogger(__name__)

MAX_KEPT = 20
# A trace that has grown since is due to be judged again, and would differ for that reason.
_JUDGED = f"""SELECT {COLUMNS}, contract, trace_batch FROM current_judgements ANTI JOIN erasures USING (run_id)
JOIN (SELECT trace_id, max(batch) AS grown FROM {EVIDENCE} GROUP BY 1) USING (trace_id)
WHERE grown <= trace_batch ORDER BY trace_batch"""
_RESULTS = """SELECT run_id, contract_hash, "check", score, passed, NULL AS outcome
FROM $runs JOIN scores USING (run_id, contract, batch) WHERE status IN ('scored', 'unscored')
UNION ALL
SELECT DISTINCT ON (run_id, contract, fingerprint) run_id, contract_hash, $compare, score, passed, body
FROM (SELECT run_id, contract, contract_hash, batch AS judgement FROM $runs)
JOIN comparisons m USING (run_id, contract, judgement)
JOIN (FROM outcome_rows WHERE part = 0) r USING (fingerprint)
JOIN (FROM content WHERE kind = 'outcome') c ON c.hash = r.content_hash
WHERE m.content_hash IS NOT NULL"""


@dataclass
class Replay:
    replayed: int = 0
    left_to_a_model: int = 0
    differing: int = 0
    examples: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)
    """Those that ran with another version than is installed."""


def replay(ledger: Ledger) -> Replay:
    """Nothing is recorded, and no call goes through `llm`."""
    with ledger.read() as reader:
        snapshots, chunks = load_snapshots(reader), in_chunks(reader, reader.arrow(_JUDGED))
        found = Replay(libraries=_other_versions(reader, installed_versions(snapshots.values())))
    with Engine(snapshots, None) as engine:
        for position, chunk in enumerate(chunks, start=1):
            _replay(ledger, engine, chunk, found)
            if len(chunks) > 1:
                log.info("%s of %s chunks replayed", position, len(chunks))
    return found


def _other_versions(reader: Reader, installed: dict[str, str]) -> list[str]:
    return [
        f"{row['name']} was {row['version']} from {row['recorded_at']:%Y-%m-%d}, and is {installed[row['name']]} now"
        for row in reader.rows("FROM libraries JOIN batches USING (batch) ORDER BY name, batch")
        if installed.get(row["name"], row["version"]) != row["version"]
    ]


def _replay(ledger: Ledger, engine: Engine, chunk: Chunk, found: Replay) -> None:
    with ledger.read() as reader:
        recorded = reader.rows(_RESULTS, runs=chunk.runs, compare=COMPARE)
        judged = {(one.run_id, one.candidates[0]): one for one in bound_tasks(reader, chunk.runs, chunk.batches) if one}
    tasks: dict[tuple[str, str, str | None], tuple[Task, list[Row]]] = {}
    for row in recorded:
        terms = engine.snapshots[row["contract_hash"]].terms
        if (terms.compare if row["outcome"] else terms.checks[row["check"]]).model:
            found.left_to_a_model += 1
        elif task := judged.get((row["run_id"], row["contract_hash"])):
            task, rows = tasks.setdefault((row["run_id"], row["contract_hash"], row["outcome"]), (copy(task), []))
            rows.append(row)
            if row["outcome"]:
                task.reference = reference_in(row["outcome"])
            else:
                task.only = [one["check"] for one in rows]
    for (_, rows), result in zip(tasks.values(), engine.run([task for task, _ in tasks.values()]), strict=True):
        assert result
        for row in rows:
            found.replayed += 1
            if (again := result.scores[row["check"]]).score != row["score"] or again.passed != row["passed"]:
                found.differing += 1
                then, now = row["score"], f"unscored ({again.reason})" if again.score is None else again.score
                said = f"run {row['run_id']}, {row['check']}: was {'unscored' if then is None else then}, is {now}"
                found.examples = [*found.examples, said][:MAX_KEPT]
