"""Whether each SQL source's query still works, and its table is still being filled."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from recon_pipeline.core.times import spelt_out
from recon_pipeline.ledger import Reader
from recon_pipeline.ledger.views.query_coverage import has_queries, query_coverage

STALLED = timedelta(days=4)
"""Enough for a long weekend."""

_READS = """SELECT source, max(read_at) FILTER (failure IS NULL) AS last_read_at,
    arg_max_null(failure, batch) AS failure, arg_max_null(rows, batch) = 0 AS is_empty,
    any_value(covers_time) AS covers_time, max(covered_until) AS covered_until,
    coalesce(arg_min(read_at, (-epoch(covered_until), batch)) FILTER (covered_until IS NOT NULL), min(read_at))
        AS advanced_at,
    source IN (SELECT source FROM query_rows WHERE kind = 'rejected' AND left_in IS NULL) AS has_rejected,
    arg_max(kind = 'event' AND rejected > 0, batch) AS is_blocked
FROM query_reads JOIN (
    SELECT source, kind = 'event' OR json_exists(settings, '$.label.so_far') AS covers_time
    FROM current_sources WHERE json_exists(settings, 'sql')
) USING (source) LEFT JOIN (SELECT batch, covered_until FROM $covered) USING (batch)
GROUP BY source"""


@dataclass(frozen=True)
class QueryHealth:
    last_read_at: datetime | None
    """Of the last read that did not fail."""
    failure: str | None
    is_empty: bool | None
    covers_time: bool
    covered_until: datetime | None
    advanced_at: datetime
    """When `covered_until` last moved on."""
    has_rejected: bool
    is_blocked: bool | None

    def amend(self, concerns: dict[str, str], now: datetime) -> None:
        """`concerns` go by the deliveries alone, which an unchanged table does not add to."""
        if not self.has_rejected:
            concerns.pop("rejected", None)
        elif self.is_blocked:
            concerns["rejected"] = "it covers no more time while a row is rejected; see `recon export outcomes`"
        if self.failure:
            concerns["quiet"] = f"its last read failed: {self.failure}"
        elif self.is_empty:
            concerns["quiet"] = "its query returns no rows"
        elif self.covers_time and now - self.advanced_at <= STALLED:
            concerns.pop("quiet", None)
        elif self.covers_time:
            concerns["quiet"] = (
                f"it has covered no more time since {spelt_out(self.advanced_at)}. If rows are rare, set `heartbeat`"
            )
        elif "quiet" in concerns:
            concerns["quiet"] = "its query has long given no new row, and runs are waiting"


def query_health(reader: Reader) -> dict[str, QueryHealth]:
    rows = reader.rows(_READS, covered=query_coverage(reader)) if has_queries(reader) else []
    return {row.pop("source"): QueryHealth(**row) for row in rows}
