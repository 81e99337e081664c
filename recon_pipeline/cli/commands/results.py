"""Commands that read the ledger. They work while a job is running."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from recon_pipeline.cli.app import LOOK, AsOfOption, JsonOption, ProjectOption, app
from recon_pipeline.cli.gate_view import show_aftermath
from recon_pipeline.cli.printing import show_json
from recon_pipeline.cli.status_view import show_status
from recon_pipeline.cli.story_view import show_explanation, show_samples
from recon_pipeline.errors import ReconError
from recon_pipeline.files import written_whole
from recon_pipeline.records import JsonObject
from recon_pipeline.settings import Project
from recon_pipeline.times import parse_as_of

if TYPE_CHECKING:
    from recon_pipeline.ledger import Reader


@app.command(rich_help_panel=LOOK)
def status(
    commit: Annotated[
        str | None, typer.Option(metavar="SHA", help="Say instead what became of this commit's gate runs.")
    ] = None,
    project: ProjectOption = None,
    as_of: AsOfOption = None,
    as_json: JsonOption = False,
) -> None:
    """Count the runs in each state, and show how judges and sources are doing."""
    from recon_pipeline.ledger import Ledger
    from recon_pipeline.reporting.status import status

    with Ledger.of(Project.locate(project)).read(parse_as_of(as_of)) as reader:
        found = status(reader) if commit is None else _commit_status(reader, commit.strip())
    (show_json if as_json else show_status if commit is None else show_aftermath)(found)


def _commit_status(reader: "Reader", commit: str) -> JsonObject:
    from recon_pipeline.ledger.gate_runs import aftermath

    runs = aftermath(reader, commit) if commit else []
    commits = sorted({str(run.commit) for run in runs})
    if not runs:
        raise ReconError(
            f"the ledger has no gate run of `{commit}`. Drop its receipt into inbox/runs, and `recon run`."
        )
    if len(commits) > 1 and not commits[-1].startswith(commits[0]):
        raise ReconError(f"`{commit}` begins several commits: {', '.join(commits[:5])}")
    return {"commit": commits[-1], "gate_runs": [asdict(run) | {"overturned": run.is_overturned} for run in runs]}


@app.command(rich_help_panel=LOOK)
def explain(
    run_or_key: Annotated[list[str] | None, typer.Argument(help="A run's id, or each part of its key.")] = None,
    sample: Annotated[
        str | None,
        typer.Option(metavar="CHECK", help="Show what a check was given, and said, on a few runs."),
    ] = None,
    project: ProjectOption = None,
    as_of: AsOfOption = None,
    as_json: JsonOption = False,
) -> None:
    """Tell one run's whole story, down to the judge's prompt and the outcome's file and line."""
    from recon_pipeline.ledger import Ledger
    from recon_pipeline.reporting.story import explain, sample_check

    if bool(run_or_key) == bool(sample):
        raise ReconError("give either a run's id or key, or --sample CHECK")
    with Ledger.of(Project.locate(project)).read(parse_as_of(as_of)) as reader:
        found = sample_check(reader, sample) if sample else explain(reader, run_or_key or [])
    if as_json:
        show_json(found)
    elif isinstance(found, list):
        show_samples(found)
    else:
        show_explanation(found)


@app.command(rich_help_panel=LOOK)
def export(
    table: Annotated[str, typer.Argument(help="runs, scores, outcomes, examples, investigations, reviews or outbox.")],
    format: Annotated[
        Literal["jsonl", "csv", "parquet"] | None,
        typer.Option(help="By default from the file's name, else jsonl."),
    ] = None,
    output: Annotated[Path | None, typer.Option("-o", "--output", help="By default, standard output.")] = None,
    project: ProjectOption = None,
    as_of: AsOfOption = None,
) -> None:
    """Write a table as JSONL, CSV or Parquet."""
    from recon_pipeline.ledger import Ledger
    from recon_pipeline.reporting.table_files import write_table
    from recon_pipeline.reporting.tables import read_table

    chosen = format or (output.suffix[1:].lower() if output else "jsonl")
    if chosen == "parquet" and not output and sys.stdout.isatty():
        raise ReconError("Parquet is not text; name a file with -o")
    rows = read_table(Ledger.of(Project.locate(project)), table, parse_as_of(as_of))
    if output is None:
        write_table(rows, chosen, sys.stdout.buffer)
        return
    with written_whole(output) as draft, draft.open("wb") as file:
        write_table(rows, chosen, file)
