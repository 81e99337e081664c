"""The files that each reading step depends on, and how they stood when it last ran.

That spares the sensors a job for what `recon run` has read already, and tells them which files are news.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec

from recon_pipeline.config.settings import REVIEW_FOLDER, RUNS_FOLDER, Project
from recon_pipeline.config.sources import Source
from recon_pipeline.config.sql_source import without_queries
from recon_pipeline.contracts.loading import contract_files
from recon_pipeline.core.buckets import BucketPath, Unreachable
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.folders import Entry, Folders, Place, write_file
from recon_pipeline.outcomes.inbox import stray_files
from recon_pipeline.outcomes.parts import parted_days

LISTING_SECONDS = 45
"""Dagster gives a tick a minute."""
BEING_COPIED = "being copied"
_EVALUATOR = re.compile(rb"[\w./-]+\.py\b")

Stamps = dict[str, str]
"""By a file's name as people know it."""


@dataclass(frozen=True)
class Sight:
    stamps: Stamps = field(default_factory=dict)
    growing: list[str] = field(default_factory=list)
    """Files that a job would leave for later."""
    problem: str | None = None


@dataclass(frozen=True)
class Watched:
    step: str
    name: str
    look: Callable[[float], Sight]
    """Takes the seconds for which a file must have been unchanged."""
    is_in_bucket: bool = False


def watched_by(project: Project, step: str) -> list[Watched]:
    def folder(name: str, place: Place, source: Source | None = None) -> Watched:
        return Watched(step, name, partial(_of_folder, name, place, source), isinstance(place, BucketPath))

    if step == "contract_snapshots":
        return [Watched(step, "settings", partial(_of_settings, project))]
    if name := {"production_runs": RUNS_FOLDER, "review_labels": REVIEW_FOLDER}.get(step):
        return [folder(f"inbox/{name}", project.inbox / name)]
    if step != "delayed_outcomes":
        return []
    try:
        sources = project.load_settings().sources
    except ReconError:  # the job that the edit starts says why
        return []
    return [
        *(folder(f"inbox/{name}", project.folder_of(name, one), one) for name, one in without_queries(sources).items()),
        Watched(step, "inbox", partial(_of_strays, project, sources), isinstance(project.inbox, BucketPath)),
    ]


def look_at(watched: list[Watched], quiet_for: float) -> list[Sight]:
    with ThreadPoolExecutor(len(watched) or 1) as pool:  # or a bucket that hangs would hide the others
        return list(pool.map(lambda one: one.look(quiet_for), watched))


def _sight(entries: Mapping[str, Entry], quiet_for: float) -> Sight:
    growing = [name for name, entry in entries.items() if entry.is_growing(quiet_for)]
    return Sight({name: entry.stamp for name, entry in entries.items() if not entry.is_growing(quiet_for)}, growing)


def _of_folder(name: str, place: Place, source: Source | None, quiet_for: float) -> Sight:
    try:
        listing = Folders(listing_seconds=LISTING_SECONDS).listing(place)
    except Unreachable as error:
        return Sight(problem=str(error))
    # A name that is no Unicode could be neither stored nor shown.
    entries = (listing.files | listing.markers).items()
    sight = _sight({f"{name}/{file}".encode(errors="replace").decode(): one for file, one in entries}, quiet_for)
    for day in parted_days(listing.files, listing.markers, source) if source else ():
        if day.is_being_copied(listing):  # its end is news, though no file changes
            sight.stamps[f"{name}/{day.name}"] = BEING_COPIED
    return sight


def _of_settings(project: Project, quiet_for: float) -> Sight:
    entries, contracts = {}, contract_files(project.root)
    paths = [project.settings_file, *contracts]
    for contract in contracts:
        with suppress(OSError):
            paths += [project.root / name.decode() for name in _EVALUATOR.findall(contract.read_bytes())]
    for path in paths:
        with suppress(OSError, ValueError):
            entries[path.relative_to(project.root).as_posix()] = Entry.of(path)
    return _sight(entries, quiet_for)


def _of_strays(project: Project, sources: Mapping[str, Source], _: float) -> Sight:
    strays = stray_files(Folders(listing_seconds=LISTING_SECONDS), project, sources)
    return Sight({stray.place.encode(errors="replace").decode(): "" for stray in strays})


def _memo(project: Project, step: str) -> Path:
    return project.home / "seen" / f"{step}.json"


def last_seen(project: Project, step: str) -> dict[str, Stamps]:
    """By the name of what is watched."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(_memo(project, step).read_bytes(), type=dict[str, Stamps])
    return {}


@contextmanager
def seeing(project: Project, step: str, quiet_for: float) -> Iterator[None]:
    """Around a step. The look comes first, so that a file which lands meanwhile is still news."""
    watched = watched_by(project, step)
    seen = {one.name: sight.stamps for one, sight in zip(watched, look_at(watched, quiet_for), strict=True)}
    yield
    if watched:
        write_file(_memo(project, step), msgspec.json.encode(seen))
