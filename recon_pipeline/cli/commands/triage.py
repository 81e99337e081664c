"""The command that says which runs can skip review."""

import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from recon_pipeline.cli.app import LOOK, AsOfOption, JsonOption, ProjectOption, app, ledger_of
from recon_pipeline.cli.printing import show, show_json
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.times import parse_as_of

if TYPE_CHECKING:
    from recon_pipeline.reporting.risk.triage import Triage

OTHER_PRECISIONS = (0.8, 0.85, 0.9, 0.95, 0.98, 0.99)


@app.command(rich_help_panel=LOOK)
def triage(
    contract: str,
    precision: Annotated[
        float, typer.Option(metavar="P", help="How often the runs that skip review must be right.")
    ] = 0.95,
    project: ProjectOption = None,
    as_of: AsOfOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the risk up to which runs can skip review, with 95% confidence."""
    from recon_pipeline.contracts.pinned import require_contract
    from recon_pipeline.reporting.risk import triage as triaging
    from recon_pipeline.reporting.risk.status import risk_statuses

    if not 0 < precision < 1:
        raise ReconError("--precision is a share above 0 and below 1, such as 0.95")
    with ledger_of(project).read(parse_as_of(as_of)) as reader:
        status = risk_statuses(reader)[require_contract(reader, contract)]
        found = triaging.triage(reader, contract, status, precision)
    (show_json if as_json else _show)(found)


def _show(found: "Triage") -> None:
    from recon_pipeline.stats.estimates import percent
    from recon_pipeline.stats.triage import widest

    if found.share is None:
        show(f"No run can skip review: {found.reason}.", "bold")
    else:
        show(
            f"{percent(found.share)} of the latest runs can skip review: those of risk up to {found.max_risk:g}.",
            "bold",
        )
        show(f"With 95% confidence, at least {percent(found.precision)} of them are right. Tested: {found.right}.")
        show(f"{found.pending:,} pending runs are among them. Skipping a review verifies nothing.")
        others = ["--contract", found.contract, "--state", "PENDING", "--risk-above", str(found.max_risk)]
        show(f"The others: {shlex.join(['recon', 'export', 'runs', *others])}")
    for caution in found.cautions:
        show(f"! {caution}.", "yellow")
    steps = {one: widest(found.trade, one) for one in OTHER_PRECISIONS if one != found.precision}
    if shares := [f"{one:.0%} for {step.share:.0%} of runs" for one, step in steps.items() if step and step.share]:
        show(f"Other precisions: {', '.join(shares)}.", "dim")
