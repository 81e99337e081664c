"""`recon init`: a project's folders and ledger, with the samples in its inbox and the drafts beside it."""

import re
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from recon_pipeline.config.settings import RUNS_FOLDER, Project
from recon_pipeline.config.sql_source import Sql
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.files import written_whole
from recon_pipeline.core.folders import Folders, copy_into, make_folder
from recon_pipeline.core.records import JsonObject, Report
from recon_pipeline.formats.tables import read_table
from recon_pipeline.ledger import Ledger
from recon_pipeline.onboarding.choosing import choose_draft
from recon_pipeline.onboarding.columns import Columns
from recon_pipeline.onboarding.draft import Outcomes, as_name
from recon_pipeline.onboarding.draft_report import tell
from recon_pipeline.onboarding.draft_text import BLANK_CONTRACT, BLANK_SETTINGS, contract_text, settings_text
from recon_pipeline.onboarding.joining import find_join
from recon_pipeline.onboarding.key_preview import read_sources
from recon_pipeline.onboarding.samples import Sample, stretches
from recon_pipeline.outcomes.sql.database import Database

ENOUGH_KEYS = 1_000


class Started(NamedTuple):
    report: Report
    states: dict[str, dict[str, int]]
    """What the drafted contract makes of the sample."""


def initialise(
    project: Project,
    runs: Path | None,
    outcomes: Path | Sql | None,
    langsmith: str | None,
    *,
    representative: bool = False,
) -> Started:
    report, states = Started(Report(), {})
    if representative and not outcomes:
        raise ReconError("--representative is about a source: give --outcomes FILE or --sql QUERY too")
    if runs or langsmith:
        report, states = _draft(project, runs, outcomes, langsmith, {"representative": True} if representative else {})
    elif outcomes:
        raise ReconError("outcomes need runs to be matched with: give --runs FILE or --langsmith PROJECT too")
    elif not project.settings_file.exists():
        _write(project.settings_file, BLANK_SETTINGS)
        _write(project.root / "contracts" / "example.yaml.txt", BLANK_CONTRACT)
        report.notes.append("Wrote recon.yaml and contracts/example.yaml.txt. Edit them, then try `recon check`.")
    make_folder(project.inbox / RUNS_FOLDER)
    if not (project.root / ".gitignore").exists():
        _write(project.root / ".gitignore", ".recon/\ninbox/\nreview-*.xlsx\nreport.html\n")
    if not project.ledger_file.exists():
        Ledger(project.ledger_file).create()
        report.notes.insert(0, f"Started a ledger in {project.home}.")
    report.notes = report.notes or ["This project is set up already; nothing was changed."]
    return Started(report, states)


def _write(path: Path, text: str) -> None:
    with written_whole(path) as draft:
        draft.write_text(text, encoding="utf-8")


def _draft(
    project: Project, runs: Path | None, outcomes: Path | Sql | None, langsmith: str | None, given: JsonObject
) -> Started:
    if project.settings_file.exists() and project.settings_file.read_bytes() != BLANK_SETTINGS.encode():
        raise ReconError(
            f"{project.settings_file} exists, and is not overwritten. Draft in another folder with --project."
        )
    rows = None
    if outcomes:
        rows = _of_query(outcomes, project, given) if isinstance(outcomes, Sql) else _of_file(outcomes, given)
    draft = choose_draft(_sample(runs, langsmith, rows), rows, langsmith or "app")
    contract_file = project.root / "contracts" / f"{draft.name}.yaml"
    if contract_file.exists():
        raise ReconError(f"{contract_file} exists, and is not overwritten")

    report = Report(notes=[f"Drafted recon.yaml and contracts/{draft.name}.yaml from {draft.runs:,} runs."])
    for file, folder in ((runs, RUNS_FOLDER), (outcomes, rows and rows.source)):
        if isinstance(file, Path) and isinstance(folder, str):
            copy_into(project.inbox / folder, file)
            report.notes.append(f"Copied {file.name} to inbox/{folder}. Put later files of its kind there too.")
    _write(project.settings_file, settings_text(draft, langsmith))
    _write(contract_file, contract_text(draft))
    if draft.reading:  # only some of the file's rows were tried
        with Folders() as folders:
            read_sources(project, folders, project.load_settings().sources, report)
    return Started(report + tell(draft), {draft.name: draft.states} if draft.reading or not rows else {})


def _of_file(file: Path, given: JsonObject) -> Outcomes:
    source = as_name(re.sub(r"([_ -](until|before|to)(?=[_ -]\d)|[\d_ -])+$", "", file.name.partition(".")[0]))
    try:
        return Outcomes(source, Columns.of(read_table(file.name, file.read_bytes(), None)), given, file.name)
    except ReconError as error:
        raise ReconError(f"{file}: {error}") from None


def _of_query(sql: Sql, project: Project, given: JsonObject) -> Outcomes:
    """Named after its first table. The whole result is read, since its first rows may be older than any run."""
    if not (result := Database.of(sql, project.root, "UTC").fetch(sql.query)).rows:
        raise ReconError("the query returns no row to draft from")
    table = re.search(r"""\bfrom\s+(?:[\w"`]+\.)*["`]?(\w+)""", sql.query, re.IGNORECASE)
    settings = {"sql": sql.model_dump(exclude_defaults=True)} | given
    return Outcomes(as_name(table[1] if table else "outcomes"), Columns.of(result), settings)


def _sample(runs: Path | None, langsmith: str | None, outcomes: Outcomes | None) -> Sample:
    try:
        sample = _stretch_with_rows(runs, outcomes) if runs else Sample()
    except ReconError as error:
        raise ReconError(f"{runs}: {error}") from None
    if langsmith:
        sample.add_project(langsmith, timedelta(days=180))
    if not sample.traces():
        raise ReconError(f"{runs or langsmith} holds no root run to draft from")
    return sample


def _stretch_with_rows(runs: Path, outcomes: Outcomes | None) -> Sample:
    """Of a long export, the outcomes may be about the end only."""
    best, most = Sample(), -1
    for sample in stretches(runs):
        if not outcomes or not sample.is_partial:
            return sample
        keys = find_join([trace.root for trace in sample.traces()], outcomes.columns).keys_matched
        if keys > most:
            best, most = sample, keys
        if most >= min(ENOUGH_KEYS, outcomes.columns.length / 2):
            break
    return best
