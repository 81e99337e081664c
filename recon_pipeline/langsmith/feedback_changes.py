"""Finding the runs whose feedback changed. LangSmith has no filter on when a row was last edited."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from recon_pipeline.core.records import Problem, digest
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.failures import LangSmithFailure, may_be_one_item
from recon_pipeline.langsmith.feedback import StoredFeedback, list_feedback
from recon_pipeline.langsmith.feedback_keys import OURS
from recon_pipeline.langsmith.runs import existing_runs
from recon_pipeline.ledger import Batch, Ledger


@dataclass(frozen=True)
class FeedbackRead:
    topic: str
    by_run: Mapping[str, list[StoredFeedback]]
    """All that each changed run now has. An empty list means that its feedback was deleted."""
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
                """SELECT run_id, started_at FROM pulled_runs
                WHERE project_id = $id AND started_at > $now - INTERVAL 30 DAY""",
                id=project_id,
                now=reader.now,
            )
            for project_id in project_ids
        }
    by_run: dict[str, list[StoredFeedback]] = {}
    warnings = []
    for project_id, runs in recent.items():
        changed, unreadable = _changed_feedback(connection, project_id, keys, signatures, runs)
        by_run |= changed
        warnings += [Problem(f"feedback on run {run_id}", why) for run_id, why in unreadable.items()]
    return FeedbackRead(topic, by_run, signatures.keys(), warnings)


def signature(rows: Collection[StoredFeedback]) -> str | None:
    said = sorted(digest([row.id, row.score, row.value, row.comment, row.correction]) for row in rows)
    return digest(said) if said else None


def _changed_feedback(
    connection: Connection,
    project_id: str,
    keys: Collection[str],
    signatures: Mapping[str, str | None],
    recent: Mapping[str, datetime],
) -> tuple[dict[str, list[StoredFeedback]], dict[str, str]]:
    """The feedback of each changed run, and why some runs' cannot be read. `signatures` are those last read.

    `recent` has the starts of the runs that may still be there.
    """
    try:
        listed = _from_people(list_feedback(connection, project_id=project_id, keys=keys).rows)
        seen = {*listed, *(signatures.keys() & recent.keys())}
        suspects = {run_id for run_id in seen if signature(listed.get(run_id, ())) != signatures.get(run_id)}
    except LangSmithFailure as failure:
        if not may_be_one_item(failure):
            raise
        suspects = set(recent)  # one bad row breaks the whole listing; by run, it breaks only its own
    # Paging by offset can skip a row, so a difference counts only once the run's own listing shows it.
    listing = list_feedback(connection, run_ids=suspects, keys=keys)
    found = _from_people(listing.rows)
    changed = {
        run_id: found.get(run_id, [])
        for run_id in sorted(suspects - listing.unreadable.keys())
        if signature(found.get(run_id, ())) != signatures.get(run_id)
    }
    # Feedback expires with its trace, which takes nothing back.
    emptied = {run_id: recent[run_id] for run_id, rows in changed.items() if not rows and run_id in recent}
    still_there = existing_runs(connection, project_id, emptied)
    by_run = {run_id: rows for run_id, rows in changed.items() if rows or run_id in still_there}
    return by_run, listing.unreadable


def _from_people(rows: Iterable[StoredFeedback]) -> dict[str, list[StoredFeedback]]:
    """Neither our own feedback nor another model's is truth."""
    by_run = defaultdict(list)
    for row in rows:
        is_ours = OURS.items() <= row.source_metadata.items()
        if row.run_id and not is_ours and row.source_type not in ("model", "auto_eval"):
            by_run[row.run_id].append(row)
    return by_run
