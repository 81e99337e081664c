"""A contract's summary, and the alerts that go with it, given what was last recorded of them."""

from collections.abc import Sequence
from dataclasses import replace

from recon_pipeline.ledger.views.alerts import DISAGREEMENT, MISSING, NOISE, Alert
from recon_pipeline.reporting.check_quality import Judge
from recon_pipeline.stats.dating import well_dated
from recon_pipeline.stats.rises import ALARM, Rise, rise_in_missing_evidence
from recon_pipeline.stats.runs import Runs, as_days, as_time
from recon_pipeline.stats.summary import Summary, summarise


def summary_and_alerts(
    contract: str, runs: Runs, recorded: Sequence[Alert], *, is_active: bool, judges: Sequence[Judge] | None = None
) -> tuple[Summary, list[Alert]]:
    """The alerts that are over are among them. Without `judges`, those about noise stay as they were recorded."""
    last = {(alert.kind, alert.subject): alert for alert in recorded if alert.contract == contract}

    def last_rise(kind: str) -> Rise | None:
        alert = last.get((kind, ""))
        return Rise(as_days(alert.since), alert.is_over, alert.message) if alert and alert.since else None

    summary = summarise(runs, last_rise(DISAGREEMENT))
    if not is_active:
        return summary, [
            _ended(alert, f"the contract is gone, which ends its `{alert.kind}` alert") for alert in last.values()
        ]
    missing = rise_in_missing_evidence(runs[well_dated(runs.start, runs.now)], last_rise(MISSING))
    rises = [
        Alert(contract, kind, "", rise.is_over, as_time(rise.since), rise.message)
        for kind, rise in ((DISAGREEMENT, summary.rise), (MISSING, missing))
        if rise
    ]
    noise = {subject: alert for (kind, subject), alert in last.items() if kind == NOISE}
    canaries = _canaries(
        contract, summary, {name: one for (kind, name), one in last.items() if kind == DISAGREEMENT and name}
    )
    return summary, [*rises, *canaries, *(noise if judges is None else _noise(contract, judges, noise)).values()]


def _ended(alert: Alert, message: str) -> Alert:
    return alert if alert.is_over else replace(alert, is_over=True, message=message)


def _canaries(contract: str, summary: Summary, last: dict[str, Alert]) -> list[Alert]:
    """A bad release with a small share of the traffic hardly shows in the whole."""
    alerts = {}
    for name, alert in last.items():
        release = summary.releases.get(name)
        stands = (
            release and release.is_live and release.comparison and release.comparison.trend in ("worse", "too_early")
        )
        alerts[name] = alert if stands else _ended(alert, f"release {name} is replaced, or is no longer worse")
    is_news = summary.now.trend == "worse" and (not summary.rise or summary.rise.is_over)
    if is_news and (fall := summary.fall) and fall.side_by_side and fall.standard_errors >= ALARM:
        said = f"{fall.headline[0].lower()}{fall.headline[1:]} {fall.evidence.removesuffix('.')}"
        alerts[fall.release] = Alert(contract, DISAGREEMENT, fall.release, False, None, said)
    return list(alerts.values())


def _noise(contract: str, judges: Sequence[Judge], last: dict[str, Alert]) -> dict[str, Alert]:
    """One that is raised stands while its check is undecided, or it would come and go with every label."""
    active = {judge.check: judge for judge in judges if judge.active}
    alerts = {
        check: _ended(alert, f"the check `{check}` is no longer noise: it was edited, or is now better than chance")
        if check not in active or active[check].performance.reading == "informative"
        else alert
        for check, alert in last.items()
    }
    for check, judge in active.items():
        if judge.performance.reading == "noise" and judge.is_weighed and (auroc := judge.performance.auroc):
            said = f"the check `{check}` is noise: against ground truth it does no better than chance"
            alerts[check] = Alert(contract, NOISE, check, False, None, f"{said} (AUROC {auroc.estimate:.2f})")
    return alerts
