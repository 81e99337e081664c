"""Which files of one source's folder are new deliveries, and reading those."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from recon_pipeline.config.settings import Project
from recon_pipeline.config.sources import Source
from recon_pipeline.core.buckets import Unreachable
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.folders import Entry, Folders, Listing
from recon_pipeline.core.moves import find_moves
from recon_pipeline.core.records import Problem, Report, hash_bytes
from recon_pipeline.formats.tables import check_bytes, coverage
from recon_pipeline.formats.tables.file_names import Period
from recon_pipeline.formats.tables.outcomes import read_unpacked
from recon_pipeline.formats.tables.packed import hash_unpacked, unpack
from recon_pipeline.ledger import Ledger, Row
from recon_pipeline.outcomes.parted_days import PartedDays
from recon_pipeline.outcomes.parts import part_named
from recon_pipeline.outcomes.reading import Reading, settings_text
from recon_pipeline.outcomes.recording import Delivery, record_readings

READER_VERSION = 1
"""Raise it when the readers understand some file otherwise. Those still in the inbox are then looked at again."""
FILES_AT_ONCE, BYTES_AT_ONCE = 1_000, 500_000


class Content(NamedTuple):
    """A file, or what it unpacks to."""

    name: str
    data: bytes


def _begins_with(data: bytes, reading: Row) -> bool:
    return bool(hash_bytes(data[: reading["size"]]) == reading["content_hash"])


def _is_read_alike(before: Row, file: Row) -> bool:
    terms = ("settings_hash", "covers_from", "covers_until", "is_part")
    return not before["was_clock_slow"] and all(before[term] == file[term] for term in terms)


def _lies_within(inner: Period, outer: Period) -> bool:
    return (not outer[0] or (inner[0] is not None and outer[0] <= inner[0])) and inner[1] <= outer[1]


def list_source(folders: Folders, project: Project, name: str, source: Source | None) -> Listing:
    folder = project.folder_of(name, source)
    if source and source.folder and isinstance(folder, Path) and not folder.is_dir():
        raise Unreachable(f"its `folder`, {folder}, does not exist")
    return folders.listing(folder)


def hash_content(folders: Folders, entry: Entry) -> str:
    check_bytes(entry.size, "the file")
    folders.refuse_as_before(entry)
    with folders.noting_refusal(entry):
        return folders.hash(entry, hash_unpacked)


@dataclass
class Folder:
    ledger: Ledger
    project: Project
    folders: Folders
    sources: Mapping[str, Source]
    source_name: str
    all_readings: list[Row]
    _report: Report = field(default_factory=Report)
    _hashes: dict[str, str] = field(default_factory=dict)
    _refused: set[str] = field(default_factory=set)
    _waiting: list[Delivery] = field(default_factory=list)
    """New files that are read and yet to be recorded. A transaction for each would take 50 ms."""
    _waiting_bytes: int = 0

    @property
    def source(self) -> Source:
        return self.sources[self.source_name]

    @cached_property
    def _listing(self) -> Listing:
        return list_source(self.folders, self.project, self.source_name, self.source)

    def ingest(self, quiet_for: float) -> Report:
        try:
            files = self._listing.quiet(quiet_for)
        except Unreachable as error:
            return Report(problems=[Problem(f"inbox/{self.source_name}", str(error))])
        try:
            for name, entry in files.items():
                with self._refusing(name):
                    self._hashes[name] = hash_content(self.folders, entry)
            self._read_what_is_new()
        except Unreachable as error:  # the rest waits, since the order of reading decides ties
            self._report.problems.append(Problem(f"inbox/{self.source_name}", str(error)))
        self._record_waiting()
        self.folders.drop_downloads()
        days = PartedDays(self.ledger, self.source_name, self.source, self._listing, self._hashes, self._refused)
        return self._report + Report(warnings=days.record())

    @contextmanager
    def _refusing(self, *names: str) -> Iterator[None]:
        try:
            yield
        except Unreachable:
            raise
        except (ReconError, OSError) as error:
            self._refused.update(names)
            self._report.problems += [Problem(self._place(name), str(error)) for name in names]

    def _read_what_is_new(self) -> None:
        readings = [reading for reading in self.all_readings if reading["source"] == self.source_name]
        last, moves = find_moves(readings, self._listing.files, self._hashes, self._name_says)
        if moves:
            with self.ledger.write("sightings") as batch:
                batch.append("sightings", moves)
        retracted = {(one["content_hash"], self._period(one["name"])) for one in readings if one["is_retracted"]}
        for name, content_hash in self._hashes.items():
            before = last.get(name)
            if before and before["content_hash"] == content_hash and not self._is_due_again(before):
                continue
            if (content_hash, self._period(name)) in retracted and (before or {}).get("content_hash") != content_hash:
                self._refused.add(name)
                self._warn(name, "not read, as a file with its content is retracted")
                continue
            with self._refusing(name):
                self._take(name, before)

    def _record_waiting(self) -> None:
        deliveries, self._waiting, self._waiting_bytes = self._waiting, [], 0
        if not deliveries:
            return
        with self._refusing(*(file["name"] for _, file in deliveries)):
            with self.ledger.write("outcome_files", len(deliveries)) as batch:
                record_readings(batch, deliveries)
            for reading, _ in deliveries:
                self._count(reading)

    def _count(self, reading: Reading) -> None:
        self._report.counts.update(files=1, rows=len(reading.table))
        self._report.warnings += reading.warnings

    def _warn(self, name: str, cause: str) -> None:
        self._report.warnings.append(Problem(self._place(name), cause))

    def _name_says(self, name: str) -> object:
        return self._period(name), part_named(name, self.source) is not None

    def _place(self, name: str) -> str:
        return f"inbox/{self.source_name}/{name}"

    def _period(self, name: str) -> Period | None:
        with suppress(ReconError):
            return coverage(name, self.source) if self.source.covers else None
        return None

    @cached_property
    def _settings_hash(self) -> str:
        return hash_bytes(settings_text(self.source).encode())

    @property
    def _terms(self) -> str:
        return f"{self._settings_hash} {READER_VERSION}"

    def _is_due_again(self, before: Row) -> bool:
        is_outdated = (before["settings_hash"], before["reader_version"]) != (self._settings_hash, READER_VERSION)
        return (
            (is_outdated or bool(before["was_clock_slow"]))
            and not before["is_retracted"]
            and not before["is_superseded"]
        )

    def _take(self, name: str, before: Row | None) -> None:
        """Find the earlier reading that the file continues, if any, and read it."""
        if self.source.covers:
            coverage(name, self.source)  # a name that is refused needs no download
        entry = self._listing.files[name]
        self.folders.refuse_as_before(entry, self._terms)
        content = Content(*unpack(name, self.folders.path(entry).read_bytes()))
        data, content_hash = content.data, hash_bytes(content.data)
        if before and before["is_retracted"] and before["has_rows"] and _begins_with(data, before):
            cause = "not read, as it begins with all that was retracted. Delete those rows, or `recon retract --undo`"
            self._refused.add(name)
            return self._warn(name, cause)
        if before and before["was_clock_slow"]:
            before = before | {"first_read_at": self.ledger.clock()}
        if before or not (left := self._left_behind(content_hash)):
            return self._read(name, content, before)
        own, then = self._period(name), self._period(left["name"])
        if left["source"] == self.source_name and own and then:
            if _lies_within(own, then):  # its name claimed too many days
                return self._read(name, content, left)
            if _lies_within(then, own):
                return self._read(name, content, None)
        old_place = f"inbox/{left['source']}/{left['name']}"
        cause = f"it was read as {old_place} too, which still counts unless you `recon retract {quote(old_place)}`"
        self._read(name, content, None)
        return self._warn(name, cause)

    def _left_behind(self, content_hash: str) -> Row | None:
        """The reading of the same rows in another source's folder or for other days, if that file is gone."""
        for one in reversed(self._counting.get(content_hash, ())):
            if self._is_gone(one["source"], one["name"]):
                return one
        return None

    @cached_property
    def _counting(self) -> dict[str, list[Row]]:
        """By content, the readings whose rows count."""
        found = defaultdict(list)
        for one in self.all_readings:
            if one["has_rows"] and not one["is_retracted"] and not one["is_superseded"]:
                found[one["content_hash"]].append(one)
        return found

    def _is_gone(self, source: str, name: str) -> bool:
        with suppress(Unreachable):
            return name not in list_source(self.folders, self.project, source, self.sources.get(source)).files
        return False

    def _read(self, name: str, content: Content, before: Row | None) -> None:
        data = content.data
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
            "is_part": True if part_named(name, self.source) else None,
            "so_far": self.source.so_far == "right" if self.source.so_far else None,
        }
        if before and (before["is_retracted"] or before["is_superseded"]):
            before = None
        same_bytes = before if before and before["content_hash"] == file["content_hash"] else None
        read_at = same_bytes["first_read_at"] if same_bytes else self.ledger.clock()
        with self.folders.noting_refusal(self._listing.files[name], self._terms):
            reading = Reading.of(self._place(name), read_unpacked(name, *content, self.source), read_at)
        self._waiting_bytes += len(data)
        if not before:
            self._waiting.append((reading, file))
        if before or self._waiting_bytes > BYTES_AT_ONCE or len(self._waiting) == FILES_AT_ONCE:
            self._record_waiting()
        if before:
            self._record_again(reading, file, before, _begins_with(data, before))

    def _record_again(self, reading: Reading, file: Row, before: Row, holds_all_of_before: bool) -> None:
        """A file that was overwritten with other rows adds to the old ones. One that only grew takes their place."""
        name, is_same = file["name"], before["content_hash"] == file["content_hash"]
        with self.ledger.write("outcome_files") as batch:
            if is_same and _is_read_alike(before, file) and reading.equals(batch, before):
                batch.append(
                    "sightings", [{"reading": before["batch"], "name": name, "reader_version": READER_VERSION}]
                )
                return
            record_readings(batch, [(reading, file)], before if holds_all_of_before else None)
            lost = reading.lacks(batch, before) if not holds_all_of_before and self.source.event else 0
        self._count(reading)
        if lost:
            cause = (
                f"it was overwritten, and {lost:,} events that are no longer in it still count. "
                f"If they were wrong, `recon retract {quote(self._place(name))}` takes the earlier version back"
            )
            self._warn(name, cause)
