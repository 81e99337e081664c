"""Recording what has changed in a query's result, as a delivery."""

from datetime import datetime
from shlex import quote

import pyarrow as pa

from recon_pipeline.config.sql_source import SqlSource
from recon_pipeline.core.records import OutcomeRow, Problem, Report, hash_json
from recon_pipeline.ledger import Batch, sql_file
from recon_pipeline.outcomes.reading import Reading, row_warnings
from recon_pipeline.outcomes.recording import record_readings

# These change how a query is run and how much time it covers, but not what its rows say.
_OF_NO_MEANING = {
    "representative": True,
    "shared_key": True,
    "sql": {"timeout", "overlap", "lag", "heartbeat", "complete_since"},
}
# Other settings read the same row as other content.
_ERASED_UNDER_OTHER_SETTINGS = """SELECT new.content_hash FROM new_rows new SEMI JOIN (
    FROM departed_rows WHERE is_outdated AND content_hash IN (SELECT hash FROM erased_content)
) old ON old.key = new.key AND coalesce(abs(epoch(old.dated_at) - epoch(new.dated_at)) <= 86400, true)
WHERE new.content_hash NOT IN (SELECT hash FROM content WHERE kind = 'outcome')"""


def record_changes(batch: Batch, name: str, source: SqlSource, arrived: pa.Table, sure_from: datetime | None) -> Report:
    """`arrived` has every row of the result. `sure_from` is set if the query was asked only for those since then."""
    meaning = source.model_dump(mode="json", exclude_defaults=True, exclude=_OF_NO_MEANING)  # type: ignore[arg-type]
    terms = {
        "source": name,
        "kind": source.kind,
        "so_far": source.so_far == "right" if source.so_far else None,
        "settings_hash": hash_json(meaning),
    }
    batch.execute(
        sql_file(__package__, "changes"), arrived=arrived, is_grouped=source.is_grouped, sure_from=sure_from, **terms
    )
    batch.append_query("sql_departures", "SELECT batch AS reading, line FROM departed_rows")
    new = batch.arrow("FROM $arrived SEMI JOIN new_rows USING (line) ORDER BY line", arrived=arrived)
    if not len(new):
        return Report()
    number = batch.value("SELECT count(*) + 1 FROM file_readings WHERE source = $name AND provider = 'sql'", name=name)
    delivery = {
        "name": f"delivery-{number}",
        "provider": "sql",
        "content_hash": hash_json(arrived["content_hash"].to_pylist()),
        "size": new["body"].nbytes,
    }
    place = f"{name}/{delivery['name']}"
    rejected = batch.rows("SELECT line, kind, reason FROM $new WHERE kind = 'rejected' ORDER BY line", new=new)
    batch.append_query("sql_revisions", "FROM revised_rows")
    batch.withhold(_ERASED_UNDER_OTHER_SETTINGS)
    record_readings(batch, [(Reading(new, len(rejected), []), terms | delivery)])
    report = Report(warnings=row_warnings(place, [OutcomeRow(cells={}, **row) for row in rejected], len(new)))
    report.warnings += [Problem(place, cause) for cause in _after_an_edit(batch, name, place)]
    report.counts["rows"] = len(new)
    return report


def _after_an_edit(batch: Batch, name: str, place: str) -> list[str]:
    [found] = batch.rows(
        """SELECT count(*) FILTER (is_retracted AND is_back) AS back,
            count(*) FILTER (NOT is_retracted AND NOT is_back) AS gone
        FROM (
            SELECT *, (unit, says) IN (SELECT unit, says FROM rows_now) AS is_back FROM departed_rows old
            ANTI JOIN revised_rows r ON (r.reading, r.line) = (old.batch, old.line) WHERE is_outdated AND says_something
        )"""
    )
    causes = {
        "back": f"that were retracted count again under the new settings, unless you `recon retract {quote(place)}`",
        "gone": "that the new settings no longer give still count. If they were wrong, "
        f"`recon retract {quote(name)}` lists the deliveries to take back",
    }
    return [f"{found[which]:,} rows {cause}" for which, cause in causes.items() if found[which]]
