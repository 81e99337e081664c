"""Which files of one source's folder are new deliveries, and reading those."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from shlex import quote

from recon_pipeline.config.settings import Project
from recon_pipeline.config.sources import Source
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.files import hash_inbox_file, inbox_files
from recon_pipeline.core.moves import find_moves
from recon_pipeline.core.records import Problem, Report, hash_bytes
from recon_pipeline.formats.tables import check_bytes, coverage, read_outcomes
from recon_pipeline.ledger import Ledger, Row
from recon_pipeline.outcomes.recording import Reading, settings_text

Period = tuple[datetime | None, datetime]
READER_VERSION = 1
"""Raise it when the readers understand some file otherwise. Those still in the inbox are then looked at again."""


def _begins_with(data: bytes, reading: Row) -> bool:
    return bool(hash_bytes(data[: reading["size"]]) == reading["content_hash"])


def _is_read_alike(before: Row, file: Row) -> bool:
    terms = ("settings_hash", "covers_from", "covers_until")
    return not before["was_clock_slow"] and all(before[term] == file[term] for term in terms)


def _lies_within(inner: Period, outer: Period) -> bool:
    return (not outer[0] or (inner[0] is not None and outer[0] <= inner[0])) and inner[1] <= outer[1]


@dataclass
class Folder:
    ledger: Ledger
    project: Project
    source_name: str
    source: Source
    all_readings: list[Row]

    def ingest(self, quiet_for: float) -> Report:
        readings = [reading for reading in self.all_readings if reading["source"] == self.source_name]
        report, hashes, folder = Report(), {}, self.project.inbox / self.source_name
        for name, path in inbox_files(folder, quiet_for).items():
            try:
                check_bytes(path.stat().st_size, "the file")
                hashes[name] = hash_inbox_file(path, self.project.file_hashes)
            except (ReconError, OSError) as error:
                report.problems.append(Problem(self._place(name), str(error)))
        last, moves = find_moves(readings, folder, hashes, self._period)
        if moves:
            with self.ledger.write("sightings") as batch:
                batch.append("sightings", moves)
        retracted = {(one["content_hash"], self._period(one["name"])) for one in readings if one["is_retracted"]}
        for name, content_hash in hashes.items():
            before = last.get(name)
            if before and before["content_hash"] == content_hash and not self._is_due_again(before):
                continue
            if (content_hash, self._period(name)) in retracted and (before or {}).get("content_hash") != content_hash:
                report.warnings.append(Problem(self._place(name), "not read, as a file with its content is retracted"))
                continue
            try:
                report += self._take(name, (folder / name).read_bytes(), before)
            except (ReconError, OSError) as error:
                report.problems.append(Problem(self._place(name), str(error)))
        return report

    def _place(self, name: str) -> str:
        return f"inbox/{self.source_name}/{name}"

    def _period(self, name: str) -> Period | None:
        with suppress(ReconError):
            return coverage(name, self.source) if self.source.covers else None
        return None

    @cached_property
    def _settings_hash(self) -> str:
        return hash_bytes(settings_text(self.source).encode())

    def _is_due_again(self, before: Row) -> bool:
        is_outdated = (before["settings_hash"], before["reader_version"]) != (self._settings_hash, READER_VERSION)
        return (
            (is_outdated or bool(before["was_clock_slow"]))
            and not before["is_retracted"]
            and not before["is_superseded"]
        )

    def _take(self, name: str, data: bytes, before: Row | None) -> Report:
        """Find the earlier reading that the file continues, if any, and read it."""
        place, content_hash = self._place(name), hash_bytes(data)
        if before and before["is_retracted"] and before["has_rows"] and _begins_with(data, before):
            cause = "not read, as it begins with all that was retracted. Delete those rows, or `recon retract --undo`"
            return Report(warnings=[Problem(place, cause)])
        if before and before["was_clock_slow"]:
            before = before | {"first_read_at": self.ledger.clock()}
        if before or not (left := self._left_behind(content_hash)):
            return self._read(name, data, before)
        own, then = self._period(name), self._period(left["name"])
        if left["source"] == self.source_name and own and then:
            if _lies_within(own, then):  # its name claimed too many days
                return self._read(name, data, left)
            if _lies_within(then, own):
                return self._read(name, data, None)
        old_place = f"inbox/{left['source']}/{left['name']}"
        cause = f"it was read as {old_place} too, which still counts unless you `recon retract {quote(old_place)}`"
        return self._read(name, data, None) + Report(warnings=[Problem(place, cause)])

    def _left_behind(self, content_hash: str) -> Row | None:
        """The reading of the same rows in another source's folder or for other days, if that file is gone."""
        for one in reversed(self.all_readings):
            counts = one["content_hash"] == content_hash and not one["is_retracted"] and not one["is_superseded"]
            if counts and one["has_rows"] and not (self.project.inbox / one["source"] / one["name"]).exists():
                return one
        return None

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
        holds_all_of_before = before and _begins_with(data, before)
        with self.ledger.write("outcome_files") as batch:
            if same_bytes and _is_read_alike(same_bytes, file) and reading.equals(batch, same_bytes):
                seen = {"reading": same_bytes["batch"], "name": name, "reader_version": READER_VERSION}
                batch.append("sightings", [seen])
                return Report()
            reading.record(
                batch, file | reading.so_far_terms(self.source, read_at), before if holds_all_of_before else None
            )
            lost = reading.lacks(batch, before) if before and not holds_all_of_before and self.source.event else 0
        report = Report(Counter(files=1, rows=len(reading.table)), warnings=reading.warnings)
        if lost:
            cause = (
                f"it was overwritten, and {lost:,} events that are no longer in it still count. "
                f"If they were wrong, `recon retract {quote(self._place(name))}` takes the earlier version back"
            )
            report.warnings.append(Problem(self._place(name), cause))
        return report
