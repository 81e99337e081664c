"""`recon gate` and `recon status --commit` for people."""

from typing import TYPE_CHECKING

from recon_pipeline.cli.printing import STATE_STYLES, plain, show
from recon_pipeline.core.records import JsonObject, State, short_hash

if TYPE_CHECKING:
    from recon_pipeline.gate.summary import GateSummary

MAX_RUN_IDS = 5
_DECIDED = {"pass": "passed", "regression": "found a regression", "undecided": "was undecided"}
_MEANINGS = {
    State.CONFIRMED: "confirmed",
    State.DISAGREED: "disagreed",
    State.PENDING: "pending",
    State.MISSING_EVIDENCE: "missing: no usable value came",
    State.FAIL: "failed a check, and no value has come",
    State.PASS: "not verified: the contract has no value source",
}


def show_summary(summary: "GateSummary", outcome: str) -> None:
    show(summary.headline, {"pass": "bold", "regression": "bold red", "undecided": "bold yellow"}[outcome])
    show(summary.reason)
    show()
    for name, value in summary.figures:
        show(f"{name:<13}{value}")
    for section in summary.sections:
        show()
        show(section.title, "bold")
        for line in section.lines:
            # The dash keeps a user's text from beginning a line, where GitHub Actions would read `::` as a command.
            show(f"- {line}", indent=1)


def show_commit(status: JsonObject) -> None:
    for position, run in enumerate(status["gate_runs"]):
        if position:
            show()
        dirty = " (with uncommitted changes)" if run["dirty"] else ""
        show(f"{run['commit']}{dirty}: the gate {_DECIDED[run['decision']]} on {plain(run['ran_at'])}", "bold")
        show(f"{run['target']} under {run['contract']}, snapshot {short_hash(run['contract_hash'])}", "dim")
        _show_counts(run)
        if run["waiting"]:
            show(f"! Not settled: {run['waiting']}.", "yellow")
        if run["overturned"]:
            show("The pass did not hold: truth has since disagreed with cases that the gate let through.", "red")
        for run_id in run["disagreed"][:MAX_RUN_IDS]:
            show(f"recon explain {run_id}", indent=1)


def _show_counts(run: JsonObject) -> None:
    for state, meaning in _MEANINGS.items():
        count = run["states"][state]
        if state == State.CONFIRMED and count:
            meaning += f": {run['right_at_gate']:,} at the gate, {count - run['right_at_gate']:,} since"
        if count or state not in (State.FAIL, State.PASS):
            show(f"{count:>8,}  {meaning}", STATE_STYLES[state] if count else "dim")
    for name in ("wrong", "unscored"):
        if count := run[f"{name}_at_gate"]:
            show(f"{count:>8,}  {name} already at the gate")
