"""How well a source's keys meet a sample of runs, with the misses beside their nearest neighbours."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from rapidfuzz import fuzz, process

from recon_pipeline.config.settings import Project
from recon_pipeline.config.sources import Source
from recon_pipeline.config.sql_source import SqlSource
from recon_pipeline.contracts.snapshot import Expectation
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.folders import Entry, Folders
from recon_pipeline.core.keys import MAX_INPUTS_OF_A_KEY, key_digests
from recon_pipeline.core.records import JsonObject, OutcomeRow, Problem, Report, hash_json
from recon_pipeline.core.times import utc_now
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.formats.tables import check_bytes, coverage, read_outcomes
from recon_pipeline.outcomes.inbox import preview_files, stray_files
from recon_pipeline.outcomes.reading import rejecting_future, row_warnings
from recon_pipeline.outcomes.sql.reading import query_outcomes
from recon_pipeline.reporting.early_rows import LEAST_SWAP, EarlyRows

LATEST_FILES = 30
MISSES_SHOWN = 5


@dataclass
class KeyPreview:
    source: str
    paths: list[str]
    runs_with_key: int
    example: str | None
    rows: int = 0
    """Without those that repeat another."""
    rows_matched: int = 0
    runs_matched: int = 0
    early: EarlyRows | None = None
    misses: dict[str, str | None] = field(default_factory=dict)
    """Keys in the files that no run has, each with the nearest that one does."""
    shared: dict[str, int] = field(default_factory=dict)
    """Keys of values that are no evidence, each with the number of different inputs that have it."""
    values: dict[str, JsonObject] = field(default_factory=dict)
    """By the id of the run that each would be compared with."""


def read_sources(
    project: Project, folders: Folders, sources: Mapping[str, Source], report: Report
) -> dict[str, list[OutcomeRow]]:
    report.warnings += stray_files(folders, project, sources)
    rows: dict[str, list[OutcomeRow]] = {}
    for source_name, source in sources.items():
        for place, read in _latest_deliveries(project, folders, source_name, source, report):
            try:
                found = list(rejecting_future(read(), utc_now()))
            except (ReconError, OSError) as error:
                report.problems.append(Problem(place, str(error)))
                continue
            report.warnings += row_warnings(place, found, len(found))
            rows.setdefault(source_name, []).extend(row for row in found if row.kind in ("stated", "conflict"))
    return rows


def _latest_deliveries(
    project: Project, folders: Folders, source_name: str, source: Source, report: Report
) -> list[tuple[str, Callable[[], Iterable[OutcomeRow]]]]:
    if isinstance(source, SqlSource):
        return [(f"source {source_name}", partial(query_outcomes, source, project.root))]

    def read(name: str, entry: Entry) -> Iterable[OutcomeRow]:
        check_bytes(entry.size, "the file")
        if source.covers:
            coverage(name, source)
        return read_outcomes(name, folders.path(entry).read_bytes(), source)

    files = list(preview_files(folders, project, source_name, source, report).items())[-LATEST_FILES:]
    return [(f"inbox/{source_name}/{name}", partial(read, name, entry)) for name, entry in files]


def preview_keys(
    outcome: Expectation, source: Source, runs: Sequence[Evidence], rows: Sequence[OutcomeRow] | None
) -> KeyPreview:
    keyed = {run.roots[0]["id"]: keys for run in runs if (keys := _keys(run, outcome.key))}
    run_keys = {key_digests(key)[1]: ", ".join(key) for keys in keyed.values() for key in keys}
    preview = KeyPreview(outcome.source, outcome.key, len(keyed), next(iter(run_keys.values()), None))
    if rows is None:
        return preview
    by_key = {key_digests(row.key)[1]: row for row in rows}
    crowded = _crowded_keys(runs, keyed) if source.kind == "value" and not source.shared_key else {}
    preview.shared = {run_keys[key]: inputs for key, inputs in crowded.items() if key in by_key}
    _match(preview, source, runs, keyed, rows, crowded)
    lonely_runs = [text for key, text in run_keys.items() if key not in by_key]
    for row in [row for key, row in by_key.items() if key not in run_keys][:MISSES_SHOWN]:
        text = ", ".join(row.key or ())
        nearest = process.extractOne(
            text, lonely_runs or list(run_keys.values()), scorer=fuzz.WRatio, processor=str.casefold
        )
        preview.misses[text] = nearest[0] if nearest else None
    return preview


def _match(
    preview: KeyPreview,
    source: Source,
    runs: Sequence[Evidence],
    keyed: Mapping[str, list[list[str]]],
    rows: Sequence[OutcomeRow],
    crowded: Mapping[str | None, int],
) -> None:
    """By the rules of settling: a value reaches every run with its key, and other rows the last run before them."""
    starts = {run.roots[0]["id"]: datetime.fromisoformat(run.roots[0]["start_time"]) for run in runs}
    in_runs: dict[str | None, dict[str | None, list[str]]] = defaultdict(lambda: defaultdict(list))
    for run_id, keys in keyed.items():
        for exact, folded in map(key_digests, keys):
            in_runs[folded][exact].append(run_id)
    said = [(row, *key_digests(row.key)) for row in {row.fingerprint: row for row in rows}.values()]
    spellings = Counter(folded for _, folded in {(exact, folded) for _, exact, folded in said})
    reached, early, with_run, now = set(), [], 0, utc_now()
    for row, exact, folded in said:
        own = in_runs.get(folded, {})
        fitting = next(iter(own.values())) if len(own) == 1 == spellings[folded] else own.get(exact, [])
        if not fitting or folded in crowded:
            continue
        with_run, seen_at = with_run + 1, row.observed_at or now
        if source.kind == "value":
            reached.update(fitting)
            preview.values |= dict.fromkeys(fitting, row.value) if row.value else {}
        elif before := [run_id for run_id in fitting if starts[run_id] <= seen_at]:
            reached.add(max(before, key=starts.__getitem__))
        else:
            early.append((min(map(starts.__getitem__, fitting)) - seen_at, seen_at.day))
    preview.rows, preview.rows_matched, preview.runs_matched = len(said), with_run - len(early), len(reached)
    if early:
        swapped = sum(gap > LEAST_SWAP and day <= 12 for gap, day in early)
        preview.early = EarlyRows(len(early), with_run, max(early)[0], swapped)


def _keys(run: Evidence, paths: list[str]) -> list[list[str]]:
    """Those that a row is matched by. Each turn's id is its conversation's."""
    if isinstance(run, Conversation) and "id" in paths:
        return run.keys(paths)
    return [key] if (key := run.key(paths)) else []


def _crowded_keys(runs: Sequence[Evidence], keyed: Mapping[str, list[list[str]]]) -> dict[str | None, int]:
    inputs: dict[str | None, set[str]] = defaultdict(set)
    for run in runs:
        for key in keyed.get(run_id := run.roots[0]["id"], ()):
            inputs[key_digests(key)[1]].add(hash_json(run.example_inputs or run_id))
    return {key: len(found) for key, found in inputs.items() if len(found) > MAX_INPUTS_OF_A_KEY}
