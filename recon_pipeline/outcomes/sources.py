"""Recording each source's settings, and following a source that is renamed."""

from collections.abc import Mapping

from recon_pipeline.config.settings import Project
from recon_pipeline.config.sources import Source
from recon_pipeline.core.buckets import Unreachable
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.folders import Folders
from recon_pipeline.core.records import Problem, Report
from recon_pipeline.ledger import Batch, Ledger, Reader, Row
from recon_pipeline.outcomes.folder import hash_content, list_source
from recon_pipeline.outcomes.reading import settings_text


def record_sources(
    ledger: Ledger, project: Project, folders: Folders, sources: Mapping[str, Source]
) -> tuple[Report, list[str]]:
    """Also gives the new sources that must wait, since it cannot be told yet whether they are renamed ones."""
    settings = {name: settings_text(source) for name, source in sources.items()}
    with ledger.read() as reader:
        recorded, known = reader.pairs("SELECT source, settings FROM current_sources"), reader.rows("FROM source_names")
    gone, new = _gone_and_new(_latest_names(recorded, known), settings)
    report, waiting = Report(), []
    try:
        hashes = {name: _hashes(folders, project, name, sources[name]) for name in new if gone}
    except Unreachable as error:
        report, waiting = Report(problems=[Problem(f"source {name}", str(error)) for name in new]), new
    with ledger.write("sources") as batch:
        if not waiting:
            report = _follow_renames(batch, known, hashes, recorded, settings)
        fair = batch.column("SELECT source FROM current_sources WHERE representative")
        batch.append(
            "sources",
            [
                {"source": name, "kind": one.kind, "settings": settings[name], "representative": one.representative}
                for name, one in sources.items()
                if name not in waiting
                if settings[name] != recorded.get(name) or one.representative != (name in fair)
            ],
        )
    return report, waiting


def _latest_names(recorded: Mapping[str, str], known: list[Row]) -> dict[str, Row]:
    latest: dict[str, Row] = {
        name: {"source": name, "since": 0, "through": None, "renamed_to": name} for name in recorded
    }
    for row in sorted(known, key=lambda row: row["since"]):
        reused = {"since": row["through"], "through": None, "renamed_to": row["source"]}
        latest[row["source"]] = row if row["through"] is None else row | reused
    return latest


def _gone_and_new(latest: Mapping[str, Row], settings: Mapping[str, str]) -> tuple[list[str], list[str]]:
    active = [name for name, row in latest.items() if row["renamed_to"] == name]
    return [name for name in active if name not in settings], [name for name in settings if name not in active]


def _follow_renames(
    batch: Batch,
    known: list[Row],
    hashes: Mapping[str, set[str]],
    recorded: Mapping[str, str],
    settings: Mapping[str, str],
) -> Report:
    """A source is renamed if its name goes as one new name comes, with its settings or with one of its files."""
    latest = _latest_names(recorded, known)
    gone, new = _gone_and_new(latest, settings)

    def is_heir(name: str, old: str) -> bool:
        return settings[name] == recorded[old] or not hashes[name].isdisjoint(_hashes_read(batch, old))

    pairs = [(old, name) for old in gone for name in new if is_heir(name, old)]
    heirs = {old: name for old, name in pairs if sum(old in pair or name in pair for pair in pairs) == 1}
    rows, report = {}, Report()
    for name in new:
        if name in latest:
            row = latest[name]
            is_another = row["renamed_to"] and heirs.get(row["renamed_to"]) != name
            rows[name, row["since"]] = row | ({"through": batch.number} if is_another else {"renamed_to": name})
    for old in gone:
        for row in [latest[old], *(row for row in known if row["renamed_to"] == old and old in heirs)]:
            place = row["source"], row["since"]
            rows[place] = rows.get(place, row) | {"renamed_to": heirs.get(old)}
        if old in heirs:
            report.notes.append(f"The source {old} is now {heirs[old]}, with all that was read from it.")
        elif new:
            cause = "it is gone, and no new source has its settings or files. Its rows stay with the runs that name it"
            report.warnings.append(Problem(f"source {old}", cause))
    batch.append("source_renames", list(rows.values()))
    return report


def _hashes_read(reader: Reader, source: str) -> list[str]:
    query = "SELECT content_hash FROM file_readings SEMI JOIN row_counts USING (batch) WHERE source = $source"
    return reader.column(query, source=source)


def _hashes(folders: Folders, project: Project, name: str, source: Source) -> set[str]:
    found = set()
    for entry in list_source(folders, project, name, source).files.values():
        try:
            found.add(hash_content(folders, entry))
        except Unreachable:
            raise
        except (ReconError, OSError):
            continue  # it is named when the folder is read
    return found
