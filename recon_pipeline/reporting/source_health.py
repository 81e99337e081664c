"""Whether each outcome source is still delivering rows that can be used."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise
from math import sqrt
from statistics import median

from recon_pipeline.ledger import Reader, sql_file
from recon_pipeline.reporting.early_rows import LEAST_SWAP, EarlyRows
from recon_pipeline.reporting.query_health import QueryHealth, query_health

RECENT = timedelta(days=3)
EARLIER = timedelta(days=30)
MIN_ROWS = 20
MIN_FALL = 0.1
STANDARD_ERRORS = 4
MIN_EARLY, MIN_EARLY_SHARE = 3, 0.05


@dataclass
class SourceHealth:
    source: str
    files: int
    rows: int
    rejected: int
    last_file_at: datetime | None
    match_rate: float | None = None
    """Of the rows observed lately, the share that reach a run."""
    concerns: dict[str, str] = field(default_factory=dict)
    """Sentences by kind: `rejected`, `match_rate`, `early`, `shared_key` and `quiet`."""
    query: QueryHealth | None = None


def source_health(reader: Reader) -> list[SourceHealth]:
    healths = [
        SourceHealth(**row)
        for row in reader.rows(
            """SELECT source, count(f.batch) FILTER (provider IS DISTINCT FROM 'parts') AS files,
                coalesce(sum(n.rows), 0) AS rows,
                coalesce(sum(rejected), 0) AS rejected, max(first_read_at) AS last_file_at
            FROM current_sources ANTI JOIN renamed_sources USING (source) LEFT JOIN current_files f USING (source)
            LEFT JOIN row_counts n ON n.batch = f.batch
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
    """In the latest delivery only, or one bad row would leave the check failing for good.

    A row is put right by a later version of its file, or by a later row with its key.
    """
    files = reader.rows(
        sql_file(__package__, "rejected_rows"),
        source=health.source,
        last=health.last_file_at,
    )
    if files:
        total = sum(file["rejected"] for file in files)
        health.concerns["rejected"] = (
            f"{total:,} rows rejected, last in {files[-1]['name']}; see `recon export outcomes`"
        )


def _look_at_match_rate(reader: Reader, health: SourceHealth) -> None:
    spans = {"recent": RECENT, "earlier": EARLIER, "least_swap": LEAST_SWAP}
    periods = reader.rows(sql_file(__package__, "match_rate"), source=health.source, **spans)
    counts = {period["is_recent"]: (period["matched"], period["rows"]) for period in periods}
    (matched, rows), (matched_before, rows_before) = counts.get(True, (0, 0)), counts.get(False, (0, 0))
    if not rows:
        return
    health.match_rate = matched / rows
    early, with_run, swapped = (sum(one[name] for one in periods) for name in ("early", "with_run", "may_be_swapped"))
    # A ticket may have had an outcome before its first run, so a few such rows are no fault.
    if early and (early == with_run or early >= max(MIN_EARLY, MIN_EARLY_SHARE * with_run)):
        longest = max(period["longest_gap"] for period in periods if period["early"])
        health.concerns["early"] = str(EarlyRows(early, with_run, longest, swapped))
    elif not with_run:
        health.concerns["match_rate"] = "no row's key matches a run; `recon check` shows the keys side by side"
    if min(rows, rows_before) >= MIN_ROWS:
        before, pooled = matched_before / rows_before, (matched + matched_before) / (rows + rows_before)
        error = sqrt(pooled * (1 - pooled) * (1 / rows + 1 / rows_before))
        if before - health.match_rate > max(MIN_FALL, STANDARD_ERRORS * error):
            health.concerns["match_rate"] = f"the match rate fell from {before:.0%} to {health.match_rate:.0%}"


def _look_for_shared_keys(reader: Reader, health: SourceHealth) -> None:
    """By a run that has the key, since the key itself is a user's text and this reaches Dagster's log."""
    runs, example = reader.value(
        """SELECT (sum(runs), arg_max(example, runs)) FROM crowded_keys WHERE source = $source AND key IN (
            SELECT key FROM delivered_rows JOIN current_files f USING (batch)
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
