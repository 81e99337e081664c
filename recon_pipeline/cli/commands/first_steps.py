"""Commands that get a project going."""

from pathlib import Path
from typing import Annotated

import typer

from recon_pipeline.cli.app import SET_UP, ProjectOption, app
from recon_pipeline.cli.commands.loop import (
    ExplorerHostOption,
    ExplorerPortOption,
    ExplorerUrlOption,
    HostOption,
    PortOption,
    serve,
)
from recon_pipeline.cli.dry_run_view import show_dry_run
from recon_pipeline.cli.printing import exit_on_problems, say, say_report, show
from recon_pipeline.cli.status_view import show_states
from recon_pipeline.config.settings import Project
from recon_pipeline.config.sql_source import Sql
from recon_pipeline.core.errors import ReconError
from recon_pipeline.web.addresses import LOOPBACK
from recon_pipeline.web.starting import Wanted


@app.command(rich_help_panel=SET_UP)
def demo(
    context: typer.Context,
    project: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to make it. By default ./recon-demo.")
    ] = None,
    ui: Annotated[bool, typer.Option(help="Serve the UI afterwards.")] = True,
    host: HostOption = LOOPBACK,
    port: PortOption = 3000,
    explorer_host: ExplorerHostOption = LOOPBACK,
    explorer_port: ExplorerPortOption = None,
    explorer_url: ExplorerUrlOption = None,
) -> None:
    """Make a worked project from three weeks of synthetic traffic, run the loop on it, and serve the UI."""
    from recon_pipeline.demo.building import DEFAULT_FOLDER, build_demo, what_to_try
    from recon_pipeline.ledger import Ledger
    from recon_pipeline.reporting.status import state_counts

    # RECON_HOME and RECON_INBOX are ignored: synthetic runs must never reach a real ledger.
    folder = Path(project or context.find_root().params["project"] or DEFAULT_FOLDER)
    located = Project.self_contained(folder)
    report = build_demo(located)
    say_report(report)
    with Ledger.of(located).read() as reader:
        show_states(state_counts(reader))
        say(what_to_try(reader, folder, has_ui=ui))
    exit_on_problems(report)
    if ui:
        serve(located, host, port, Wanted(explorer_host, explorer_port, explorer_url))


@app.command(rich_help_panel=SET_UP)
def init(
    runs: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="A run export to draft from.")] = None,
    outcomes: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="An outcome file to draft from.")
    ] = None,
    langsmith: Annotated[str | None, typer.Option(metavar="PROJECT", help="A LangSmith project to draft from.")] = None,
    sql: Annotated[str | None, typer.Option(metavar="QUERY", help="A SELECT, in place of --outcomes.")] = None,
    url_env: Annotated[
        str | None, typer.Option(metavar="NAME", help="The environment variable with that database's address.")
    ] = None,
    representative: Annotated[
        bool,
        typer.Option(
            "--representative", help="Give your word that a wrong run is as likely to get a row as a right one."
        ),
    ] = False,
    project: ProjectOption = None,
) -> None:
    """Start a project and its ledger. Given samples, copy them into the inbox, draft the settings and try them."""
    from recon_pipeline.onboarding.drafting import initialise

    if bool(sql) != bool(url_env) or (sql and outcomes):
        raise ReconError("give either --outcomes FILE, or --sql QUERY with --url-env NAME")
    try:
        truth = Sql(url_env=url_env, query=sql) if sql and url_env else outcomes
    except ValueError:  # its message would quote the address
        raise ReconError("--url-env takes the name of an environment variable; put the address in that") from None
    report, states = initialise(Project.locate(project), runs, truth, langsmith, representative=representative)
    say_report(report)
    if states:
        show("On the sample, the draft gives these states. None is recorded yet.")
        show_states(states)
        say("Read the two drafts, then `recon run`. After an edit, `recon check` tries it.")
    exit_on_problems(report)


@app.command(rich_help_panel=SET_UP)
def check(project: ProjectOption = None) -> None:
    """Try the settings on a sample: paths, checks, match rate, cost and writes. Changes nothing."""
    from recon_pipeline.onboarding.dry_run import dry_run

    result = dry_run(Project.locate(project))
    show_dry_run(result)
    say_report(result.report)
    exit_on_problems(result.report)
