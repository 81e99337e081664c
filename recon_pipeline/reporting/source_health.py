"""Whether each outcome source is still delivering rows that can be used."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise
from math import sqrt
from statistics import median

from recon_pipeline.ledger import Reader
from recon_pipeline.reporting.query_health import QueryHealth, query_health

RECENT = timedelta(days=3)
EARLIER = timedelta(days=30)
MIN_ROWS = 20
MIN_FALL = 0.1
STANDARD_ERRORS = 4


@dataclass
class SourceHealth:
    source: str
    files: int
    rows: int
    rejected: int
    last_file_at: datetime | None
    match_rate: float | None = None
    """Of the keys first seen lately, the share that some run has."""
    concerns: dict[str, str] = field(default_factory=dict)
    """Sentences by kind: `rejected`, `match_rate`, `shared_key` and `quiet`."""
    query: QueryHealth | None = None


def source_health(reader: Reader) -> list[SourceHealth]:
    healths = [
        SourceHealth(**row)
        for row in reader.rows(
            """SELECT source, count(f.batch) AS files, coalesce(sum(n.rows), 0) AS rows,
                coalesce(sum(rejected), 0) AS rejected, max(first_read_at) AS last_file_at
            FROM current_sources ANTI JOIN renamed_sources USING (source) LEFT JOIN current_files f USING (source)
            LEFT JOIN (SELECT batch, count(*) AS rows FROM outcome_rows GROUP BY 1) n ON n.batch = f.batch
            GROUP BY source ORDER BY source"""
        )
    ]
    queries = query_health(reader)
    for health in healths:
        if health.files:
            _look_for_rejections(reader, health)
            _look_at_match_rate(reader, health)
            _look_for_shared_keys(reader, health)
        _look_for_silence(reader, health)
        if query := queries.get(health.source):
            health.query = query
            query.amend(health.concerns, reader.now)
    return healths


def _look_for_rejections(reader: Reader, health: SourceHealth) -> None:
    """In the latest delivery only, or one bad row would leave the check failing for good."""
    files = reader.rows(
        """SELECT name, rejected FROM current_files
        WHERE source = $source AND rejected > 0 AND first_read_at > $last - INTERVAL 24 HOUR ORDER BY batch""",
        source=health.source,
        last=health.last_file_at,
    )
    if files:
        total = sum(file["rejected"] for file in files)
        health.concerns["rejected"] = (
            f"{total:,} rows rejected, last in {files[-1]['name']}; see `recon export outcomes`"
        )


def _look_at_match_rate(reader: Reader, health: SourceHealth) -> None:
    periods = {
        row["is_recent"]: (row["matched"], row["keys"])
        for row in reader.rows(
            """WITH keys AS (
                SELECT folded_key, min(coalesce(r.observed_at, r.first_read_at)) AS seen_at
                FROM outcome_rows r JOIN current_files f USING (batch)
                WHERE f.source = $source AND r.kind = 'stated' GROUP BY 1
            ),
            dated AS (
                SELECT folded_key, seen_at > max(seen_at) OVER () - $recent AS is_recent FROM keys
                QUALIFY seen_at > max(seen_at) OVER () - $earlier
            )
            SELECT is_recent, count(*) AS keys,
                count_if(folded_key IN (SELECT folded_key FROM keys_by_source WHERE source = $source)) AS matched
            FROM dated GROUP BY 1""",
            source=health.source,
            recent=RECENT,
            earlier=EARLIER,
        )
    }
    (matched, keys), (matched_before, keys_before) = periods.get(True, (0, 0)), periods.get(False, (0, 0))
    if not keys:
        return
    health.match_rate = (matched or 0) / keys
    if not matched and not matched_before:
        health.concerns["match_rate"] = "no row's key matches a run; `recon check` shows the keys side by side"
    elif min(keys, keys_before) >= MIN_ROWS:
        before, pooled = matched_before / keys_before, (matched + matched_before) / (keys + keys_before)
        error = sqrt(pooled * (1 - pooled) * (1 / keys + 1 / keys_before))
        if before - health.match_rate > max(MIN_FALL, STANDARD_ERRORS * error):
            health.concerns["match_rate"] = f"the match rate fell from {before:.0%} to {health.match_rate:.0%}"


def _look_for_shared_keys(reader: Reader, health: SourceHealth) -> None:
    """By a run that has the key, since the key itself is a user's text and this reaches Dagster's log."""
    runs, example = reader.value(
        """SELECT (sum(runs), arg_max(example, runs)) FROM crowded_keys WHERE source = $source AND key IN (
            SELECT key FROM outcome_rows JOIN current_files f USING (batch)
            WHERE f.source = $source AND f.kind = 'value'
        )""",
        source=health.source,
    )
    if runs:
        health.concerns["shared_key"] = (
            f"{runs:,} runs have a key that many different inputs share, so its value is no evidence "
            f"(`recon explain {example}`). If the key is meant to be shared, set `shared_key: true`"
        )


def _look_for_silence(reader: Reader, health: SourceHealth) -> None:
    """Quiet is relative: to the source's own rhythm, or, before it has one, to the runs that wait for it."""
    days = reader.column(
        "SELECT max(first_read_at) FROM file_readings WHERE source = $source GROUP BY first_read_at::DATE ORDER BY 1",
        source=health.source,
    )[-30:]
    [waiting] = reader.rows(
        """SELECT min(closes_at) AS first_deadline, count(*) AS runs FROM keys_by_source
        WHERE source = $source AND closes_at > coalesce($last::TIMESTAMPTZ, '-infinity')""",
        source=health.source,
        last=health.last_file_at,
    )
    if not waiting["runs"]:
        return
    if not days:
        if waiting["first_deadline"] < reader.now:
            health.concerns["quiet"] = "no file has come, and runs' windows have closed waiting for one"
        return
    gaps = [later - earlier for earlier, later in pairwise(days)]
    # Four days see a daily export through a long weekend.
    allowed = max(timedelta(days=4), 2 * median(gaps)) if gaps else timedelta(days=8)
    if reader.now - days[-1] > allowed:
        health.concerns["quiet"] = f"no file for {(reader.now - days[-1]).days} days, and runs are waiting"
