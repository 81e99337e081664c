"""A draft as the text of recon.yaml and of a contract. A commented setting works once its `# ` is removed."""

import json
from typing import Any

import yaml

from recon_pipeline.core.records import JsonObject
from recon_pipeline.core.text import as_typed
from recon_pipeline.onboarding.draft import Draft, Outcomes
from recon_pipeline.onboarding.meanings import Kind
from recon_pipeline.onboarding.readings import Reading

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
_IS_REPRESENTATIVE = {
    Kind.VALUE: "Is a wrong answer as likely to get a row here as a right one? Not if wrong ones are thrown out first.",
    Kind.VERDICT: "Were the runs with a `{column}` chosen at random? Not if people look at the doubtful ones.",
    Kind.RATING: "Do pleased and displeased users give a `{column}` equally often? Rarely, if they may skip it.",
    Kind.MERGE: "Is a bad pull request as likely to be decided and listed as a good one? Not if bad ones stay open.",
}
_IS_COMPLETE = (
    "Is a ticket that went badly as likely to be in this export as any other? Not if it is filtered by status."
)
CHOICES_SHOWN = 3


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def as_yaml(value: Any, *, in_one_line: bool = False) -> str:
    # A name that reading would tidy is written with escapes, so that it still equals the run's.
    text = json.dumps(value, ensure_ascii=False)
    style: JsonObject = {"default_flow_style": in_one_line or None, "allow_unicode": as_typed(text) == text}
    return str(yaml.dump(value, Dumper=_Dumper, sort_keys=False, width=10_000, **style))


def setting(name: str, value: Any) -> str:
    return as_yaml({name: value}, in_one_line=True).strip()[1:-1]


def _comment(text: str) -> str:
    return f"# {' '.join(text.split())}"


def settings_text(draft: Draft, langsmith: str | None) -> str:
    text = ""
    if langsmith:
        text += as_yaml({"langsmith": {"projects": [langsmith]}})
        text += "  # write: [feedback, datasets, queue]   # nothing is written to LangSmith unless it is named here\n"
    if not (outcomes := draft.outcomes):
        return text + BLANK_SETTINGS[BLANK_SETTINGS.index("sources:") :]
    own = _source_lines(draft.reading, outcomes) if draft.reading else _question_lines(draft, outcomes)
    lines = [
        f"# How the rows of {outcomes.source} read. These are names of columns.",
        "sources:",
        f"  {setting(outcomes.source, {}).removesuffix(' {}')}",
        *(f"    {line}" for line in own),
    ]
    if draft.offers:
        lines.append("  # More that looks like truth. To use one, remove its # here and in the contract's `outcomes`.")
    shared = {name: value for name, value in outcomes.settings.items() if name != "representative"}
    shared |= {"folder": f"inbox/{outcomes.source}"} if outcomes.file_name else {}
    lines += [f"  # {setting(name, shared | reading.settings)}" for name, reading in draft.offers.items()]
    return text + "".join(f"{line}\n" for line in lines)


def _source_lines(reading: Reading, outcomes: Outcomes) -> list[str]:
    lines, source = [_comment(f"Note: {reading.caveat}.")] if reading.caveat else [], reading.source
    for name, value in (reading.settings | outcomes.settings).items():
        if name == "label" and source.so_far:
            lines.append(f'# With `so_far`, "{source.so_far}" counts only from an export made after the run\'s window.')
        if name == "timezone" and name not in outcomes.settings:
            lines.append(
                "# Guessed from the gap between rows and runs. A name such as Europe/Berlin follows summer time."
            )
        if name == "value" and isinstance(value, dict):
            lines += ["value:", *(f"  {setting(*field)}" for field in value.items())]
        elif name != "representative":
            lines.append(setting(name, value))
    if reading.has_one_side:
        return [*lines, "# `representative` does not apply: rows that all say the same are no sample of runs."]
    question = _IS_REPRESENTATIVE.get(reading.meaning.kind, _IS_COMPLETE).format(column=reading.meaning.column)
    answer = "representative: true" if outcomes.settings.get("representative") else "# representative: true"
    return [*lines, _comment(question), "# If so, these rows may speak for the runs that have none:", answer]


def _question_lines(draft: Draft, outcomes: Outcomes) -> list[str]:
    key = list(draft.join.key) or list(outcomes.columns.by_name)[:1]
    lines = [setting(name, value) for name, value in ({"key": key} | outcomes.settings).items()]
    lines.append("# Which column holds the truth? Nothing runs until one of these is kept.")
    for reading, reason in choices(draft):
        lines.append(_comment(f"Not chosen, as {reason}:"))
        own: JsonObject = {
            name: one for name, one in reading.settings.items() if name not in {"key", *outcomes.settings}
        }
        lines += [f"# {setting(name, value)}" for name, value in own.items()]
    return [
        *lines,
        "# Your own:",
        "# label: {column: COLUMN, right: [WORD], wrong: [WORD]}",
        "# value: {FIELD: COLUMN}",
    ]


def choices(draft: Draft) -> list[tuple[Reading, str]]:
    """Of the readings that were passed over, the best for each column."""
    best: dict[str, tuple[Reading, str]] = {}
    for reading, reason in draft.passed_over:
        best.setdefault(reading.meaning.column, (reading, reason))
    return list(best.values())[:CHOICES_SHOWN]


def contract_text(draft: Draft) -> str:
    contract = draft.contract
    lines = ["# The root runs that this contract judges.", setting("runs", contract["runs"])]
    if draft.noticed and "conversation" in contract:
        lines.append("# Turns with one value at `by` are judged and settled as one, until a gap longer than `idle`.")
        lines.append(draft.noticed.line)
    if contract["map"]:
        lines += ["# Where things are in a run. `recon check` shows what each path finds.", "map:"]
        lines += [f"  {setting(*slot)}" for slot in contract["map"].items()]
    lines += ["# Checks that need no truth. A pass is not verified.", "checks:"]
    lines += [f"  {setting(*check)}" for check in contract["checks"].items()]
    lines += [f"  # {name}: {{use: {use}}}   # off: {reason}" for name, (use, reason) in draft.checks_off.items()]
    if "conversation" in contract:
        lines.append("  # resolved: {use: llm_resolution, model: MODEL}   # calls a model, once a conversation is idle")
    if draft.outcomes:
        lines.append("# The truth to wait for: a source of recon.yaml, the run's key, and how long it may take.")
        lines += ["# The first that says right or wrong decides."] * bool(draft.offers)
        lines += ["outcomes:", *_expectation_lines(draft, draft.outcomes.source)]
    lines += ["# Where runs with a verified answer are collected.", f"dataset: {draft.name}-verified"]
    return "".join(f"{line}\n" for line in lines)


def _expectation_lines(draft: Draft, source: str) -> list[str]:
    def line(name: str, reading: Reading | None) -> str:
        return f"- {as_yaml(draft.expectation(name, reading), in_one_line=True).strip()}"

    # "Nothing has happened" must not outrank bad news from another column.
    is_weak = draft.reading is not None and draft.reading.meaning.kind in (Kind.REOPENING, Kind.MISHAP, Kind.RATING)
    ahead = [name for name, one in draft.offers.items() if is_weak and one.has_one_side]
    offered = {name: f"  # {line(name, reading)}" for name, reading in draft.offers.items()}
    return [*map(offered.pop, ahead), f"  {line(source, draft.reading)}", *offered.values()]
