"""Ingesting the outcome files of inbox/SOURCE."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from recon_pipeline.config.settings import REVIEW_FOLDER, RUNS_FOLDER, Project
from recon_pipeline.config.sources import Source
from recon_pipeline.core.errors import ReconError, suggest
from recon_pipeline.core.files import hash_inbox_file, inbox_files
from recon_pipeline.core.records import Problem, Report, hash_bytes
from recon_pipeline.formats.tables import check_bytes, coverage, read_outcomes
from recon_pipeline.ledger import Ledger, Row
from recon_pipeline.outcomes.recording import Reading, settings_text


def ingest_outcomes(ledger: Ledger, project: Project, sources: Mapping[str, Source], quiet_for: float = 0) -> Report:
    report = Report(warnings=stray_files(project.inbox, sources))
    with ledger.exclusively("outcomes"):
        _record_sources(ledger, sources)
        with ledger.read() as reader:
            last_readings = reader.rows(
                "FROM outcome_files QUALIFY batch = max(batch) OVER (PARTITION BY source, name)"
            )
        known = {(reading["source"], reading["name"]): reading for reading in last_readings}
        for source_name, source in sources.items():
            for name, path in inbox_files(project.inbox / source_name, quiet_for).items():
                try:
                    report += _ingest(ledger, project, source_name, source, name, path, known.get((source_name, name)))
                except (ReconError, OSError) as error:
                    report.problems.append(Problem(f"inbox/{source_name}/{name}", str(error)))
    return report


def stray_files(inbox: Path, sources: Mapping[str, Source]) -> list[Problem]:
    folders = {RUNS_FOLDER, REVIEW_FOLDER, *sources}
    strays = {name.partition("/")[0] for name in inbox_files(inbox)} - folders
    return [
        Problem(f"inbox/{name}", f"not read, as it is not the folder of a source. {suggest(name, folders)}")
        for name in sorted(strays)
    ]


def _record_sources(ledger: Ledger, sources: Mapping[str, Source]) -> None:
    with ledger.write("sources") as batch:
        recorded = batch.pairs("SELECT source, settings FROM current_sources")
        rows = [{"source": name, "kind": s.kind, "settings": settings_text(s)} for name, s in sources.items()]
        batch.append("sources", [row for row in rows if row["settings"] != recorded.get(row["source"])])


def _ingest(
    ledger: Ledger, project: Project, source_name: str, source: Source, name: str, path: Path, before: Row | None
) -> Report:
    check_bytes(path.stat().st_size, "the file")
    settings_hash = hash_bytes(settings_text(source).encode())
    is_read_alike = before and before["settings_hash"] == settings_hash
    if before and is_read_alike and before["content_hash"] == hash_inbox_file(path, project.file_hashes):
        return Report()
    data = path.read_bytes()
    covers_from, covers_until = coverage(name, source) if source.covers else (None, None)
    reading = Reading.of(f"inbox/{source_name}/{name}", read_outcomes(name, data, source))
    file = {
        "source": source_name,
        "kind": source.kind,
        "name": name,
        "provider": "file",
        "content_hash": hash_bytes(data),
        "size": len(data),
        "settings_hash": settings_hash,
        "covers_from": covers_from,
        "covers_until": covers_until,
    }
    # A file that was overwritten with other rows adds to the old ones. One that only grew takes their place.
    holds_all_of_before = before and hash_bytes(data[: before["size"]]) == before["content_hash"]
    with ledger.write("outcome_files") as batch:
        reading.record(batch, file, before if holds_all_of_before else None)

    return Report(Counter(files=1, rows=len(reading.table)), warnings=reading.warnings)
