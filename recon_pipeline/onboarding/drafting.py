"""`recon init`: a project's folders and ledger, and first drafts of recon.yaml and a contract."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import yaml

from recon_pipeline.config.settings import REVIEW_FOLDER, RUNS_FOLDER, Project
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.files import written_whole
from recon_pipeline.core.folders import copy_into, make_folder
from recon_pipeline.core.records import JsonObject, Problem, Report
from recon_pipeline.core.text import as_typed
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.formats.tables import read_table
from recon_pipeline.formats.traces.trace import Trace
from recon_pipeline.ledger import Ledger
from recon_pipeline.onboarding.conversations import Noticed, Truth, notice
from recon_pipeline.onboarding.inference import Columns, Guess, answer_among_turns, guess_join
from recon_pipeline.onboarding.samples import Sample

BLANK_SETTINGS = """\
# Where runs come from, and how the files in inbox/SOURCE read.

# langsmith:
#   projects: [my-agent]
#   write: [feedback, datasets, queue]

sources:
#  accounting:
#    key: [Invoice No]
#    observed_at: Booked on
#    value:
#      total: {column: Amount, type: decimal}
"""
BLANK_CONTRACT = """\
# Save this as contracts/NAME.yaml once it describes your runs.
runs: {name: my_root_run}
map:
  answer: outputs
  release: metadata.model
checks:
  shape: {use: json_schema, schema: {type: object, required: [total]}}
outcomes:
  - {source: accounting, key: [metadata.invoice_no], within: 14d}
dataset: my-verified-runs
"""
REPRESENTATIVE = "    # representative: true   # only if getting a row does not depend on whether the run was right\n"
TRUTH_CHOICES = """\
    # Which column holds the truth? Keep one of these:
    # label: {column: COLUMN, right: [WORD]}
    # value: {FIELD: COLUMN}
"""
_EXPLANATIONS = {
    "runs": "The root runs that this contract judges.",
    "conversation": "Turns with one value at `by` are judged and settled as one, until a gap longer than `idle`.",
    "map": "Where things are in a run. `recon check` shows what each path finds.",
    "outcomes": "The truth to wait for: a source of recon.yaml, the run's key, and how long it may take.",
    "dataset": "Where runs with a verified answer are collected.",
}
_RELEASE_NAMES = ("release", "version", "model", "ls_model_name", "prompt_version", "revision_id", "service.version")
_CASE_NAMES = ("document_id", "case_id", "task_id")


def initialise(project: Project, runs: Path | None, outcomes: Path | None, langsmith: str | None) -> Report:
    report = Report()
    if runs or langsmith:
        report = _draft(project, runs, outcomes, langsmith)
    elif outcomes:
        raise ReconError("--outcomes needs runs to be matched with: give --runs FILE or --langsmith PROJECT too")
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
    return report if report.notes else Report(notes=["This project is set up already; nothing was changed."])


def _write(path: Path, text: str) -> None:
    with written_whole(path) as draft:
        draft.write_text(text, encoding="utf-8")


def _draft(project: Project, runs: Path | None, outcomes: Path | None, langsmith: str | None) -> Report:
    if project.settings_file.exists() and project.settings_file.read_bytes() != BLANK_SETTINGS.encode():
        raise ReconError(
            f"{project.settings_file} exists, and is not overwritten. Draft in another folder with --project."
        )
    traces = _sample(runs, langsmith)
    columns = _columns(outcomes) if outcomes else {}
    guess = guess_join([trace.root for trace in traces], columns)
    roots = [root for root, _ in guess.pairs] or [trace.root for trace in traces]
    names = [
        name for name, _ in Counter(root.get("name") for root in roots).most_common(None if guess.pairs else 1) if name
    ]
    name = _as_name(names[0] if len(names) == 1 else langsmith or "app")
    source = (
        _as_name(re.sub(r"[\d_ -]+$", "", Path(outcomes.name.removesuffix(".gz").removesuffix(".zip")).stem))
        if outcomes
        else None
    )
    contract_file = project.root / "contracts" / f"{name}.yaml"
    if contract_file.exists():
        raise ReconError(f"{contract_file} exists, and is not overwritten")

    report = Report(notes=[f"Drafted recon.yaml and contracts/{name}.yaml from {len(traces):,} runs."])
    for file, folder in ((runs, RUNS_FOLDER), (outcomes, source)):
        if file and folder:
            copy_into(project.inbox / folder, file)
            report.notes.append(f"Copied {file.name} to inbox/{folder}. Put later files of its kind there too.")
    _write(project.settings_file, _settings_text(langsmith, source, guess, columns))
    selected = [trace for trace in traces if not names or trace.root.get("name") in names]
    noticed = notice(selected, _truths(guess))
    drafted = noticed if noticed and not noticed.is_truth_per_turn else None
    if drafted:
        guess.answer = answer_among_turns(guess, columns)
        report.notes.append(f"{drafted}. The contract takes each as a whole: `{drafted.line}`.")
    elif noticed:
        report.notes.append(f"{noticed}. The truth is about single turns, so the contract has no `conversation`.")
    _write(contract_file, _contract_text(name, names, source, guess, selected, drafted))
    return (
        report
        + (_tell(guess, len(traces), columns) if outcomes else Report())
        + Report(notes=["Read the two drafts, then try `recon check`."])
    )


def _truths(guess: Guess) -> list[Truth]:
    matched = {root["id"] for root, _ in guess.pairs}
    truth = Truth(list(guess.key.values()), "value" in guess.truth, lambda root: root["id"] in matched)
    return [truth] if guess.key else []


def _sample(runs: Path | None, langsmith: str | None) -> list[Trace]:
    sample = Sample()
    try:
        if runs:
            sample.add_export(runs)
    except ReconError as error:
        raise ReconError(f"{runs}: {error}") from None
    if langsmith:
        sample.add_project(langsmith, timedelta(days=180))
    if not (traces := sample.traces()):
        raise ReconError(f"{runs or langsmith} holds no root run to draft from")
    return traces


def _columns(outcomes: Path) -> Columns:
    try:
        table = read_table(outcomes.name, outcomes.read_bytes(), None)
        return {str(name): table.column(name) for name in table.header if name}
    except ReconError as error:
        raise ReconError(f"{outcomes}: {error}") from None


def _as_name(text: str) -> str:
    name = re.sub(r"\W+", "_", text).strip("_").lower()[:60]
    return name if name not in ("", RUNS_FOLDER, REVIEW_FOLDER) else f"{name}_truth".lstrip("_")


def _yaml(value: Any) -> str:
    # A name that reading would tidy is written with escapes, so that it still equals the run's.
    text = json.dumps(value, ensure_ascii=False)
    is_plain = as_typed(text) == text
    return yaml.safe_dump(value, sort_keys=False, default_flow_style=None, allow_unicode=is_plain, width=100)


def _settings_text(langsmith: str | None, source: str | None, guess: Guess, columns: Columns) -> str:
    text = ""
    if langsmith:
        text += _yaml({"langsmith": {"projects": [langsmith]}})
        text += "  # write: [feedback, datasets, queue]   # nothing is written to LangSmith unless it is named here\n"
    if not source:
        return text + BLANK_SETTINGS[BLANK_SETTINGS.index("sources:") :]
    settings = {
        "key": list(guess.key or columns)[: len(guess.key) or 1],
        "observed_at": guess.observed_at,
        **guess.truth,
    }
    text += f"# How the files in inbox/{source} read. These are names of columns.\n"
    text += _yaml({"sources": {source: {name: value for name, value in settings.items() if value}}})
    return text + (REPRESENTATIVE if guess.truth else TRUTH_CHOICES)


def _contract_text(
    name: str, run_names: list[str], source: str | None, guess: Guess, traces: Sequence[Trace], turns: Noticed | None
) -> str:
    present = {key for trace in traces for key in trace.root["metadata"]}
    paths = {
        "answer": guess.answer,
        "case": [f"metadata.{key}" for key in _CASE_NAMES if key in present][:1],
        "release": [f"metadata.{key}" for key in _RELEASE_NAMES if key in present],
    }
    contract: JsonObject = {
        "runs": {"name": run_names} if run_names else {},
        "conversation": turns,
        "map": {slot: path for slot, path in paths.items() if path},
        "outcomes": [{"source": source, "key": list(guess.key.values()) or ["CHANGE_ME"], "within": "14d"}]
        if source
        else [],
        "dataset": f"{name}-verified",
    }
    one_liners = {"conversation": turns and turns.line, "dataset": f"dataset: {contract['dataset']}"}
    parts = [
        f"# {_EXPLANATIONS[key]}\n" + (f"{one_liners[key]}\n" if key in one_liners else _yaml({key: value}))
        for key, value in contract.items()
        if value or key == "runs"
    ]
    heading = "# Checks that need no truth. Remove the # to use them.\n# checks:\n"
    return "".join(parts) + heading + "".join(f"#   {line}\n" for line in _suggested_checks(guess, traces, turns))


def _suggested_checks(guess: Guess, traces: Sequence[Trace], turns: Noticed | None) -> list[str]:
    evidence: list[Evidence] = (
        [Conversation(one) for one in turns.conversations[-50:]] if turns else [Evidence(one) for one in traces[:50]]
    )
    suggestions = ["no_leaks: {use: leaks}"]
    if any(run.tool_calls for run in evidence):
        suggestions.append("tools_work: {use: tool_errors}")
    if any(run.context for run in evidence):
        suggestions.append(
            "in_source: {use: values_in_source}" if guess.answer else "grounded: {use: lexical_grounding}"
        )
    if turns:
        suggestions.append(
            "resolved: {use: llm_resolution, model: MODEL}   # calls a model, once a conversation is idle"
        )
    return suggestions


def _tell(guess: Guess, runs: int, columns: Columns) -> Report:
    report = Report()
    if guess.key:
        joined = ", ".join(f"column `{column}` = {path}" for column, path in guess.key.items())
        report.notes.append(f"Key: {joined}. It finds a row for {len(guess.pairs):,} of {runs:,} runs.")
    else:
        cause = "no column shares a value with the runs. Set `key` here and in recon.yaml"
        report.problems.append(Problem("the contract's outcomes", cause))
    if guess.truth:
        report.notes.append(
            f"Truth: {yaml.safe_dump(guess.truth, default_flow_style=True, width=10_000, allow_unicode=True).strip()}"
        )
    else:
        report.problems.append(
            Problem("recon.yaml", f"say which column holds the truth. There are: {', '.join(columns)}")
        )
    return report
