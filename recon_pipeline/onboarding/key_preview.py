"""How well a source's keys meet a sample of runs, with the misses beside their nearest neighbours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rapidfuzz import fuzz, process

from recon_pipeline.config.sources import Source
from recon_pipeline.contracts.snapshot import Expectation
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.files import inbox_files
from recon_pipeline.core.records import JsonObject, OutcomeRow, Problem, Report, key_digests
from recon_pipeline.engine.mapping import find_key
from recon_pipeline.formats.tables import check_bytes, coverage, read_outcomes
from recon_pipeline.formats.traces.trace import Trace
from recon_pipeline.outcomes.inbox import stray_files
from recon_pipeline.outcomes.recording import row_warnings

LATEST_FILES = 30
MISSES_SHOWN = 5


@dataclass
class KeyPreview:
    source: str
    paths: list[str]
    runs_with_key: int
    example: str | None
    keys_in_files: int | None = None
    """None if the source has no file yet."""
    keys_matched: int = 0
    runs_matched: int = 0
    misses: dict[str, str | None] = field(default_factory=dict)
    """Keys in the files that no run has, each with the nearest that one does."""
    values: dict[str, JsonObject] = field(default_factory=dict)
    """By the id of the run that each would be compared with."""


def read_sources(inbox: Path, sources: Mapping[str, Source], report: Report) -> dict[str, list[OutcomeRow]]:
    report.warnings += stray_files(inbox, sources)
    rows: dict[str, list[OutcomeRow]] = {}
    for source_name, source in sources.items():
        for name, path in list(inbox_files(inbox / source_name).items())[-LATEST_FILES:]:
            place = f"inbox/{source_name}/{name}"
            try:
                check_bytes(path.stat().st_size, "the file")
                if source.covers:
                    coverage(name, source)
                read = list(read_outcomes(name, path.read_bytes(), source))
            except (ReconError, OSError) as error:
                report.problems.append(Problem(place, str(error)))
                continue
            report.warnings += row_warnings(place, read, len(read))
            rows.setdefault(source_name, []).extend(row for row in read if row.kind in ("stated", "conflict"))
    return rows


def preview_keys(outcome: Expectation, traces: Sequence[Trace], rows: Sequence[OutcomeRow] | None) -> KeyPreview:
    keyed = {trace.root["id"]: key for trace in traces if (key := find_key(outcome.key, trace.root))}
    run_keys = {key_digests(key)[1]: ", ".join(key) for key in keyed.values()}
    preview = KeyPreview(outcome.source, outcome.key, len(keyed), next(iter(run_keys.values()), None))
    if rows is None:
        return preview
    by_key = {key_digests(row.key)[1]: row for row in rows}
    matched = {run_id: row for run_id, key in keyed.items() if (row := by_key.get(key_digests(key)[1]))}
    preview.keys_in_files, preview.keys_matched = len(by_key), len(by_key.keys() & run_keys.keys())
    preview.runs_matched = len(matched)
    preview.values = {run_id: row.value for run_id, row in matched.items() if row.value}
    lonely_runs = [text for key, text in run_keys.items() if key not in by_key]
    for row in [row for key, row in by_key.items() if key not in run_keys][:MISSES_SHOWN]:
        text = ", ".join(row.key or ())
        nearest = process.extractOne(
            text, lonely_runs or list(run_keys.values()), scorer=fuzz.WRatio, processor=str.casefold
        )
        preview.misses[text] = nearest[0] if nearest else None
    return preview
