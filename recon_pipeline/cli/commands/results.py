"""Commands that read the ledger. They work while a job is running."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from recon_pipeline.cli.app import LOOK, AsOfOption, JsonOption, ProjectOption, app, ledger_of
from recon_pipeline.cli.explain_view import show_explanation, show_riskiest, show_samples
from recon_pipeline.cli.gate_view import show_commit
from recon_pipeline.cli.printing import show_json
from recon_pipeline.cli.status_view import show_status
from recon_pipeline.config.settings import Project
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.files import written_whole
from recon_pipeline.core.times import parse_as_of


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
    from recon_pipeline.gate.follow_up import commit_status
    from recon_pipeline.reporting.status import status

    with ledger_of(project).read(parse_as_of(as_of)) as reader:
        found = status(reader) if commit is None else commit_status(reader, commit.strip())
    (show_json if as_json else show_status if commit is None else show_commit)(found)


@app.command(rich_help_panel=LOOK)
def explain(
    run_or_key: Annotated[list[str] | None, typer.Argument(help="A run's id or key, or a part of one.")] = None,
    sample: Annotated[
        str | None,
        typer.Option(metavar="CHECK", help="Show what a check was given, and said, on a few runs."),
    ] = None,
    riskiest: Annotated[
        str | None, typer.Option(metavar="CONTRACT", help="List the pending runs that are most likely wrong.")
    ] = None,
    project: ProjectOption = None,
    as_of: AsOfOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show one run's history, down to the judge's prompt and the outcome's file and line."""
    from recon_pipeline.reporting.explain import explain, sample_check
    from recon_pipeline.reporting.risk.riskiest import riskiest_runs
    from recon_pipeline.settling.matching import outcome_rows

    if sum(map(bool, (run_or_key, sample, riskiest))) != 1:
        raise ReconError("give either a run's id or key, or --sample CHECK, or --riskiest CONTRACT")
    options = _repeated({"--project": project, "--as-of": as_of})
    found: Any
    show: Callable[[Any], None]
    with ledger_of(project).read(parse_as_of(as_of)) as reader:
        if sample:
            found, show = sample_check(reader, sample), show_samples
        elif riskiest:
            found, show = riskiest_runs(reader, riskiest), partial(show_riskiest, options=options)
        else:
            found, show = explain(reader, run_or_key or [], outcome_rows), partial(show_explanation, options=options)
    (show_json if as_json else show)(found)


def _repeated(options: dict[str, Path | str | None]) -> list[str]:
    return [word for name, value in options.items() if value for word in (name, str(value))]


def _filter(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Only some runs")


@app.command(rich_help_panel=LOOK)
def export(
    table: Annotated[str, typer.Argument(help="runs, scores, outcomes, examples, investigations, reviews or outbox.")],
    format: Annotated[
        Literal["jsonl", "csv", "parquet"] | None,
        typer.Option(help="By default from the file's name, else jsonl."),
    ] = None,
    output: Annotated[Path | None, typer.Option("-o", "--output", help="By default, standard output.")] = None,
    include: Annotated[
        list[str] | None,
        typer.Option(metavar="PARTS", help="Add to `runs` any of metadata,inputs,answer,truth, under the mask."),
    ] = None,
    unmasked: Annotated[bool, typer.Option("--unmasked", help="Include them without the contract's mask.")] = False,
    contract: Annotated[str | None, _filter("NAME", "Of this contract.")] = None,
    state: Annotated[list[str] | None, _filter("STATES", "In one of these states, or `replaced`.")] = None,
    release: Annotated[str | None, _filter("NAME", "Of this release.")] = None,
    snapshot: Annotated[str | None, _filter("HASH", "Bound to this snapshot.")] = None,
    day: Annotated[str | None, _filter("FIRST[..LAST]", "Started on these days, UTC.")] = None,
    verdict: Annotated[str | None, _filter("WORD", "pass, fail or unscored.")] = None,
    truth: Annotated[str | None, _filter("WORD", "right, wrong, any or none.")] = None,
    check: Annotated[str | None, _filter("NAME", "Failed this check. Or `NAME:passed`, `NAME:unscored`.")] = None,
    field: Annotated[str | None, _filter("NAME", "Wrong in this field.")] = None,
    finding: Annotated[str | None, _filter("ID", "Of this finding.")] = None,
    spot: Annotated[str | None, _filter("ID", "Of this weak spot.")] = None,
    max_risk: Annotated[str | None, _filter("RISK", "With at most this risk.")] = None,
    risk_above: Annotated[str | None, _filter("RISK", "With a higher risk, or none.")] = None,
    search: Annotated[str | None, _filter("TEXT", "With this in a key or id.")] = None,
    project: ProjectOption = None,
    as_of: AsOfOption = None,
) -> None:
    """Write a table as JSONL, CSV or Parquet."""
    from recon_pipeline.api import runs_wanted, table_pieces
    from recon_pipeline.reporting.tables.writing import write_table

    chosen = format or (output.suffix[1:].lower() if output else "jsonl")
    if chosen == "parquet" and not output and sys.stdout.isatty():
        raise ReconError("Parquet is not text; name a file with -o")
    filters = {"contract": contract, "state": state or None, "release": release, "snapshot": snapshot, "day": day}
    filters |= {"verdict": verdict, "truth": truth, "check": check, "field": field}
    filters |= {"finding": finding, "spot": spot, "search": search, "max_risk": max_risk, "risk_above": risk_above}
    wanted = runs_wanted(filters, include or (), unmasked)
    pieces = table_pieces(ledger_of(project), Project.locate(project).root, table, parse_as_of(as_of), wanted)
    if output is None:
        write_table(pieces, chosen, sys.stdout.buffer)
        return
    with written_whole(output) as draft, draft.open("wb") as file:
        write_table(pieces, chosen, file)
