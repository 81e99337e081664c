"""Commands that say how right the application is, and why that changed."""

from pathlib import Path
from typing import Annotated

import typer

from recon_pipeline.cli.app import LOOK, AsOfOption, JsonOption, ProjectOption, app, ledger_of
from recon_pipeline.cli.printing import exit_on_problems, say, say_report, show_json
from recon_pipeline.config.settings import Project
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import Report
from recon_pipeline.core.times import parse_as_of, spelt_out

SIDE = "A release, a day, or a period such as 2026-11-01..2026-11-07, of which either end may be left out."


@app.command(rich_help_panel=LOOK)
def report(
    output: Annotated[
        Path | None,
        typer.Option(
            "-o", "--output", help="By default report.html in the project; with --as-of, a dated file in .recon."
        ),
    ] = None,
    project: ProjectOption = None,
    as_of: AsOfOption = None,
) -> None:
    """Write accuracy, weak spots, findings, checks and releases as one HTML file that works offline."""
    from recon_pipeline.reporting.html.writing import FILE_NAME, past_report, write_report

    located, ledger, then = Project.locate(project), ledger_of(project), parse_as_of(as_of)
    path = output or (past_report(ledger, then) if then else located.root / FILE_NAME)
    if path.is_dir():
        raise ReconError(f"{path} is a folder; name a file, such as {path / FILE_NAME}")
    if then:
        say(f"Looking back: this is what was known on {spelt_out(then)}.")
    for headline in write_report(ledger, located.root, path, then):
        say(f"{headline.contract}: {headline.answer}")
    typer.echo(path)


@app.command(rich_help_panel=LOOK)
def breakdown(
    contract: str,
    by: Annotated[
        str | None, typer.Option(metavar="PATH", help="Accuracy for each value, as at metadata.plan.")
    ] = None,
    release: Annotated[str | None, typer.Option(metavar="NAME", help="Only this release's runs.")] = None,
    project: ProjectOption = None,
    as_of: AsOfOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show where the application is wrong: its weak spots, by field, and by any path."""
    from recon_pipeline.cli.breakdown_view import show_breakdown
    from recon_pipeline.contracts.todays_masks import todays_masks
    from recon_pipeline.reporting.breakdown.by_path import breakdown

    ledger = ledger_of(project)
    masks = todays_masks(ledger, Project.locate(project).root)
    (show_json if as_json else show_breakdown)(breakdown(ledger, masks, contract, by, release, parse_as_of(as_of)))


@app.command(rich_help_panel=LOOK)
def compare(
    contract: str,
    before: Annotated[str, typer.Argument(help=SIDE)],
    after: Annotated[str, typer.Argument(help="Likewise.")],
    sample: Annotated[int, typer.Option(min=20, help="Of a side with more runs, replay a sample of so many.")] = 2_000,
    ask_model: Annotated[
        bool, typer.Option("--ask-model", help="Pay for the judge calls that are not cached, within the daily cap.")
    ] = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Split a change between two releases or periods into what the contract and what the outputs caused."""
    from recon_pipeline.cli.quality_view import show_attribution
    from recon_pipeline.settling.attribution.attribution import attribute_change

    located = Project.locate(project)
    paying = located.load_settings().judges if ask_model else None
    found = attribute_change(ledger_of(project), contract, before, after, most=sample, paying=paying)
    (show_json if as_json else show_attribution)(found)
    messages = Report(notes=found.notes, problems=found.problems)
    say_report(messages)
    exit_on_problems(messages)
    if not found.accuracy.split and not found.pass_rate.split:
        raise typer.Exit(3)


@app.command(rich_help_panel=LOOK)
def findings(
    everything: Annotated[
        bool, typer.Option("--all", help="The smaller ones too, and closed ones with their notes.")
    ] = False,
    project: ProjectOption = None,
    as_of: AsOfOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the weak spots, and where truth contradicted the verdict, with similar runs as one finding."""
    from recon_pipeline.cli.breakdown_view import show_causes
    from recon_pipeline.cli.quality_view import show_findings, show_largest
    from recon_pipeline.contracts.todays_masks import todays_masks
    from recon_pipeline.reporting.breakdown.keeping import Keeper, causes_file
    from recon_pipeline.reporting.field_names import masked_findings

    ledger = ledger_of(project)
    masks = todays_masks(ledger, Project.locate(project).root)
    with ledger.read(parse_as_of(as_of)) as reader:
        found = [finding for finding in masked_findings(reader, masks) if finding.open or everything]
        causes = {} if as_json else Keeper(reader, masks, None if as_of else causes_file(ledger)).of_all_contracts()
    show_causes(causes)
    (show_json if as_json else show_findings if everything else show_largest)(found)


@app.command(rich_help_panel=LOOK)
def close(
    finding: Annotated[str, typer.Argument(help="Its id in `recon findings`, or the beginning of that.")],
    note: Annotated[str, typer.Option(help="What was found or done.")],
    project: ProjectOption = None,
) -> None:
    """Close a finding with a note. No run changes its state, and the history stays."""
    from recon_pipeline.findings.closing import close_finding

    closed, runs = close_finding(ledger_of(project), finding, note)
    say(f"Closed finding {closed} ({runs:,} runs). Another run like them opens it again.")
