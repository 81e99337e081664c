"""What `recon init` says about its draft."""

from recon_pipeline.core.records import Problem, Report
from recon_pipeline.onboarding.draft import Draft, Outcomes
from recon_pipeline.onboarding.draft_text import as_yaml, choices
from recon_pipeline.onboarding.readings import Reading

COLUMNS_NAMED = 40


def tell(draft: Draft) -> Report:
    report = Report()
    if draft.noticed and "conversation" in draft.contract:
        report.notes.append(f"{draft.noticed}. The contract takes each as a whole: `{draft.noticed.line}`.")
    elif draft.noticed:
        report.notes.append(f"{draft.noticed}. The truth is about single turns, so the contract has no `conversation`.")
    if draft.outcomes:
        report += _of_source(draft, draft.outcomes)
    off = "".join(f" Left off: {name}, as {reason}." for name, (_, reason) in draft.checks_off.items())
    report.notes.append(f"Checks: {', '.join(['completed', *draft.contract['checks']])}.{off}")
    return report


def _of_source(draft: Draft, outcomes: Outcomes) -> Report:
    join = draft.join
    if not join.key:
        cause = "no column shares a value with the runs. Set `key` here and in recon.yaml, and say what is the truth"
        return Report(problems=[Problem("the contract's outcomes", cause)])
    joined = ", ".join(f"column `{column}` = {path}" for column, path in join.key.items())
    report = Report(notes=[f"Key: {joined}. It finds a row for {len(join.matches):,} of {len(join.roots):,} runs."])
    if any(path.startswith("outputs") for path in join.key.values()):
        cause = "the key is in the model's own output, so a run that gets it wrong finds no row. Put it in the metadata"
        report.warnings.append(Problem(draft.name, cause))
    passed_over = [
        f"Not chosen: `{reading.meaning.column}`, as {reason}."
        for reading, reason in choices(draft)
        if not draft.reading or reading.meaning.column != draft.reading.meaning.column
    ]
    report.notes += passed_over
    if draft.reading:
        return report + _of_reading(draft, draft.reading, outcomes)
    names = ", ".join(list(outcomes.columns.by_name)[:COLUMNS_NAMED])
    cause = f"say which column holds the truth; nothing runs until then. There are: {names}"
    return report + Report(problems=[Problem("recon.yaml", cause)])


def _of_reading(draft: Draft, reading: Reading, outcomes: Outcomes) -> Report:
    said = as_yaml(
        {name: value for name, value in reading.settings.items() if name not in ("key", "sql")}, in_one_line=True
    ).strip()
    report = Report(notes=[f"Truth: {said}", f"Window: {reading.within}, as {reading.why_within}."])
    if draft.offers:
        columns = ", ".join(f"`{one.meaning.column}`" for one in draft.offers.values())
        report.notes.append(f"More that looks like truth is ready to uncomment: {columns}.")
    cautions = [reading.caveat] if reading.caveat else []
    if "timezone" in reading.settings:
        cautions.append("its times are whole hours off the runs', so `timezone` is a guess. Put in your zone's name")
    if outcomes.settings.get("representative") and reading.has_one_side:
        cautions.append("--representative is left out, as all its rows say the same and are no sample of runs")
    report.warnings += [Problem(outcomes.source, caution) for caution in cautions]
    return report
