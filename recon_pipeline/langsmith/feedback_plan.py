"""Which feedback a job lists. LangSmith can filter on when a row was created, but not on when it was edited.

So each job lists what is new or recent, and a stretch of the older rows, which it goes round newest first.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from recon_pipeline.langsmith.feedback import Period
from recon_pipeline.ledger import Reader, Row, Table

RECENT = timedelta(days=1)
OLDER_ROWS_AN_HOUR = 10_000
"""And at least as many in each job."""

KNOWN_ROWS = Table(
    """(FROM (
        FROM feedback_rows WHERE topic = $topic AND project_id = $project_id
        QUALIFY batch = max(batch) OVER (PARTITION BY feedback_id)
    ) WHERE signature IS NOT NULL)"""
)
EVERYTHING = Period(None, None)


@dataclass(frozen=True)
class Plan:
    periods: list[Period]
    resume_before: datetime | None = None
    is_first: bool = False


def plan_listing(reader: Reader, topic: str, project_id: str) -> Plan:
    scope: Row = {"topic": topic, "project_id": project_id}
    last = reader.value(
        """SELECT (listed_at, resume_before) FROM feedback_listings
        WHERE topic = $topic AND project_id = $project_id ORDER BY batch DESC LIMIT 1""",
        **scope,
    )
    if last is None:
        return Plan([EVERYTHING], is_first=True)
    listed_at = min(last[0], reader.now)
    recent = listed_at - RECENT
    before = min(last[1] or recent, recent)
    rows = int(OLDER_ROWS_AN_HOUR * max(1, (reader.now - listed_at) / timedelta(hours=1)))
    since = reader.value(
        f"SELECT created_at FROM {KNOWN_ROWS} WHERE created_at < $before ORDER BY 1 DESC LIMIT 1 OFFSET {rows}",
        before=before,
        **scope,
    )
    return Plan([Period(since, None)] if before == recent else [Period(recent, None), Period(since, before)], since)
