"""`recon gate` and `recon status --commit` for people."""

from typing import TYPE_CHECKING

from recon_pipeline.cli.printing import plain, show
from recon_pipeline.core.records import JsonObject, State, short_hash

if TYPE_CHECKING:
    from recon_pipeline.gate.summary import GateSummary

MAX_RUN_IDS = 5
_DECIDED = {"pass": "passed", "regression": "found a regression", "undecided": "was undecided"}
_DECISION_STYLES = {"pass": "bold", "regression": "bold red", "undecided": "bold yellow"}
_STANDINGS = {
    "held": ("The pass held.", "green"),
    "overturned": ("The pass did not hold.", "red"),
    "undecided": ("Whether the pass held is undecided.", "yellow"),
}
_MEANINGS = {
    State.CONFIRMED: "confirmed",
    State.DISAGREED: "disagreed",
    State.PENDING: "pending",
    State.MISSING_EVIDENCE: "missing: no usable value came",
    State.FAIL: "failed a check, and no value has come",
    State.PASS: "not verified: the contract has no value source",
}


def show_summary(summary: "GateSummary", outcome: str) -> None:
    show(summary.headline, _DECISION_STYLES[outcome])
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


def show_gate_runs(gate: JsonObject) -> None:
    passes = {name: len(gate[name]) for name in _STANDINGS}
    if gate["runs"]:
        counts = ", ".join(f"{count:,} {name}" for name, count in passes.items() if count)
        since = f" On late cases: {counts}." if counts else ""
        show(f"Gate runs: {gate['runs']:,}, of which {sum(passes.values()):,} passed.{since}")
    for commit in dict.fromkeys(gate["overturned"]):
        where = f"commit {commit[:12]} (`recon status --commit {commit[:12]}`)" if commit else "a run with no commit"
        show(f"! Late truth shows a regression, and overturns the gate's pass of {where}.", "yellow")


def show_commit(status: JsonObject) -> None:
    for position, run in enumerate(status["gate_runs"]):
        if position:
            show()
        dirty = " (with uncommitted changes)" if run["dirty"] else ""
        show(f"{run['commit']}{dirty}: the gate {_DECIDED[run['decision']]} on {plain(run['ran_at'])}", "bold")
        show(f"{run['contract']}, snapshot {short_hash(run['contract_hash'])}", "dim")
        floor = "" if run["floor"] is None else f"; floor {run['floor']:.1%}"
        show(f"{'Target':<12}{run['target']}")
        show(f"{'Baseline':<12}{run['baseline'] or 'none'}{floor}")
        show(f"{'Decision':<12}{run['decision']}. {run['reason']}", _DECISION_STYLES[run["decision"]])
        _show_late(run["late"])
        for run_id in run["overturned_by"][:MAX_RUN_IDS]:
            show(f"recon explain {run_id}", indent=1)
        if run["waiting"]:
            show(f"! Not settled: {run['waiting']}.", "yellow")
        show("All of the target's cases:", "dim")
        _show_counts(run)


def _show_late(late: JsonObject) -> None:
    groups = f" in {late['groups']:,} groups" if late["groups"] < late["cases"] else ""
    show(f"{'Late cases':<12}{late['cases']:,} with truth{groups}, {late['without_truth']:,} without")
    if late["cases"]:
        show(f"{'':<12}target: {late['right']:,} of {late['cases']:,} right")
    if late["paired"]:
        changes = f"{late['gained']:,} gained, {late['lost']:,} lost"
        show(f"{'':<12}baseline: {late['baseline_right']:,} of {late['paired']:,} right; {changes}")
    if found := late["difference"]:
        show(f"{'':<12}difference: {found['estimate']:+.1%} (95% interval {found['low']:+.1%} to {found['high']:+.1%})")
    if late["outcome"]:
        headline, style = _STANDINGS[late["outcome"]]
        show(f"{headline} {late['reason']}", style)


def _show_counts(run: JsonObject) -> None:
    for state, meaning in _MEANINGS.items():
        count = run["states"][state]
        if state == State.CONFIRMED and count:
            meaning += f": {run['right_at_gate']:,} at the gate, {count - run['right_at_gate']:,} since"
        if count or state not in (State.FAIL, State.PASS):
            show(f"{count:>8,}  {meaning}", "" if count else "dim")
    for name in ("wrong", "unscored"):
        if count := run[f"{name}_at_gate"]:
            show(f"{count:>8,}  {name} already at the gate")
