"""`recon status` for people."""

from collections.abc import Mapping

from rich import box
from rich.table import Table
from rich.text import Text

from recon_pipeline.cli.gate_view import show_gate_runs
from recon_pipeline.cli.printing import STATE_STYLES, console, plain, show
from recon_pipeline.core.records import JsonObject, State
from recon_pipeline.reporting.shown_states import REPLACED, with_replaced_apart
from recon_pipeline.stats.estimates import Estimate, percent
from recon_pipeline.stats.releases import HOW_OFTEN, listed

LATEST_RELEASES = 5
"""Are shown, and so is every one that still runs."""
TREND_STYLES = {"worse": "bold red", "better": "bold", "steady": "bold", "too_early": "bold"}


def new_table(*headings: str, numbers_from: int = 1) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for position, heading in enumerate(headings):
        table.add_column(heading, justify="right" if position >= numbers_from else "left", overflow="fold")
    return table


def show_states(counts: Mapping[str, Mapping[str, int]]) -> None:
    styles: dict[str, str] = {str(state): STATE_STYLES[state] for state in State}
    if any(states[REPLACED] for states in counts.values()):
        styles[REPLACED] = STATE_STYLES[State.MISSING_EVIDENCE]
    table = new_table("Contract", *styles)
    for contract, states in counts.items():
        cells = [Text(f"{states[state]:,}", style if states[state] else "dim") for state, style in styles.items()]
        table.add_row(Text(plain(contract)), *cells)
    console().print(table)
    show("Only CONFIRMED is verified.", "dim")


def show_status(status: JsonObject) -> None:
    contracts = status["contracts"]
    for name, contract in contracts.items():
        _show_now(name, contract)
        _show_releases(contract["releases"])
        _show_accuracy(contract)
        show()
    _show_counts(contracts)
    _show_checks([check for contract in contracts.values() for check in contract["checks"].values()])
    _show_sources(list(status["sources"].values()))
    if status["reviews_open"] or status["outbox"] or status["gate"]["runs"]:
        show()
    show_gate_runs(status["gate"])
    for contract, count in status["reviews_open"].items():
        show(f"{contract}: {count:,} {_unit(contracts[contract])} wait for review (`recon review`).")
    for channel, counts in status["outbox"].items():
        show(f"LangSmith {channel}: {', '.join(f'{count:,} {name}' for name, count in counts.items())}.")
    if status["last_recorded_at"]:
        show(f"Last fact recorded {plain(status['last_recorded_at'])}.", "dim")


def _unit(contract: JsonObject) -> str:
    return str(contract["conversations"]["unit"]) if contract["conversations"] else "runs"


def _show_counts(contracts: dict[str, JsonObject]) -> None:
    replaced = {name: contract["replaced"] for name, contract in contracts.items() if contract["replaced"]}
    show_states(
        {
            name: with_replaced_apart(contract["states"], replaced[name]["runs"] if name in replaced else 0)
            for name, contract in contracts.items()
        }
    )
    for name, found in replaced.items():
        show(f"{name}: {found['message']}.")


def _show_now(name: str, contract: JsonObject) -> None:
    now, fall = contract["now"], contract["fall"]
    show(name if contract["contract_hash"] else f"{name} (its contract was deleted)", "bold")
    if contract["conversations"]:
        show(f"{contract['conversations']['message']}.", indent=1)
    if contract["replaced"] and contract["replaced"]["remedy"]:
        show(f"! {contract['replaced']['remedy']}.", "yellow", indent=1)
    if contract["selects_nothing"]:
        show(f"! {contract['selects_nothing']}.", "yellow", indent=1)
    show(now["headline"], TREND_STYLES[now["trend"]], indent=1)
    if now["evidence"]:
        show(f"{_unit(contract).capitalize()} of {now['period']}: {now['evidence']}", indent=1)
    if fall and fall["evidence"] != now["evidence"]:
        show(f"! {fall['headline']} {fall['evidence']}", "yellow", indent=1)
    for alert in contract["alerts"]:
        show(f"! Alert: {alert['message']}.", "yellow", indent=1)


def _show_accuracy(contract: JsonObject) -> None:
    evidence, unit = contract["evidence"], _unit(contract)
    if contract["accuracy"]:
        accuracy, passed = Estimate(**contract["accuracy"]), percent(evidence["pass_rate"])
        subject = "Accuracy of all releases" if len(contract["releases"]) > 1 else "Accuracy"
        show(f"{subject}: {accuracy} for {evidence['period']}; the checks passed {passed}.", indent=1)
    else:
        show(f"No estimate of accuracy: {contract['no_accuracy_because']}.", indent=1)
    if evidence["runs"]:
        share, worst, best = (percent(evidence[figure]) for figure in ("evidence_share", "worst_case", "best_case"))
        said = f"{share} of the {evidence['runs']:,} {unit} of {evidence['period']} have truth"
        said += "." if worst == best else f": at worst {worst} are right, at best {best}."
        if evidence["labels"] and not contract["accuracy"]:
            said += f" Right among the labelled: {percent(evidence['right_among_labelled'])}."
        if evidence["replaced"]:
            said += f" {evidence['replaced']:,} replaced {unit} are left out."
        show(said, indent=1)
    if evidence["caution"]:
        show(f"! {evidence['caution']}", "yellow", indent=1)
    if contract["forecast"]:
        waiting = f"the {evidence['open'] + evidence['uncovered']:,} waiting {unit} of {contract['forecast_period']}"
        show(f"Forecast, not measured: {Estimate(**contract['forecast'])} for {waiting}.", "dim", indent=1)
    if (risk := contract["risk"])["model"]:
        show(f"Risk: {risk['message']}.", indent=1)
    elif evidence["labels"]:
        show(f"No risk: {risk['message']}.", "yellow" if risk["watched"] else "dim", indent=1)
    if contract["findings_open"]:
        show(f"Open findings: {contract['findings_open']:,} (`recon findings`).", indent=1)


def _show_releases(releases: list[JsonObject]) -> None:
    named = [release for release in releases if release["release"]] if len(releases) > 1 else []
    shown = [one for place, one in enumerate(named) if one["is_live"] or place >= len(named) - LATEST_RELEASES]
    for release in reversed(shown):
        said = [f"{Estimate(**release['accuracy'])} for {release['period']}" if release["accuracy"] else "no estimate"]
        if release["forecast"] and release["is_live"]:
            said.append(f"forecast {Estimate(**release['forecast'])}")
        if (comparison := release["comparison"]) and comparison["trend"] in HOW_OFTEN:
            beside = " beside it" * comparison["side_by_side"]
            said.append(f"{HOW_OFTEN[comparison['trend']]} {listed(comparison['others'])}{beside}")
        show(f"Release {release['release']}{'' if release['is_live'] else ' (replaced)'}: {'; '.join(said)}.", indent=1)
    if len(shown) < len(named):
        show(f"{len(named) - len(shown):,} earlier releases are in `recon status --json`.", "dim", indent=1)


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
        if check["waits_for_idle"]:
            show(f"{name}: {check['waits_for_idle']:,} conversations will be checked once they are idle", "dim")
        for concern in check["concerns"].values():
            show(f"! {name}: {concern}", "yellow")


def _show_sources(sources: list[JsonObject]) -> None:
    if not sources:
        return
    table = new_table("Source", "Deliveries", "Rows", "Rejected", "Recent rows matched", "Last delivery")
    for source in sources:
        rate = "-" if source["match_rate"] is None else f"{source['match_rate']:.0%}"
        counts = (f"{source[name]:,}" for name in ("files", "rows", "rejected"))
        table.add_row(Text(source["source"]), *counts, rate, plain(source["last_file_at"] or "-"))
    show()
    console().print(table)
    for source in sources:
        if (query := source["query"]) and query["last_read_at"]:
            covered = f", complete until {plain(query['covered_until'])}" if query["covered_until"] else ""
            show(f"{source['source']}: last good read {plain(query['last_read_at'])}{covered}.", "dim")
        for concern in source["concerns"].values():
            show(f"! {source['source']}: {concern}", "yellow")
