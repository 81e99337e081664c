"""`recon status` for people."""

from collections.abc import Mapping

from rich import box
from rich.table import Table
from rich.text import Text

from recon_pipeline.cli.gate_view import show_gate_runs
from recon_pipeline.cli.printing import STATE_STYLES, console, plain, show
from recon_pipeline.core.records import JsonObject, State
from recon_pipeline.stats.estimates import Estimate, percent

MAX_RELEASES = 5


def new_table(*headings: str, numbers_from: int = 1) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for position, heading in enumerate(headings):
        table.add_column(heading, justify="right" if position >= numbers_from else "left", overflow="fold")
    return table


def show_states(counts: Mapping[str, Mapping[str, int]]) -> None:
    table = new_table("Contract", *State)
    for contract, states in counts.items():
        cells = [Text(f"{states[state]:,}", STATE_STYLES[state] if states[state] else "dim") for state in State]
        table.add_row(Text(plain(contract)), *cells)
    console().print(table)
    show("Only CONFIRMED is verified.", "dim")


def show_status(status: JsonObject) -> None:
    contracts = status["contracts"]
    show_states({name: contract["states"] for name, contract in contracts.items()})
    for name, contract in contracts.items():
        _show_accuracy(name, contract)
    _show_checks([check for contract in contracts.values() for check in contract["checks"].values()])
    _show_sources(list(status["sources"].values()))
    if status["reviews_open"] or status["outbox"] or status["gate"]["runs"]:
        show()
    show_gate_runs(status["gate"])
    for contract, count in status["reviews_open"].items():
        show(f"{contract}: {count:,} runs wait for review (`recon review`).")
    for channel, counts in status["outbox"].items():
        show(f"LangSmith {channel}: {', '.join(f'{count:,} {name}' for name, count in counts.items())}.")
    if status["last_recorded_at"]:
        show(f"Last fact recorded {plain(status['last_recorded_at'])}.", "dim")


def _show_accuracy(name: str, contract: JsonObject) -> None:
    evidence = contract["evidence"]
    show()
    show(name, "bold")
    if contract["selects_nothing"]:
        show(f"! {contract['selects_nothing']}.", "yellow", indent=1)
    if evidence["caution"]:
        show(f"! {evidence['caution']}", "yellow", indent=1)
    if contract["accuracy"]:
        show(
            f"Accuracy {Estimate(**contract['accuracy'])}; the checks passed {percent(evidence['pass_rate'])}.",
            indent=1,
        )
    else:
        show(f"No estimate of accuracy: {contract['no_accuracy_because']}.", indent=1)
    if evidence["runs"]:
        share, worst, best = (percent(evidence[figure]) for figure in ("evidence_share", "worst_case", "best_case"))
        show(
            f"{share} of {evidence['runs']:,} closed windows have evidence: at worst {worst}, at best {best}. "
            f"{evidence['replaced']:,} replaced runs are left out.",
            indent=1,
        )
    measured = [release for release in contract["releases"] if release["release"] and release["accuracy"]]
    for release in measured[-MAX_RELEASES:] if len(contract["releases"]) > 1 else ():
        accuracy, passed = Estimate(**release["accuracy"]), percent(release["pass_rate"])
        show(f"Release {release['release']}: {accuracy}; the checks passed {passed}.", indent=1)
    if contract["fall"]:
        show(f"! {contract['fall']['headline']} {contract['fall']['evidence']}", "yellow", indent=1)
    if contract["forecast"]:
        waiting = evidence["open"] + evidence["uncovered"]
        show(
            f"Forecast, not measured: {Estimate(**contract['forecast'])} for {waiting:,} waiting runs.", "dim", indent=1
        )
    if contract["findings_open"]:
        show(f"Open findings: {contract['findings_open']:,} (`recon findings`).", indent=1)


def _show_checks(checks: list[JsonObject]) -> None:
    if not checks:
        return
    table = new_table("Contract", "Check", "Scored", "Passed", "Unscored", "Deferred", numbers_from=2)
    for check in checks:
        passed = f"{check['passed'] / check['scored']:.0%}" if check["scored"] else "-"
        counts = (
            f"{check['scored']:,}",
            passed,
            f"{sum(check['unscored'].values()):,}",
            f"{check['deferred']:,}",
        )
        table.add_row(Text(check["contract"]), Text(check["check"]), *counts)
    show()
    console().print(table)
    for check in checks:
        name = f"{check['contract']}, {check['check']}"
        for reason, count in check["unscored"].items():
            show(f"{name}: {count:,} unscored: {reason}")
        for concern in check["concerns"].values():
            show(f"! {name}: {concern}", "yellow")


def _show_sources(sources: list[JsonObject]) -> None:
    if not sources:
        return
    table = new_table("Source", "Files", "Rows", "Rejected", "Recent keys matched", "Last file")
    for source in sources:
        rate = "-" if source["match_rate"] is None else f"{source['match_rate']:.0%}"
        counts = (f"{source[name]:,}" for name in ("files", "rows", "rejected"))
        table.add_row(Text(source["source"]), *counts, rate, plain(source["last_file_at"] or "-"))
    show()
    console().print(table)
    for source in sources:
        for concern in source["concerns"].values():
            show(f"! {source['source']}: {concern}", "yellow")
