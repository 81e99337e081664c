"""Commands that keep the ledger: verify, back up, restore and erase."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recon_pipeline.cli.app import KEEP, ProjectOption, app, ledger_of
from recon_pipeline.cli.printing import exit_on_problems, say, say_report, show
from recon_pipeline.config.settings import Project
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.files import written_whole

if TYPE_CHECKING:
    from recon_pipeline.ledger import Ledger
    from recon_pipeline.upkeep.erasure.choosing import Plan

MAX_NAMED = 20
_KINDS = {
    "span": "spans",
    "judgement": "sets of judges' comments",
    "comparison": "comparisons",
    "call": "judge prompts with their replies",
    "outcome": "outcome rows",
    "review": "reviews",
    "example": "examples",
    "gate_case": "gate cases",
}


@app.command(rich_help_panel=KEEP)
def verify(
    head: Annotated[
        str | None, typer.Option(metavar="HASH", help="A head kept elsewhere, to find in the chain.")
    ] = None,
    replay: Annotated[bool, typer.Option("--replay", help="Also run the model-free evaluators again.")] = False,
    project: ProjectOption = None,
) -> None:
    """Hash the content, the snapshots and the chain again, and print the chain's head."""

    ledger = ledger_of(project)
    typer.echo(_verified_head(ledger, head))
    if replay:
        _replay(ledger)


def _verified_head(ledger: "Ledger", kept_head: str | None = None) -> str:
    from recon_pipeline.upkeep.verify import parse_head, verify

    found = verify(ledger, None if kept_head is None else parse_head(kept_head))
    for fault in found.faults[:MAX_NAMED]:
        say(f"failed: {fault}", style="red")
    if len(found.faults) > MAX_NAMED:
        say(f"and {len(found.faults) - MAX_NAMED:,} more")
    is_lost = kept_head is not None and found.kept_head_batch is None
    if is_lost:
        say("failed: the head that you kept is not in the chain: its end was cut off, or it was rewritten", style="red")
    if found.faults or is_lost:
        raise typer.Exit(1)
    erased = f" The content of {found.erased_runs:,} runs was erased on purpose." if found.erased_runs else ""
    kept = f" The head that you kept is batch {found.kept_head_batch:,}." if kept_head else ""
    say(f"All {found.batches:,} batches are as they were written.{erased}{kept}")
    return found.head


def _replay(ledger: "Ledger") -> None:
    from recon_pipeline.upkeep.replay import replay

    found = replay(ledger)
    for library in found.libraries:
        say(f"warning: {library}", style="yellow")
    for example in found.examples:
        say(f"differs: {example}", style="red")
    left_out = f" {found.left_to_a_model:,} came from a model, and were left out." if found.left_to_a_model else ""
    say(f"{found.replayed:,} results replayed, of which {found.differing:,} differ.{left_out}")
    if found.differing:
        raise typer.Exit(1)


@app.command(rich_help_panel=KEEP)
def backup(
    destination: Annotated[
        Path | None, typer.Argument(help="A new file, or a folder. By default, backups/ beside the ledger.")
    ] = None,
    project: ProjectOption = None,
) -> None:
    """Make a consistent, verified copy of the ledger. Jobs may be running."""
    from recon_pipeline.ledger import Ledger
    from recon_pipeline.ledger.copies import copy_ledger

    located = Project.locate(project)
    ledger, path = ledger_of(project), destination or located.backups_folder
    if path.is_dir() or not path.suffix:
        path /= f"ledger-{ledger.clock():%Y%m%dT%H%M%S}.duckdb"
    if path.exists():
        raise ReconError(f"{path} exists, and is never overwritten")
    with written_whole(path) as draft:
        copy_ledger(ledger, draft)
        say(f"Its head is {_verified_head(Ledger(draft))}")
    typer.echo(path)


@app.command(rich_help_panel=KEEP)
def restore(
    backup: Annotated[Path, typer.Argument(help="A file that `recon backup` made.")], project: ProjectOption = None
) -> None:
    """Verify a backup and make it the project's ledger. There must be none."""
    from recon_pipeline.ledger import Ledger
    from recon_pipeline.ledger.copies import restoring

    located = Project.locate(project)
    located.load_settings()
    with restoring(backup, Ledger(located.ledger_file)) as copy:
        try:
            typer.echo(_verified_head(copy))
        except ReconError as error:
            raise ReconError(str(error).replace(str(copy.path), str(backup))) from None
    say("Restored. Repeat any `recon erase` made since the backup; then `recon run` ingests what has come since.")


@app.command(rich_help_panel=KEEP)
def erase(
    run_or_key: Annotated[list[str], typer.Argument(help="A run's id, or each part of its key.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    same_text: Annotated[bool, typer.Option("--same-text", help="Also erase other runs with its inputs.")] = False,
    project: ProjectOption = None,
) -> None:
    """Remove a run's content from everything that recon wrote. Its states and the chain stay."""
    from recon_pipeline.defs.launching import run_erasure
    from recon_pipeline.upkeep.erasure.choosing import choose_by_request

    located = Project.locate(project)
    ledger = ledger_of(project)
    if not yes:
        with ledger.read() as reader:
            _show_plan(choose_by_request(reader, run_or_key, same_text), "Would erase")
        if not sys.stdin.isatty():
            raise ReconError("nothing was erased. Add --yes to go ahead; it cannot be undone.")
        typer.confirm("This cannot be undone. Erase?", abort=True, err=True)
    plan, report = run_erasure(located, run_or_key, same_text)
    _show_plan(plan, "Erased")
    show("Beyond recon's reach:", "bold")
    for place in _beyond_reach(located, ledger, plan):
        show(place, indent=1)
    say_report(report)
    if report.problems:
        say("The erasure is not complete yet. Once that is fixed, `recon run` finishes it.", style="red")
    exit_on_problems(report)


def _show_plan(plan: "Plan", verb: str) -> None:
    counts = ", ".join(f"{_KINDS[kind]}: {count:,}" for kind, count in plan.content.items())
    show(f"{verb} {counts}" if counts else "The ledger holds nothing more of it.", "bold")
    for run_id in plan.runs:
        show(f"run {run_id}", indent=1)
    for run_id in plan.retries:
        show(f"run {run_id}, a retry of it", indent=1)
    for run_id in plan.same_text if plan.takes_same_text else ():
        show(f"run {run_id}, which holds the same inputs", indent=1)
    for run_id in plan.gate_cases:
        show(f"gate case {run_id}, which was made from it", indent=1)
    for run_id in plan.sharers:
        show(f"from run {run_id}, an outcome row that it shares", indent=1)
    if plan.near_rows:
        show("Outcome rows with nearly its key, which stay until you erase their own key:", "bold")
        for place in plan.near_rows[:MAX_NAMED]:
            show(place, indent=1)
    if plan.same_text and not plan.takes_same_text:
        show(f"Other runs that hold the same inputs, and stay: {len(plan.same_text):,}", "bold")
        for run_id in plan.same_text[:MAX_NAMED]:
            show(f"run {run_id}", indent=1)
        show("Erase one by its id, or all with --same-text.", indent=1)


def _beyond_reach(project: Project, ledger: "Ledger", plan: "Plan") -> list[str]:
    from recon_pipeline.upkeep.erasure.purging import left_in_langsmith

    sources = project.load_settings().sources
    same_text = plan.same_text if plan.takes_same_text else []
    with ledger.read() as reader:
        in_langsmith = left_in_langsmith(reader, [*plan.runs, *plan.retries, *same_text, *plan.gate_cases])
    return [
        "your inbox, which is never changed: any export or receipt in inbox/runs that holds the run",
        *(project.whereabouts(file, sources) for file in plan.inbox_files),
        "backups of the ledger, wherever you keep them",
        *map(str, sorted(project.backups_folder.glob("*.duckdb"))),
        "exports, reports, review sheets and gate results that you saved or sent elsewhere",
        *in_langsmith,
    ]
