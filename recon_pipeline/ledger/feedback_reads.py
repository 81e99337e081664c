"""Reading feedback from LangSmith against what the ledger last saw of it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.feedback import StoredFeedback
from recon_pipeline.langsmith.feedback_changes import changed_feedback, signature
from recon_pipeline.ledger.batch import Batch
from recon_pipeline.ledger.connection import Ledger
from recon_pipeline.records import Problem


@dataclass(frozen=True)
class FeedbackRead:
    topic: str
    by_run: Mapping[str, list[StoredFeedback]]
    seen_before: Collection[str]
    warnings: list[Problem]

    def record(self, batch: Batch) -> None:
        rows = [{"run_id": run_id, "signature": signature(rows)} for run_id, rows in self.by_run.items()]
        batch.append("feedback_reads", [row | {"topic": self.topic} for row in rows])


def read_feedback(
    ledger: Ledger, connection: Connection, projects: Collection[str], topic: str, keys: Collection[str]
) -> FeedbackRead:
    """Edits are seen for as long as LangSmith keeps the feedback; deletions for 30 days from the run."""
    with ledger.read() as reader:
        signatures = reader.pairs(
            "SELECT run_id, arg_max_null(signature, batch) FROM feedback_reads WHERE topic = $topic GROUP BY 1",
            topic=topic,
        )
        project_ids = reader.column(
            "SELECT arg_max(project_id, batch) FROM pulls WHERE project IN $names GROUP BY project",
            names=list(projects),
        )
        recent = {
            project_id: reader.pairs(
                """SELECT run_id, started_at FROM langsmith_runs
                WHERE project_id = $id AND started_at > $now - INTERVAL 30 DAY""",
                id=project_id,
                now=reader.now,
            )
            for project_id in project_ids
        }
    by_run: dict[str, list[StoredFeedback]] = {}
    warnings = []
    for project_id, runs in recent.items():
        changes = changed_feedback(connection, project_id, keys, signatures, runs)
        by_run |= changes.by_run
        warnings += [Problem(f"feedback on run {run_id}", why) for run_id, why in changes.unreadable.items()]
    return FeedbackRead(topic, by_run, signatures.keys(), warnings)
