"""`recon findings` and `recon compare` for people."""

from collections import Counter
from collections.abc import Sequence

from rich.text import Text

from recon_pipeline.cli.printing import console, plain, show
from recon_pipeline.cli.status_view import new_table
from recon_pipeline.core.records import short_hash
from recon_pipeline.ledger.views.findings import Finding
from recon_pipeline.settling.attribution.attribution import Attribution, Measure
from recon_pipeline.stats.estimates import Estimate, percent

MAX_FINDINGS = 10
_CAUSES = {
    "contract": "The contract explains it; the outputs did not measurably change.",
    "outputs": "The outputs explain it, not the contract.",
    "both": "The contract and the outputs each have a part in it.",
    "neither": "Neither part is significant.",
}


def show_largest(findings: Sequence[Finding]) -> None:
    """Of each contract, so that the weak spots above stay on the screen."""
    shown, counts = [], Counter[str]()
    for finding in findings:
        counts[finding.contract] += 1
        if counts[finding.contract] <= MAX_FINDINGS:
            shown.append(finding)
    show_findings(shown)
    if rest := len(findings) - len(shown):
        runs = sum(one.open for one in findings) - sum(one.open for one in shown)
        show(f"{rest:,} smaller, with {runs:,} run{'s' * (runs != 1)} in all; see `recon findings --all`.", "dim")


def show_findings(findings: Sequence[Finding]) -> None:
    if not findings:
        show("No finding is open.")
    for finding in findings:
        counts = {"open": finding.open, "closed": finding.closed, "resolved by later truth": finding.resolved}
        runs = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
        show(f"{finding.id}  {finding.contract}: {finding.what_happened} ({runs})", "bold" if finding.open else "dim")
        show("; ".join(filter(None, [finding.where, finding.detail])), indent=1)
        show(f"since {finding.first_seen_at:%Y-%m-%d}; for example: recon explain {finding.example}", "dim", indent=1)
        for note in finding.notes:
            show(f"closed {plain(note.closed_at)}: {note.text or '(erased)'}", indent=1)


def show_attribution(found: Attribution) -> None:
    for label, side in (("Before", found.before), ("After", found.after)):
        show(f"{label}: {side.name}, {side.runs:,} runs, snapshot {short_hash(side.contract_hash)}")
    show()
    show("The snapshots differ in:" if found.differences else "Both sides have the same snapshot.", "bold")
    for difference in found.differences:
        if difference.source_diff is None:
            show(f"{difference.path}: {plain(difference.before)} -> {plain(difference.after)}", indent=1)
        else:
            show(f"{difference.path}:\n{difference.source_diff}", indent=1)
    _show_measure("Accuracy against ground truth", found.accuracy, found)
    _show_measure("Pass rate of the online checks", found.pass_rate, found)
    if found.model_calls:
        show(f"\n{found.model_calls:,} calls to judge models were paid for.")


def _show_measure(title: str, measure: Measure, found: Attribution) -> None:
    show()
    if not (split := measure.split):
        show(f"{title}: not compared", "bold")
        show(measure.reason or "", indent=1)
        return
    ends = f"{percent(split.before.old.estimate)} -> {percent(split.after.new.estimate)}"
    show(f"{title}: {ends}, {100 * split.change:+.1f} points", "bold")
    show(f"due to the contract  {_points(split.contract)}", indent=1)
    show(f"due to the outputs   {_points(split.outputs)}", indent=1)
    show(_CAUSES[split.cause], indent=1)
    if found.differences:
        table = new_table("Outputs of", "Runs", "Under the snapshot before", "Under the snapshot after")
        for side, rates in ((found.before, split.before), (found.after, split.after)):
            table.add_row(Text(plain(side.name)), f"{rates.runs:,}", str(rates.old), str(rates.new))
        show()
        console().print(table)
    if measure.left_out:
        show(f"{measure.left_out:,} runs are left out: erased, or with no result under one snapshot.", "dim", indent=1)


def _points(part: Estimate) -> str:
    return f"{100 * part.estimate:+5.1f} ({100 * part.low:+.1f} to {100 * part.high:+.1f})"
