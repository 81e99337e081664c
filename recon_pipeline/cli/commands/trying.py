"""The command that scores a contract's checks before they are pinned."""

from pathlib import Path
from typing import Annotated

import typer

from recon_pipeline.cli.app import LOOK, JsonOption, ProjectOption, app, ledger_of
from recon_pipeline.cli.printing import exit_on_problems, say_report, show_json
from recon_pipeline.config.settings import Project
from recon_pipeline.core.records import Report


@app.command("try", rich_help_panel=LOOK)
def try_(
    contract: str,
    file: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="An edited copy of its file, where no job pins it."),
    ] = None,
    sample: Annotated[
        int, typer.Option(min=40, max=20_000, help="If more runs have truth, use a sample of so many.")
    ] = 2_000,
    ask_model: Annotated[
        bool, typer.Option("--ask-model", help="Pay for the judge calls that are not cached, within both caps.")
    ] = False,
    max_calls: Annotated[int, typer.Option(min=1, help="The most calls that --ask-model pays for.")] = 300,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score the checks in a contract's file on settled runs, beside those in force. Nothing is pinned."""
    from recon_pipeline.cli.trial_view import show_trial
    from recon_pipeline.contracts.loading import load_contracts, load_draft
    from recon_pipeline.risk.trying.trial import try_checks

    located = Project.locate(project)
    settings = located.load_settings()
    today = load_contracts(located.root, settings.sources).named(contract)
    if file:
        today = load_draft(contract, file, located.root, settings.sources)
    trial = try_checks(ledger_of(project), today, settings.judges, most=sample, max_calls=max_calls, may_pay=ask_model)
    if as_json:
        show_json(trial)
    else:
        show_trial(trial, ask_model)
    messages = Report(notes=trial.notes, problems=trial.model_calls.problems if trial.model_calls else [])
    say_report(messages)
    exit_on_problems(messages)
    if not trial.has_figures:
        raise typer.Exit(3)
