"""Finding the runs whose feedback changed. LangSmith has no filter on when a row was last edited."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.failures import LangSmithFailure, may_be_one_item
from recon_pipeline.langsmith.feedback import StoredFeedback, list_feedback
from recon_pipeline.langsmith.feedback_keys import OURS
from recon_pipeline.langsmith.runs import existing_runs
from recon_pipeline.records import digest


@dataclass(frozen=True)
class FeedbackChanges:
    by_run: dict[str, list[StoredFeedback]]
    """All that each changed run now has. An empty list means that its feedback was deleted."""
    unreadable: dict[str, str]


def signature(rows: Collection[StoredFeedback]) -> str | None:
    said = sorted(digest([row.id, row.score, row.value, row.comment, row.correction]) for row in rows)
    return digest(said) if said else None


def changed_feedback(
    connection: Connection,
    project_id: str,
    keys: Collection[str],
    signatures: Mapping[str, str | None],
    recent: Mapping[str, datetime],
) -> FeedbackChanges:
    """`signatures` are those last read, by run. `recent` has the starts of the runs that may still be there."""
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
    return FeedbackChanges(by_run, listing.unreadable)


def _from_people(rows: Iterable[StoredFeedback]) -> dict[str, list[StoredFeedback]]:
    """Neither our own feedback nor another model's is truth."""
    by_run = defaultdict(list)
    for row in rows:
        is_ours = OURS.items() <= row.source_metadata.items()
        if row.run_id and not is_ours and row.source_type not in ("model", "auto_eval"):
            by_run[row.run_id].append(row)
    return by_run
