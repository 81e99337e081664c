"""Ingesting the outcome files of inbox/SOURCE."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from shlex import quote

from recon_pipeline.config.settings import REVIEW_FOLDER, RUNS_FOLDER, Project
from recon_pipeline.config.sources import Source
from recon_pipeline.core.errors import ReconError, suggest
from recon_pipeline.core.files import hash_inbox_file, inbox_files
from recon_pipeline.core.records import Problem, Report, hash_bytes
from recon_pipeline.formats.tables import check_bytes, coverage, read_outcomes
from recon_pipeline.ledger import Ledger, Row
from recon_pipeline.ledger.clock import is_slow, last_time
from recon_pipeline.ledger.moves import follow_moves
from recon_pipeline.outcomes.recording import Reading, settings_text
from recon_pipeline.outcomes.sources import record_sources

READER_VERSION = 1
"""Raise it when the readers understand some file otherwise. Those still in the inbox are then looked at again."""


def ingest_outcomes(ledger: Ledger, project: Project, sources: Mapping[str, Source], quiet_for: float = 0) -> Report:
    report = Report(warnings=stray_files(project.inbox, sources))
    with ledger.exclusively("outcomes"):
        report += record_sources(ledger, sources)
        with ledger.read() as reader:
            if is_slow(reader, last_time(reader)):  # good rows would be rejected for good, as dated in the future
                return report + Report(problems=[Problem("outcome files", "they wait until the clock is right")])
            readings = reader.rows(
                """SELECT *, batch IN (SELECT replaces FROM outcome_files WHERE replaces IS NOT NULL) AS is_superseded
                FROM file_readings WHERE provider_of(provider, name) = 'file'"""
            )
        for name, source in sources.items():
            own = [reading for reading in readings if reading["source"] == name]
            report += _Folder(ledger, project, name, source).ingest(own, quiet_for)
    return report


def stray_files(inbox: Path, sources: Mapping[str, Source]) -> list[Problem]:
    folders = {RUNS_FOLDER, REVIEW_FOLDER, *sources}
    strays = {name.partition("/")[0] for name in inbox_files(inbox)} - folders
    return [
        Problem(f"inbox/{name}", f"not read, as it is not the folder of a source. {suggest(name, folders)}")
        for name in sorted(strays)
    ]


@dataclass
class _Folder:
    ledger: Ledger
    project: Project
    source_name: str
    source: Source

    def ingest(self, readings: list[Row], quiet_for: float) -> Report:
        report, hashes, folder = Report(), {}, self.project.inbox / self.source_name
        for name, path in inbox_files(folder, quiet_for).items():
            try:
                check_bytes(path.stat().st_size, "the file")
                hashes[name] = hash_inbox_file(path, self.project.file_hashes)
            except (ReconError, OSError) as error:
                report.problems.append(Problem(self._place(name), str(error)))
        last = follow_moves(self.ledger, readings, folder, hashes, self._period)
        retracted = {(one["content_hash"], self._period(one["name"])) for one in readings if one["is_retracted"]}
        for name, content_hash in hashes.items():
            before = last.get(name)
            if before and before["content_hash"] == content_hash and not self._is_due_again(before):
                continue
            if (content_hash, self._period(name)) in retracted and (before or {}).get("content_hash") != content_hash:
                report.warnings.append(Problem(self._place(name), "not read, as a file with its content is retracted"))
                continue
            try:
                report += self._read(name, (folder / name).read_bytes(), before)
            except (ReconError, OSError) as error:
                report.problems.append(Problem(self._place(name), str(error)))
        return report

    def _place(self, name: str) -> str:
        return f"inbox/{self.source_name}/{name}"

    def _period(self, name: str) -> tuple[datetime | None, datetime] | None:
        with suppress(ReconError):
            return coverage(name, self.source) if self.source.covers else None
        return None

    @cached_property
    def _settings_hash(self) -> str:
        return hash_bytes(settings_text(self.source).encode())

    def _is_due_again(self, before: Row) -> bool:
        is_outdated = (before["settings_hash"], before["reader_version"]) != (self._settings_hash, READER_VERSION)
        return is_outdated and not before["is_retracted"] and not before["is_superseded"]

    def _read(self, name: str, data: bytes, before: Row | None) -> Report:
        covers_from, covers_until = coverage(name, self.source) if self.source.covers else (None, None)
        file = {
            "source": self.source_name,
            "kind": self.source.kind,
            "name": name,
            "provider": "file",
            "content_hash": hash_bytes(data),
            "size": len(data),
            "settings_hash": self._settings_hash,
            "reader_version": READER_VERSION,
            "covers_from": covers_from,
            "covers_until": covers_until,
        }
        if before and (before["is_retracted"] or before["is_superseded"]):
            before = None
        same_bytes = before if before and before["content_hash"] == file["content_hash"] else None
        read_at = same_bytes["first_read_at"] if same_bytes else self.ledger.clock()
        reading = Reading.of(self._place(name), read_outcomes(name, data, self.source), read_at)
        # A file that was overwritten with other rows adds to the old ones. One that only grew takes their place.
        holds_all_of_before = before and hash_bytes(data[: before["size"]]) == before["content_hash"]
        with self.ledger.write("outcome_files") as batch:
            if same_bytes and same_bytes["settings_hash"] == self._settings_hash and reading.equals(batch, same_bytes):
                seen = {"reading": same_bytes["batch"], "name": name, "reader_version": READER_VERSION}
                batch.append("sightings", [seen])
                return Report()
            reading.record(batch, file, before if holds_all_of_before else None)
            lost = reading.lacks(batch, before) if before and not holds_all_of_before and self.source.event else 0
        report = Report(Counter(files=1, rows=len(reading.table)), warnings=reading.warnings)
        if lost:
            cause = (
                f"it was overwritten, and {lost:,} events that are no longer in it still count. "
                f"If they were wrong, `recon retract {quote(self._place(name))}` takes the earlier version back"
            )
            report.warnings.append(Problem(self._place(name), cause))
        return report
