"""The Typer application, and the options that its commands share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recon_pipeline.config.settings import Project

if TYPE_CHECKING:
    from recon_pipeline.ledger import Ledger

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)

SET_UP, OPERATE, LOOK, KEEP = "Set up", "Run the loop", "Look at results", "Keep the ledger"

ProjectOption = Annotated[
    Path | None,
    typer.Option("--project", metavar="DIR", help="The project's folder, if not the current one."),
]
AsOfOption = Annotated[
    str | None,
    typer.Option("--as-of", metavar="TIME", help="As the ledger stood then. A bare day means its end, UTC."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.callback()
def recon(project: ProjectOption = None) -> None:
    """Settle the runs of an LLM application against the truth that arrives days later."""
    if project:
        os.environ["RECON_PROJECT"] = str(project)


def ledger_of(project: Path | None) -> "Ledger":
    from recon_pipeline.ledger import Ledger

    return Ledger.of(Project.locate(project))
