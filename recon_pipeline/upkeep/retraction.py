"""Taking back what was read from an outcome file, a review sheet or a query, and undoing that."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from recon_pipeline.config.settings import REVIEW_FOLDER, RUNS_FOLDER, Project
from recon_pipeline.config.sources import Source
from recon_pipeline.core.buckets import BucketPath
from recon_pipeline.core.errors import ReconError, suggest
from recon_pipeline.core.folders import Folders, Place
from recon_pipeline.core.times import spelt_out
from recon_pipeline.formats.tables.packed import hash_unpacked
from recon_pipeline.ledger import Ledger, Reader, Row
from recon_pipeline.ledger.connection import suppose

ALL = "all"
DELIVERIES_LISTED = 10
DeriveStates = Callable[[Reader, pa.Table], pa.Table]
"""The states that settling would give some runs."""

# A version is a reading that no other took the place of: a file has several once it is overwritten.
_VERSIONS = f"""SELECT source || '/' || name AS file, source, kind, batch, content_hash, first_read_at, is_retracted,
    coalesce((SELECT rows FROM row_counts r WHERE r.batch = f.batch), 0) AS rows
FROM file_readings f WHERE provider_of(provider, name) = 'file' AND NOT is_superseded
UNION ALL
SELECT '{REVIEW_FOLDER}/' || name, NULL, 'review', batch, content_hash, first_read_at, is_retracted,
    (SELECT count(*) FROM reviews r WHERE r.batch = f.batch AND is_right IS NOT NULL)
FROM sheet_readings f
ORDER BY first_read_at, batch"""
_DELIVERIES = """SELECT source, name, kind, batch, first_read_at, is_retracted,
    coalesce((SELECT rows FROM row_counts r WHERE r.batch = f.batch), 0) AS rows
FROM file_readings f WHERE provider = 'sql' AND source = $source ORDER BY batch"""


@dataclass(frozen=True)
class Retraction:
    file: str
    versions: list[Row]
    """Oldest first, each with `is_chosen`."""
    undo: bool
    is_of_query: bool = False
    """Then `versions` are its deliveries."""

    @property
    def facts(self) -> list[Row]:
        return [{"reading": one["batch"], "undone": self.undo} for one in self.versions if one["is_chosen"]]


def plan_retraction(reader: Reader, project: Project, typed: Path, version: str | None, undo: bool) -> Retraction:
    source, _, named = typed.as_posix().partition("/")
    everything = reader.rows(_VERSIONS)
    # A source that is now a query may have had files.
    is_file = any(one["file"] == typed.as_posix() for one in everything)
    if not is_file and (deliveries := reader.rows(_DELIVERIES, source=source)):
        return _plan_for_query(source, named, deliveries, version, undo)
    queries = set(reader.column("SELECT DISTINCT source FROM file_readings WHERE provider = 'sql'"))
    sources = project.load_settings().sources
    file = _find(project, sources, typed, {one["file"] for one in everything}, queries)
    versions = [one for one in everything if one["file"] == file]
    if version is None:
        source, _, name = file.partition("/")
        folder = project.folder_of(source, sources.get(source))
        chosen = versions if undo else _most_likely_meant(versions, folder, name)
    elif version == ALL:
        chosen = versions
    elif versions[-1]["kind"] == "review":
        raise ReconError("a review sheet is retracted whole. To change some of its answers, edit it.")
    elif version.isdecimal() and 1 <= int(version) <= len(versions):
        chosen = [versions[int(version) - 1]]
    else:
        raise ReconError(f"--version takes `{ALL}` or a number from 1 to {len(versions)}")
    due = {one["batch"] for one in chosen if one["is_retracted"] == undo}
    return Retraction(f"inbox/{file}", [one | {"is_chosen": one["batch"] in due} for one in versions], undo)


def _plan_for_query(source: str, named: str, deliveries: list[Row], version: str | None, undo: bool) -> Retraction:
    found = re.fullmatch(r"delivery-(\d{1,9})(?:\.\.(\d{1,9}))?", named)
    first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
    if version is not None or not 1 <= first <= last <= len(deliveries):
        listed = [
            f"  {source}/{one['name']}, read {spelt_out(one['first_read_at'])}, {one['rows']:,} rows"
            + ", retracted" * one["is_retracted"]
            for one in deliveries[-DELIVERIES_LISTED:]
        ]
        advice = f"name one delivery of {source}, or several as in {source}/delivery-1..{len(deliveries)}. The latest:"
        raise ReconError("\n".join([advice, *listed]))
    versions = [one | {"is_chosen": one["is_retracted"] == undo} for one in deliveries[first - 1 : last]]
    return Retraction(f"{source}/{named}", versions, undo, is_of_query=True)


def _find(project: Project, sources: Mapping[str, Source], typed: Path, known: set[str], queries: set[str]) -> str:
    """The file may be gone. Links inside the inbox are not followed, as it was read under the link's name."""
    folders = [("", project.inbox), ("", project.root / "inbox")]
    folders += [(f"{name}/", project.folder_of(name, one)) for name, one in sources.items() if one.folder]
    folders += [(start, folder.resolve()) for start, folder in folders if isinstance(folder, Path)]
    if url := re.fullmatch(r"(\w+):/(.*)", str(typed)):  # a Path has lost one slash
        paths = [str(BucketPath.parse(f"{url[1]}://{url[2]}"))]
    else:
        paths = [os.path.normpath(base / typed) for base in (Path.cwd(), project.root, project.root / "inbox")]
    names = [
        start + path.removeprefix(f"{folder}/")
        for path in paths
        for start, folder in folders
        if path.startswith(f"{folder}/")
    ]
    if found := [name for name in names if name in known]:
        return found[0]
    if names and names[0].startswith(f"{RUNS_FOLDER}/"):
        raise ReconError("only outcome files and review sheets can be retracted. For runs there is `recon erase`.")
    hint = suggest(f"inbox/{names[0]}" if names else str(typed), {f"inbox/{name}" for name in known})
    hints = [hint] * bool(known) + [
        f"`recon retract {name}` lists that query's deliveries." for name in sorted(queries)
    ]
    raise ReconError(" ".join([f"nothing has been read from {typed}.", *hints]))


def _most_likely_meant(versions: list[Row], folder: Place, name: str) -> list[Row]:
    """A value or label file that is overwritten holds a new delivery, and an event file a fix for the same days."""
    if versions[-1]["kind"] == "review" or len(versions) == 1:
        return versions
    with Folders() as folders:
        if not (entry := folders.listing(folder).files.get(name)):
            return versions
        if versions[-1]["kind"] == "event":
            in_file = folders.hash(entry, hash_unpacked)
            if earlier := [one for one in versions if one["content_hash"] != in_file]:
                return earlier
    return versions[-1:]


def state_changes(reader: Reader, retraction: Retraction, derive_states: DeriveStates) -> list[Row]:
    """For each contract and pair of states, how many runs would go from one to the other.

    `after` is None where another value takes over and is yet to be compared. `reader` is of no further use.
    """
    runs = reader.arrow(
        """SELECT run_id, contract, batch FROM current_judgements SEMI JOIN (
            SELECT run_id, contract FROM keys_by_source WHERE source = $source
            UNION ALL SELECT run_id, contract FROM reviews WHERE list_contains($readings, batch)
            UNION ALL SELECT run_id, contract FROM turns
            WHERE turn_id IN (SELECT run_id FROM reviews WHERE list_contains($readings, batch))
        ) USING (run_id, contract)""",
        source=retraction.versions[-1]["source"],
        readings=[fact["reading"] for fact in retraction.facts],
    )
    before = derive_states(reader, runs)
    suppose(reader, "retractions", retraction.facts)
    return reader.rows(
        """SELECT contract, old.state AS before, if(new.uncompared, NULL, new.state) AS after, count(*) AS runs
        FROM $before old JOIN $after new USING (run_id, contract) WHERE old.state <> new.state
        GROUP BY ALL ORDER BY ALL""",
        before=before,
        after=derive_states(reader, runs),
    )


def record_retraction(ledger: Ledger, retraction: Retraction) -> None:
    with ledger.exclusively("outcomes"), ledger.exclusively("reviews"), ledger.write("retractions") as batch:
        readings = [fact["reading"] for fact in retraction.facts]
        if set(readings) & set(batch.column("SELECT replaces FROM outcome_files")):
            raise ReconError(f"a job has read {retraction.file} again meanwhile, and nothing was changed. Try again.")
        batch.append("retractions", retraction.facts)
