"""The files of a folder that deliveries land in, be it on a disk or in a bucket."""

import errno
import hashlib
import os
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import Self

from recon_pipeline.core.buckets import LISTING_SECONDS, BucketPath, Buckets, Unreachable
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.files import hash_file, is_marker, is_temporary, natural_order, written_whole

Place = Path | BucketPath
MIN_CACHED_BYTES = 2**20


def as_place(text: str, base: Path) -> Place:
    return BucketPath.parse(text) if re.match(r"\s*[\w+:]+://", text) else base / Path(text).expanduser()


def make_folder(folder: Place) -> None:
    """A bucket needs none."""
    if isinstance(folder, Path):
        folder.mkdir(parents=True, exist_ok=True)


def write_file(file: Place, data: bytes) -> None:
    """No reader sees half of it."""
    if isinstance(file, BucketPath):
        Buckets().upload(file, data)
    else:
        with written_whole(file) as draft:
            draft.write_bytes(data)


def copy_into(folder: Place, file: Path) -> None:
    with Folders() as folders:
        if not (there := folders.listing(folder).files.get(file.name)):
            write_file(folder / file.name, file.read_bytes())
        elif there.size != file.stat().st_size or folders.hash(there) != hash_file(file):
            raise ReconError(f"{there.place} exists with other content, and is not overwritten")


@dataclass(frozen=True)
class Entry:
    place: Place
    size: int
    stamp: str
    """Another whenever the content is. It tells when to look at a file, never whether it is known."""
    changed_at: float

    @classmethod
    def of(cls, path: Path, status: os.stat_result | None = None) -> Self:
        status = status or path.stat()
        stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        return cls(path, status.st_size, stamp, status.st_ctime)

    def is_growing(self, quiet_for: float) -> bool:
        """An object appears whole."""
        return isinstance(self.place, Path) and self.has_changed_within(quiet_for)

    def has_changed_within(self, seconds: float) -> bool:
        return abs(time.time() - self.changed_at) < seconds


@dataclass(frozen=True)
class Listing:
    """By relative name, in natural order, less temporary and lock files."""

    files: dict[str, Entry]
    markers: dict[str, Entry]
    """Such as `_SUCCESS`."""

    def quiet(self, quiet_for: float) -> dict[str, Entry]:
        return {name: entry for name, entry in self.files.items() if not entry.is_growing(quiet_for)}


class Folders:
    """For one piece of work, in which each folder is listed once and each object downloaded at most once.

    `memos` keeps what spares later work a download. `downloads` is this work's alone, and is emptied before and after.
    """

    def __init__(
        self, memos: Path | None = None, downloads: Path | None = None, listing_seconds: float = LISTING_SECONDS
    ) -> None:
        self._memos, self._downloads, self._buckets = memos, downloads, Buckets(listing_seconds)
        self._listings: dict[Place, Listing | Unreachable] = {}
        self._copies: dict[Entry, Path] = {}

    def __enter__(self) -> Self:
        self.drop_downloads()  # those of a job that was killed
        return self

    def __exit__(self, *_: object) -> None:
        self.drop_downloads()

    def drop_downloads(self) -> None:
        self._copies.clear()
        if self._downloads:
            shutil.rmtree(self._downloads, ignore_errors=True)

    def listing(self, folder: Place) -> Listing:
        """Raises Unreachable unless all of it is known."""
        if folder not in self._listings:
            try:
                self._listings[folder] = self._list(folder)
            except Unreachable as error:
                self._listings[folder] = error
        if isinstance(found := self._listings[folder], Unreachable):
            raise found
        return found

    def _list(self, folder: Place) -> Listing:
        if isinstance(folder, Path):
            found = dict(_on_disk(folder))
        else:
            found = {
                name: Entry(folder / name, one.size, f"{one.tag} {one.size} {one.modified_at}", one.modified_at)
                for name, one in self._buckets.objects(folder).items()
                if not any(map(is_temporary, name.split("/")[:-1]))
            }
        names = {name: name.rpartition("/")[2] for name in sorted(found, key=natural_order)}
        return Listing(
            {name: found[name] for name, own in names.items() if not is_temporary(own) and not is_marker(own)},
            {name: found[name] for name, own in names.items() if is_marker(own)},
        )

    def names_in(self, folder: Place) -> set[str]:
        """Its own files and folders."""
        names = {path.name for path in folder.glob("*")} if isinstance(folder, Path) else self._buckets.names(folder)
        return {name for name in names if not is_temporary(name)}

    def holds_a_file(self, place: Place) -> bool:
        """A bucket has no empty folders."""
        return isinstance(place, BucketPath) or place.is_file() or bool(self.listing(place).files)

    def path(self, entry: Entry) -> Path:
        """The file itself, or a copy of the object under its own name."""
        if isinstance(entry.place, Path):
            return entry.place
        if entry not in self._copies:
            self._downloads = self._downloads or Path(tempfile.mkdtemp(prefix="recon-"))
            self._downloads.mkdir(0o700, parents=True, exist_ok=True)
            copy = Path(tempfile.mkdtemp(dir=self._downloads), PurePosixPath(entry.place.key).name)
            self._buckets.download(entry.place, entry.size, copy)
            self._copies[entry] = copy
        return self._copies[entry]

    def hash(self, entry: Entry, of: Callable[[Path], str] = hash_file) -> str:
        """Remembered for an object or a large file until its stamp changes, which no program can set back."""
        if isinstance(entry.place, Path) and (entry.size < MIN_CACHED_BYTES or entry.has_changed_within(2)):
            return of(entry.place)
        if not (content_hash := self._recall(entry, of.__name__)):
            content_hash = of(self.path(entry))
            self._remember(entry, of.__name__, content_hash)
        return content_hash

    def refuse_as_before(self, entry: Entry, terms: str = "") -> None:
        """An object that this release has refused on these terms is not downloaded to be refused again."""
        if isinstance(entry.place, BucketPath) and (cause := self._recall(entry, _refusal(terms))):
            raise ReconError(cause)

    @contextmanager
    def noting_refusal(self, entry: Entry, terms: str = "") -> Iterator[None]:
        """Around work whose errors are due to the content alone."""
        try:
            yield
        except ReconError as error:
            if entry in self._copies:
                self._remember(entry, _refusal(terms), str(error))
            raise

    def _memo(self, entry: Entry, what: str) -> Path | None:
        return self._memos and self._memos / hashlib.sha256(os.fsencode(f"{what} {entry.place}")).hexdigest()

    def _recall(self, entry: Entry, what: str) -> str | None:
        if not (memo := self._memo(entry, what)) or not memo.exists():
            return None
        stamp, _, remembered = memo.read_text("utf-8").partition("\n")
        return remembered if stamp == entry.stamp else None

    def _remember(self, entry: Entry, what: str, text: str) -> None:
        if memo := self._memo(entry, what):
            write_file(memo, f"{entry.stamp}\n{text}".encode(errors="replace"))


@cache
def _refusal(terms: str) -> str:
    return f"refusal {version('recon-pipeline')} {terms}"


def _on_disk(folder: Path) -> Iterator[tuple[str, Entry]]:
    def give_up(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            raise Unreachable(f"{error.filename} cannot be listed: {error.strerror}")

    # Links are followed, as to a share, but each folder is entered once.
    entered = {os.path.realpath(folder)}
    for parent, folders, names in os.walk(folder, onerror=give_up, followlinks=True):
        below = {os.path.realpath(Path(parent, name)): name for name in sorted(folders) if not is_temporary(name)}
        folders[:] = [name for real, name in below.items() if real not in entered]
        entered.update(below)
        own = Path(parent)
        start = "".join(f"{step}/" for step in own.relative_to(folder).parts)
        for name in names:
            try:
                if stat.S_ISREG((status := (path := own / name).stat()).st_mode):
                    yield start + name, Entry.of(path, status)
            except OSError as error:
                if error.errno != errno.ELOOP:  # a link to itself is no file
                    give_up(error)
