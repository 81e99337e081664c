"""The command for CI."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from recon_pipeline.cli.app import OPERATE, AsOfOption, ProjectOption, app
from recon_pipeline.cli.gate_view import show_summary
from recon_pipeline.cli.printing import exit_on_problems, say, say_report
from recon_pipeline.config.settings import Project
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.files import private_folder
from recon_pipeline.core.records import Problem, Report
from recon_pipeline.core.times import parse_as_of

if TYPE_CHECKING:
    from recon_pipeline.formats.receipts import Receipt

EXIT_CODES = {"regression": 1, "undecided": 3}


@app.command(rich_help_panel=OPERATE)
def gate(
    contract: Annotated[str, typer.Argument(help="The contract whose checks, `compare` and dataset apply.")],
    target: Annotated[str, typer.Option(metavar="MODULE:FUNCTION", help="Takes an example's inputs, returns outputs.")],
    baseline: Annotated[
        str | None, typer.Option(metavar="MODULE:FUNCTION|RECEIPT", help="What the target must not be worse than.")
    ] = None,
    margin: Annotated[float, typer.Option(help="The loss of accuracy that must be ruled out, from 0 to 1.")] = 0.02,
    floor: Annotated[float | None, typer.Option("--min", help="A floor for accuracy, from 0 to 1.")] = None,
    examples: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="JSONL of inputs, outputs and metadata.")
    ] = None,
    origin: Annotated[
        Literal["ledger", "langsmith"] | None,
        typer.Option("--from", help="Where the dataset is read. By default the ledger, if there is one."),
    ] = None,
    as_of: AsOfOption = None,
    pending: Annotated[int, typer.Option(min=0, metavar="N", help="Add production inputs that await truth.")] = 0,
    experiment: Annotated[bool, typer.Option("--experiment", help="Record the run in LangSmith.")] = False,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="DIR", help="For the files. By default .recon/gate.")
    ] = None,
    commit: Annotated[str | None, typer.Option(metavar="SHA", help="By default, the one checked out.")] = None,
    config: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Noted in the receipt.")] = None,
    artifact: Annotated[list[Path] | None, typer.Option(help="A file or folder to hash into the receipt.")] = None,
    concurrency: Annotated[int, typer.Option(min=1, max=64, help="Processes that call the target.")] = 8,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="For one call of the target.")] = 120,
    project: ProjectOption = None,
) -> None:
    """Run a target over the contract's dataset. Exit 0: pass, 1: regression, 3: not enough evidence."""
    from recon_pipeline.gate.choosing import Choice
    from recon_pipeline.gate.outputs import clear_outputs, write_outputs
    from recon_pipeline.gate.running import Plan, run_gate
    from recon_pipeline.gate.summary import summarise_gate

    located = Project.locate(project)
    located.load_settings()
    folder = output or located.gate_folder
    if not output:
        private_folder(located.home)
    clear_outputs(folder)
    _check_numbers(margin, floor, timeout)
    if experiment:
        _check_experiment(origin, examples)
    plan = Plan(
        contract=contract,
        target=target,
        baseline=baseline,
        choice=Choice(examples, "langsmith" if experiment else origin, parse_as_of(as_of), pending),
        margin=margin,
        floor=floor,
        concurrency=concurrency,
        timeout=timeout,
        for_experiment=experiment,
        commit=_as_commit(commit),
        config=dict(map(_as_setting, config or [])),
        artifacts=artifact or [],
    )
    receipt, report = run_gate(located, plan)
    summary = summarise_gate(receipt, report.notes)
    paths = write_outputs(folder, receipt, summary)
    show_summary(summary, receipt.decision.outcome)
    messages = Report(problems=report.problems, notes=[f"Wrote {path}" for path in paths])
    messages += _record_experiment(receipt) if experiment else Report()
    say("")
    say_report(messages)
    if code := EXIT_CODES.get(receipt.decision.outcome):
        raise typer.Exit(code)
    exit_on_problems(messages)


def _check_numbers(margin: float, floor: float | None, timeout: float) -> None:
    if not 0 <= margin < 1:
        raise ReconError("--margin is a share below 1: write 2% as 0.02")
    if floor is not None and not 0 < floor <= 1:
        raise ReconError("--min is a share above 0 and up to 1: write 90% as 0.9")
    if not 0 < timeout <= 86_400:
        raise ReconError("--timeout is a number of seconds, up to a day")


def _check_experiment(origin: str | None, examples: Path | None) -> None:
    from recon_pipeline.langsmith.connection import Connection

    if examples or origin == "ledger":
        raise ReconError("an experiment needs the dataset in LangSmith, so it goes with neither a file nor the ledger")
    Connection.from_environment()


def _as_commit(text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"[\w.+/-]{1,100}", text.strip()):
        raise ReconError(f"--commit `{text}` is not a commit's id")
    return text and text.strip()


def _as_setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name.strip() or not equals:
        raise ReconError(f"--config {text}: write it as NAME=VALUE")
    return name.strip(), value


def _record_experiment(receipt: "Receipt") -> Report:
    from recon_pipeline.langsmith.connection import Connection
    from recon_pipeline.langsmith.experiments import record_experiment

    try:
        with Connection.from_environment() as connection:
            return Report(notes=[f"Recorded the LangSmith experiment {record_experiment(connection, receipt)}"])
    except ReconError as error:
        return Report(problems=[Problem("--experiment", str(error))])
