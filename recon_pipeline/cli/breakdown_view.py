"""`recon breakdown` for people, and the weak spots that lead `recon findings`."""

from collections.abc import Mapping, Sequence

from rich.text import Text

from recon_pipeline.cli.printing import console, plain, show
from recon_pipeline.cli.status_view import new_table
from recon_pipeline.reporting.breakdown.by_path import Breakdown
from recon_pipeline.reporting.breakdown.records import ContractCauses, WeakSpot

MAX_ROWS = 30


def show_breakdown(found: Breakdown) -> None:
    show(f"{found.contract}{f', release {found.release}' if found.release else ''}: {found.runs:,} runs", "bold")
    if found.erased:
        show(f"{found.erased:,} are erased, and are left out.", "dim")
    if found.by:
        _show_groups(found)
    show()
    if found.weak_spots:
        _show_spots("Weak spots, the costliest first", found.weak_spots, found.looked_at, found.runs - found.erased)
    else:
        show(f"No weak spot: {found.no_spot_because}.")
    if found.fields:
        table = new_table("Field", "Compared", "Wrong", "Right, of the compared")
        for one in found.fields[:MAX_ROWS]:
            table.add_row(Text(plain(one.field)), f"{one.compared:,}", f"{one.wrong:,}", str(one.accuracy))
        show()
        console().print(table)
        _show_rest(len(found.fields) - MAX_ROWS, "fields")


def _show_groups(found: Breakdown) -> None:
    table, shown = new_table("Value", "Runs", "With truth", "Wrong", "Accuracy"), found.groups[:MAX_ROWS]
    for group in shown:
        counts = (f"{count:,}" for count in (group.runs, group.labelled, group.wrong))
        table.add_row(Text(plain(group.value or "(none)")), *counts, str(group.accuracy or "no estimate"))
    show()
    show(f"By {found.by}", "bold")
    console().print(table)
    _show_rest(len(found.groups) + found.other_values - MAX_ROWS, "values")
    if without := next((group for group in shown if not group.accuracy), None):
        show(f"No estimate for {without.value or '(none)'}: {without.no_accuracy_because}.", "dim")


def _show_rest(count: int, what: str) -> None:
    if count > 0:
        show(f"{count:,} more {what}; see `--json`.", "dim")


def show_causes(by_contract: Mapping[str, ContractCauses]) -> None:
    for contract, found in by_contract.items():
        titled = {f"{contract}: where release {name} is wrong": one for name, one in found.worse_releases.items()}
        for title, causes in (titled | {f"{contract}: weak spots": found.overall}).items():
            if causes.weak_spots:
                _show_spots(title, causes.weak_spots, causes.looked_at, causes.runs)
                show()


def _show_spots(title: str, spots: Sequence[WeakSpot], looked_at: int, runs: int) -> None:
    show(title + (f" (in {looked_at:,} of {runs:,} runs)" if looked_at < runs else ""), "bold")
    for spot in spots:
        show(f"Where {spot.where} ({spot.runs:,} runs; spot {spot.id})", indent=1)
        show(f"{spot.evidence}.", indent=2)
        if spot.accuracy:
            show(f"Accuracy {spot.accuracy}{f'; elsewhere {spot.elsewhere}' if spot.elsewhere else ''}.", indent=2)
        for run_id in spot.examples:
            show(f"recon explain {run_id}", "dim", indent=2)
