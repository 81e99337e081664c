"""Commands that run the loop."""

from pathlib import Path
from typing import Annotated, Any

import typer

from recon_pipeline.cli.app import OPERATE, ProjectOption, app
from recon_pipeline.cli.printing import exit_on_problems, say, say_report
from recon_pipeline.cli.status_view import show_states
from recon_pipeline.config.settings import Project
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.folders import make_folder
from recon_pipeline.web.addresses import LOOPBACK, as_origin, http_url, listening
from recon_pipeline.web.starting import PORT_OFFSET, Wanted, start_explorer

HostOption = Annotated[str, typer.Option(help="The UI has no login: think before serving it beyond this machine.")]
PortOption = Annotated[int, typer.Option(min=1, max=65535, help="The UI's port.")]
ExplorerHostOption = Annotated[
    str,
    typer.Option(metavar="HOST", help="Where the explorer listens. It shows users' content, and ignores --host."),
]
ExplorerPortOption = Annotated[
    int | None, typer.Option(min=1, max=65535, metavar="PORT", help=f"By default --port plus {PORT_OFFSET}.")
]
ExplorerUrlOption = Annotated[
    str | None,
    typer.Option(metavar="URL", parser=as_origin, help="Its address behind a proxy or under another name, for links."),
]


def run_and_tell(project: Project, config: dict[str, Any] | None = None) -> None:
    from recon_pipeline.defs.launching import run_loop
    from recon_pipeline.ledger import Ledger
    from recon_pipeline.reporting.status import state_counts

    report = run_loop(project, config)
    counts = report.counts
    say(
        f"New: {counts['production_runs: new runs']:,} runs, {counts['delayed_outcomes: new rows']:,} outcome rows, "
        f"{counts['judge_scores: new runs'] + counts['judge_scores: new rejudged']:,} judgements, "
        f"{counts['reconciliations: new changes']:,} states."
    )
    say_report(report)
    with Ledger.of(project).read() as reader:
        show_states(state_counts(reader))
    exit_on_problems(report)


@app.command(rich_help_panel=OPERATE)
def run(
    project: ProjectOption = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Backfill LangSmith runs from this time.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Backfill LangSmith runs up to this time.")] = None,
) -> None:
    """Run the whole loop once."""
    from recon_pipeline.core.times import parse_time

    window = {name: parse_time(text).isoformat() for name, text in (("since", since), ("until", until)) if text}
    run_and_tell(Project.locate(project), {"production_runs": window})


@app.command(rich_help_panel=OPERATE)
def rejudge(
    contracts: Annotated[list[str] | None, typer.Argument(help="By default, every contract.")] = None,
    project: ProjectOption = None,
) -> None:
    """Move runs to today's snapshot of their contract. Earlier results stay in the history."""
    from recon_pipeline.contracts.loading import load_contracts

    located = Project.locate(project)
    known = load_contracts(located.root, located.load_settings().sources)
    names = [known.named(name).terms.name for name in contracts or [*known.snapshots, *known.refused]]
    run_and_tell(located, {"judge_scores": {"rejudge": names}})


@app.command(rich_help_panel=OPERATE)
def ui(
    project: ProjectOption = None,
    host: HostOption = LOOPBACK,
    port: PortOption = 3000,
    explorer_host: ExplorerHostOption = LOOPBACK,
    explorer_port: ExplorerPortOption = None,
    explorer_url: ExplorerUrlOption = None,
) -> None:
    """Serve the explorer and the Dagster UI, with the daemon that runs the hourly schedule and the sensors."""
    serve(Project.locate(project), host, port, Wanted(explorer_host, explorer_port, explorer_url))


@app.command(rich_help_panel=OPERATE)
def worker() -> None:
    """Judge for a project whose recon.yaml has `workers`. It needs neither the project nor its ledger."""
    from recon_pipeline.defs.celery.servers import serve_shards

    serve_shards()


def serve(project: Project, host: str, port: int, wanted: Wanted) -> None:
    from recon_pipeline.defs.service import FIRST_PAGE, only_service, serve_dagster

    try:
        held_for_dagster = listening(host, port)
    except OSError as error:
        raise ReconError(f"cannot serve on {host}:{port}: {error.strerror}. Choose another --port.") from None
    with held_for_dagster, only_service(project):
        say(f"Dagster's UI is up in a few seconds, and Ctrl-C stops it: {http_url(host, port)}{FIRST_PAGE}")
        explorer_url = _serve_explorer(project, wanted, host, port)
        held_for_dagster.close()
        serve_dagster(project, host, port, explorer_url)


def _serve_explorer(project: Project, wanted: Wanted, host: str, port: int) -> str | None:
    try:
        started = start_explorer(project, wanted, host, port)
    except Exception as error:  # none is a reason to stop the jobs
        say(f"warning: Dagster runs without the explorer: {error}. See --explorer-host and --explorer-port.", "yellow")
        return None
    if started.taken_port:
        say(f"warning: port {started.taken_port} is taken, so the explorer has another.", "yellow")
    say(f"The explorer shows each run. Keep its address private: {started.url}/?token={started.token}")
    return started.url


@app.command(rich_help_panel=OPERATE)
def review(
    contract: Annotated[str | None, typer.Argument(help="By default, every contract.")] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="By default review-DAY.xlsx in the project.")
    ] = None,
    project: ProjectOption = None,
) -> None:
    """Write the runs that wait for review as a sheet, to fill in and drop into inbox/review."""
    from recon_pipeline.config.settings import REVIEW_FOLDER
    from recon_pipeline.contracts.pinned import require_contract
    from recon_pipeline.ledger import Ledger
    from recon_pipeline.review.sheets import SHEET_NAME, open_reviews, write_sheet

    located = Project.locate(project)
    with Ledger.of(located).read() as reader:
        rows = open_reviews(reader, contract and require_contract(reader, contract))
        path = output or located.root / SHEET_NAME.format(f"{reader.now:%Y-%m-%d}")
    if not rows:
        say("No run waits for review.")
        return
    if path.exists():
        raise ReconError(f"{path} exists, and may hold someone's answers. Move it, or name another file with -o.")
    write_sheet(rows, path)
    make_folder(located.inbox / REVIEW_FOLDER)
    typer.echo(path)
    say(f"{len(rows):,} runs. Fill in the yellow cells and put the file in {located.inbox / REVIEW_FOLDER}.")
