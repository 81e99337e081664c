"""Recording each source's settings, and following a source that is renamed."""

from collections.abc import Mapping

from recon_pipeline.config.sources import Source
from recon_pipeline.core.records import Problem, Report
from recon_pipeline.ledger import Batch, Ledger
from recon_pipeline.outcomes.recording import settings_text


def record_sources(ledger: Ledger, sources: Mapping[str, Source]) -> Report:
    settings = {name: settings_text(source) for name, source in sources.items()}
    with ledger.write("sources") as batch:
        recorded = batch.pairs("SELECT source, settings FROM current_sources")
        report = _follow_renames(batch, recorded, settings)
        changed = [name for name in sources if settings[name] != recorded.get(name)]
        batch.append("sources", [{"source": n, "kind": sources[n].kind, "settings": settings[n]} for n in changed])
    return report


def _follow_renames(batch: Batch, recorded: Mapping[str, str], settings: Mapping[str, str]) -> Report:
    """A source is renamed if its name is gone, and one new name has exactly its settings."""
    report, former = Report(), batch.pairs("FROM renamed_sources")
    gone = [name for name in recorded if name not in settings and name not in former]
    new = [name for name in settings if name not in recorded or name in former]
    renames = {name: name for name in new if name in former}
    for old in gone if new else ():
        heirs = [name for name in new if settings[name] == recorded[old]]
        if len(heirs) == 1 and [recorded[name] for name in gone].count(recorded[old]) == 1:
            renames |= dict.fromkeys([old, *(name for name in former if former[name] == old)], heirs[0])
            report.notes.append(f"The source {old} is now {heirs[0]}, with all that was read from it.")
        else:
            cause = "it is gone from recon.yaml. Its rows stay, for the runs whose snapshot names it"
            report.warnings.append(Problem(f"source {old}", cause))
    batch.append("source_renames", [{"source": old, "renamed_to": name} for old, name in renames.items()])
    return report
