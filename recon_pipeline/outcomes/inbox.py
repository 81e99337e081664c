"""Ingesting the outcome files of inbox/SOURCE."""

from collections.abc import Mapping
from pathlib import Path

from recon_pipeline.config.settings import REVIEW_FOLDER, RUNS_FOLDER, Project
from recon_pipeline.config.sources import Source
from recon_pipeline.config.sql_source import SqlSource
from recon_pipeline.core.errors import suggest
from recon_pipeline.core.files import inbox_files
from recon_pipeline.core.records import Problem, Report
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.clock import is_slow, last_time, slow_start
from recon_pipeline.outcomes.folder import Folder
from recon_pipeline.outcomes.sources import record_sources


def ingest_outcomes(ledger: Ledger, project: Project, sources: Mapping[str, Source], quiet_for: float = 0) -> Report:
    with_folders = {name: source for name, source in sources.items() if not isinstance(source, SqlSource)}
    report = Report(warnings=stray_files(project.inbox, with_folders))
    with ledger.exclusively("outcomes"):
        report += record_sources(ledger, project, sources)
        with ledger.read() as reader:
            if is_slow(reader, last_time(reader)):  # good rows would be rejected for good, as dated in the future
                return report + Report(problems=[Problem("outcome files", "they wait until the clock is right")])
            readings = reader.rows(
                """SELECT *, batch IN (SELECT batch FROM outcome_rows) AS has_rows,
                    first_read_at <= $slow AS was_clock_slow
                FROM file_readings WHERE provider_of(provider, name) = 'file' ORDER BY batch""",
                slow=slow_start(reader),
            )
        for name, source in with_folders.items():
            report += Folder(ledger, project, name, source, readings).ingest(quiet_for)
    return report


def stray_files(inbox: Path, sources: Mapping[str, Source]) -> list[Problem]:
    folders = {RUNS_FOLDER, REVIEW_FOLDER, *sources}
    strays = {name.partition("/")[0] for name in inbox_files(inbox)} - folders
    return [
        Problem(f"inbox/{name}", f"not read, as it is not the folder of a source. {suggest(name, folders)}")
        for name in sorted(strays)
    ]
