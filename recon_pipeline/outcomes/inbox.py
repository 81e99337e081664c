"""Ingesting the outcome files of inbox/SOURCE."""

from collections.abc import Mapping
from contextlib import suppress

from recon_pipeline.config.settings import REVIEW_FOLDER, RUNS_FOLDER, Project
from recon_pipeline.config.sources import Source
from recon_pipeline.config.sql_source import without_queries
from recon_pipeline.core.buckets import Unreachable
from recon_pipeline.core.errors import suggest
from recon_pipeline.core.folders import Entry, Folders
from recon_pipeline.core.records import Problem, Report, Unread
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.clock import is_slow, last_time, slow_start
from recon_pipeline.outcomes.folder import Folder, list_source
from recon_pipeline.outcomes.parted_days import uncovered_warnings
from recon_pipeline.outcomes.parts import parted_days
from recon_pipeline.outcomes.sources import record_sources


def ingest_outcomes(ledger: Ledger, project: Project, sources: Mapping[str, Source], quiet_for: float = 0) -> Report:
    with ledger.exclusively("outcomes"), project.folders("outcomes") as folders:
        report = Report(warnings=stray_files(folders, project, sources))
        recorded, waiting = record_sources(ledger, project, folders, sources)
        report += recorded
        with ledger.read() as reader:
            if is_slow(reader, last_time(reader)):  # good rows would be rejected for good, as dated in the future
                return report + Report(problems=[Problem("outcome files", "they wait until the clock is right")])
            readings = reader.rows(
                """SELECT *, batch IN (SELECT batch FROM row_counts) AS has_rows,
                    first_read_at <= $slow AS was_clock_slow
                FROM file_readings WHERE provider_of(provider, name) = 'file' ORDER BY batch""",
                slow=slow_start(reader),
            )
        for name in (name for name in without_queries(sources) if name not in waiting):
            report += Folder(ledger, project, folders, sources, name, readings).ingest(quiet_for)
    return report


def preview_files(folders: Folders, project: Project, name: str, source: Source, report: Report) -> dict[str, Entry]:
    """For a dry run: a source's files, with what their names alone show to be wrong."""
    try:
        listing = list_source(folders, project, name, source)
    except Unreachable as error:
        report.problems.append(Problem(f"inbox/{name}", str(error)))
        return {}
    days = parted_days(listing.files, listing.markers, source)
    report.warnings += uncovered_warnings(name, ((day, day.lack()) for day in days))
    return listing.files


def stray_files(folders: Folders, project: Project, sources: Mapping[str, Source]) -> list[Problem]:
    places = [f"{project.folder_of(name, source)}/" for name, source in without_queries(sources).items()]
    known, warnings = {RUNS_FOLDER, REVIEW_FOLDER, *sources}, list[Problem]()
    with suppress(Unreachable):  # each folder that is read says so
        for name in sorted(folders.names_in(project.inbox) - {RUNS_FOLDER, REVIEW_FOLDER}):
            is_read = any(place.startswith(f"{project.inbox / name}/") for place in places)
            if not is_read and folders.holds_a_file(project.inbox / name):
                cause = f"it is not the folder of a source. {suggest(name, known)}"
                cause = "the source has a query or another `folder`" if name in sources else cause
                warnings.append(Unread(f"inbox/{name}", f"not read, as {cause}"))
    return warnings
