"""Assessments as rows of the ledger."""

from collections.abc import Mapping, Sequence
from functools import cache

import pyarrow as pa

from recon_pipeline.contracts.snapshot import COMPLETED, Snapshot
from recon_pipeline.ledger import Batch, Row
from recon_pipeline.records import hash_bytes
from recon_pipeline.scoring.tasks import Assessment
from recon_pipeline.strict_yaml import to_timedelta

_window = cache(to_timedelta)


def _because(assessment: Assessment, verdict: str) -> str | None:
    scores = assessment.scores.items()
    if verdict == "fail":
        return ", ".join(name for name, score in scores if score.passed is False)
    unscored = [f"{name} ({score.reason})" for name, score in scores if score.status in ("unscored", "deferred")]
    return ", ".join(unscored) or None


def record_judgements(batch: Batch, judged: Sequence[tuple[Row, Assessment]], snapshots: Mapping[str, Snapshot]) -> int:
    """Each assessment comes with its row of `runs_to_judge`. Returns how many were news."""
    judged = _without_repeats(batch, judged)
    judgements, scores, keys, details = [], [], [], {}
    for run, assessment in judged:
        terms, run_id, verdict = snapshots[assessment.contract_hash].terms, run["run_id"], assessment.verdict
        content_hash = hash_bytes(assessment.details)
        details[content_hash] = assessment.details
        judgements.append(
            {
                "run_id": run_id,
                "contract": terms.name,
                "contract_hash": assessment.contract_hash,
                "trace_id": run["trace_id"],
                "trace_batch": run["trace_batch"],
                "started_at": run["started_at"],
                "finished": assessment.finished,
                "verdict": verdict,
                "because": None if verdict == "pass" else _because(assessment, verdict),
                "completed": assessment.scores[COMPLETED].passed,
                "deferred": verdict != "pass" and assessment.is_deferred,
                "inputs_hash": assessment.inputs_hash,
                "outputs_hash": assessment.outputs_hash,
                "release": assessment.release,
                "receipt_id": run["receipt_id"],
                "content_hash": content_hash,
                "replaces": run["replaces"],
            }
        )
        for check, score in assessment.scores.items():
            scores.append((run_id, terms.name, check, score.status, score.score, score.passed, score.reason))
        for authority, (outcome, key) in enumerate(zip(terms.outcomes, assessment.keys, strict=True)):
            keys.append(
                (
                    run_id,
                    terms.name,
                    outcome.source,
                    authority,
                    *key,
                    run["started_at"] + _window(outcome.within),
                )
            )
    batch.append("judgements", judgements)
    batch.append("scores", _table(scores, "run_id contract check status score passed reason"))
    batch.append("run_keys", _table(keys, "run_id contract source authority key folded_key closes_at"))
    batch.store("judgement", details)
    return len(judgements)


def _table(rows: Sequence[tuple[object, ...]], columns: str) -> pa.Table:
    return pa.table(dict(zip(columns.split(), zip(*rows, strict=True), strict=False)))


def _without_repeats(batch: Batch, judged: Sequence[tuple[Row, Assessment]]) -> Sequence[tuple[Row, Assessment]]:
    """A retry that ends as before adds nothing."""
    retries = [{"run_id": run["run_id"], "batch": run["replaces"]} for run, _ in judged if run["is_retry"]]
    if not retries:
        return judged
    with batch.given("retries", pa.Table.from_pylist(retries)):
        before = set(
            batch.column('SELECT (run_id, "check", status, reason) FROM scores JOIN retries USING (run_id, batch)')
        )
    return [
        (run, assessment)
        for run, assessment in judged
        if any((run["run_id"], check, s.status, s.reason) not in before for check, s in assessment.scores.items())
    ]
