"""The command that takes a wrong file back."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recon_pipeline.cli.app import KEEP, ProjectOption, app, ledger_of
from recon_pipeline.cli.printing import exit_on_problems, plain, say_report, show
from recon_pipeline.config.settings import Project
from recon_pipeline.core.errors import ReconError

if TYPE_CHECKING:
    from recon_pipeline.upkeep.retraction import Retraction

MAX_VERSIONS_SHOWN = 10


@app.command(rich_help_panel=KEEP)
def retract(
    file: Annotated[
        Path,
        typer.Argument(help="An outcome file or review sheet, even if it is gone, or a query's SOURCE/delivery-N."),
    ],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    version: Annotated[
        str | None, typer.Option(metavar="N", help="Of a file that was overwritten: its number, or `all`.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Let a retracted file count again.")] = False,
    project: ProjectOption = None,
) -> None:
    """Take back what was read from a file or query, and settle its runs again. `--as-of` still shows the past."""
    from recon_pipeline.defs.launching import settle_again
    from recon_pipeline.settling.settle import derive_states
    from recon_pipeline.upkeep.retraction import plan_retraction, record_retraction, state_changes

    located, ledger = Project.locate(project), ledger_of(project)
    located.load_settings()
    with ledger.read() as reader:
        retraction = plan_retraction(reader, located, file, version, undo)
        changes = state_changes(reader, retraction, derive_states) if retraction.facts else []
    _show_versions(retraction)
    if not retraction.facts:
        show("Nothing of it is retracted." if undo else "That is retracted already.", "bold")
        return
    show("Runs that change state:" if changes else "No run changes state.", "bold")
    for change in changes:
        after = change["after"] or "a comparison with another file's value"
        show(f"{change['contract']}: {change['runs']:,} from {change['before']} to {after}", indent=1)
    if not yes:
        if not sys.stdin.isatty():
            raise ReconError("nothing was changed. Add --yes to go ahead.")
        typer.confirm("Go ahead?", abort=True, err=True)
    record_retraction(ledger, retraction)
    show("It counts again." if undo else "Retracted. The same content is not read again, unless you --undo this.")
    say_report(report := settle_again(located))
    exit_on_problems(report)


def _show_versions(retraction: "Retraction") -> None:
    show(retraction.file, "bold")
    numbered = list(enumerate(retraction.versions, start=1))
    shown = [(n, one) for n, one in numbered if one["is_chosen"] or n > len(numbered) - MAX_VERSIONS_SHOWN]
    for number, one in shown:
        chosen = "to count again" if retraction.undo else "to be retracted"
        fate = chosen if one["is_chosen"] else "is retracted" if one["is_retracted"] else "stays"
        name = one["name"] if retraction.is_of_query else f"version {number}"
        show(f"{name}, read {plain(one['first_read_at'])}, {one['rows']:,} rows: {fate}", indent=1)
    if len(numbered) > 1 and retraction.versions[-1]["kind"] != "review" and not retraction.is_of_query:
        show("`--version N` or `--version all` chooses otherwise.", "dim", indent=1)
