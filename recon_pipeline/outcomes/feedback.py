"""Feedback that is already on runs in LangSmith, read as a label source."""

from collections.abc import Collection, Mapping
from datetime import datetime

from recon_pipeline.config.settings import FeedbackSource
from recon_pipeline.config.sources import Source
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import OutcomeRow, Problem, Report, canonical, hash_bytes
from recon_pipeline.formats.tables import read_outcomes
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.feedback_changes import FeedbackRead, read_feedback
from recon_pipeline.ledger import Ledger
from recon_pipeline.outcomes.reading import Reading, settings_text
from recon_pipeline.outcomes.recording import record_readings


def ingest_feedback(ledger: Ledger, projects: Collection[str], sources: Mapping[str, Source]) -> Report:
    report = Report()
    for name, source in sources.items():
        if isinstance(source, FeedbackSource):
            try:
                with ledger.exclusively("outcomes"), Connection.from_environment() as connection:
                    # Under other settings the same feedback says something else, so it is read again.
                    settings_hash = hash_bytes(settings_text(source).encode())
                    read = read_feedback(ledger, connection, projects, f"{name} {settings_hash}", [source.feedback])
                    report += _record(ledger, name, source, settings_hash, read)
            except ReconError as error:
                report.problems.append(Problem(f"source {name}", str(error)))
    return report


def _record(ledger: Ledger, name: str, source: FeedbackSource, settings_hash: str, read: FeedbackRead) -> Report:
    """What changed is recorded as one more file, holding all the feedback that each changed run now has."""
    report = Report(warnings=read.warnings)
    if not read.by_run:
        if read.listings:
            with ledger.write("feedback_listings") as batch:
                read.record(batch)
        return report
    now, records = ledger.clock(), []
    for run_id, rows in read.by_run.items():
        # One time for all of a run's rows, so that people who differ are a conflict and not a revision.
        observed_at = now if run_id in read.seen_before else max(row.modified_at for row in rows)
        said = [{"score": row.score, "value": row.value, "comment": row.comment} for row in rows]
        records += [{"run_id": run_id, "observed_at": observed_at, **row} for row in said]
    data = b"\n".join(map(canonical, records))
    rows_read = list(read_outcomes("feedback.jsonl", data, source)) if records else []
    labelled = {row.key for row in rows_read if row.kind == "stated"}
    withdrawn = [run_id for run_id in read.by_run if (run_id,) not in labelled and run_id in read.seen_before]
    reading = Reading.of(
        f"source {name}",
        [*rows_read, *(_withdrawal(run_id, len(records) + n, now) for n, run_id in enumerate(withdrawn, 1))],
        now,
    )
    file = {
        "source": name,
        "kind": source.kind,
        "provider": "langsmith",
        "name": f"LangSmith feedback `{source.feedback}`",
    }
    with ledger.write("outcome_files") as batch:
        stored = {"content_hash": hash_bytes(data), "size": len(data), "settings_hash": settings_hash}
        record_readings(batch, [(reading, file | stored)])
        read.record(batch)
    report.counts["rows"] = len(reading.table)
    report.warnings += reading.warnings
    return report


def _withdrawal(run_id: str, line: int, now: datetime) -> OutcomeRow:
    why = "the feedback was withdrawn"
    return OutcomeRow(line, {"run_id": run_id}, "stated", why, (run_id,), now, fingerprint=f"{run_id} {now}")
