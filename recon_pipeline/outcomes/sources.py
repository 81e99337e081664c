"""Recording each source's settings, and following a source that is renamed."""

from collections.abc import Mapping
from contextlib import suppress

from recon_pipeline.config.settings import Project
from recon_pipeline.config.sources import Source
from recon_pipeline.core.files import hash_inbox_file, inbox_files
from recon_pipeline.core.records import Problem, Report
from recon_pipeline.ledger import Batch, Ledger, Row
from recon_pipeline.outcomes.recording import settings_text


def record_sources(ledger: Ledger, project: Project, sources: Mapping[str, Source]) -> Report:
    settings = {name: settings_text(source) for name, source in sources.items()}
    with ledger.write("sources") as batch:
        recorded = batch.pairs("SELECT source, settings FROM current_sources")
        report = _follow_renames(batch, project, recorded, settings)
        fair = batch.column("SELECT source FROM current_sources WHERE representative")
        batch.append(
            "sources",
            [
                {"source": name, "kind": one.kind, "settings": settings[name], "representative": one.representative}
                for name, one in sources.items()
                if settings[name] != recorded.get(name) or one.representative != (name in fair)
            ],
        )
    return report


def _follow_renames(batch: Batch, project: Project, recorded: Mapping[str, str], settings: Mapping[str, str]) -> Report:
    """A source is renamed if its name goes as one new name comes, with its settings or with one of its files."""
    known = batch.rows("FROM source_names")
    latest: dict[str, Row] = {
        name: {"source": name, "since": 0, "through": None, "renamed_to": name} for name in recorded
    }
    for row in sorted(known, key=lambda row: row["since"]):
        reused = {"since": row["through"], "through": None, "renamed_to": row["source"]}
        latest[row["source"]] = row if row["through"] is None else row | reused
    active = [name for name, row in latest.items() if row["renamed_to"] == name]
    gone, new = [name for name in active if name not in settings], [name for name in settings if name not in active]

    def is_heir(name: str, old: str) -> bool:
        return settings[name] == recorded[old] or _has_a_file_of(batch, project, name, old)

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


def _has_a_file_of(batch: Batch, project: Project, name: str, old: str) -> bool:
    read = batch.column(
        "SELECT content_hash FROM file_readings SEMI JOIN outcome_rows USING (batch) WHERE source = $old", old=old
    )
    with suppress(OSError):  # it is named when the folder is read
        paths = inbox_files(project.inbox / name).values()
        return any(hash_inbox_file(path, project.file_hashes) in read for path in paths)
    return False
