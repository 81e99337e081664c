"""Recording when an alert begins and ends, and telling the webhook of each once."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.explorer_links import ExplorerAddress, runs_path
from recon_pipeline.core.records import Problem, Report
from recon_pipeline.findings.webhook import post, webhook_url
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.views.alerts import DISAGREEMENT, MISSING, NOISE, Alert, latest_alerts

# A webhook that is set later hears of the alerts that still stand, and of none that came and went before it.
_UNSENT = """WITH numbered AS (
    SELECT *, batch = max(batch) OVER (PARTITION BY contract, kind, subject) AS is_latest FROM alerts
),
known AS (
    SELECT n.*, s.alert IS NOT NULL AS is_sent, NOT is_over AND (had_webhook OR is_latest OR is_sent) AS is_announced
    FROM numbered n
    LEFT JOIN alerts_sent s ON (s.contract, s.kind, s.subject, s.alert) = (n.contract, n.kind, n.subject, n.batch)
)
SELECT contract, kind, subject, batch AS alert, is_over, since, message FROM known
QUALIFY NOT is_sent AND (is_announced OR is_over AND lag(is_announced) OVER (
    PARTITION BY contract, kind, subject ORDER BY batch
))
ORDER BY batch, contract, kind, subject"""


def runs_of(alert: Alert, now: datetime) -> str:
    """The explorer's list of the runs that an alert is about."""
    if alert.is_over:
        return runs_path(contract=alert.contract)
    filters = {
        DISAGREEMENT: {"truth": "wrong", "release": alert.subject},
        MISSING: {"state": "MISSING_EVIDENCE"},
        NOISE: {"check": alert.subject},
    }[alert.kind]
    days = f"{alert.since:%Y-%m-%d}..{max(alert.since, now):%Y-%m-%d}" if alert.since else None
    return runs_path(contract=alert.contract, **filters, day=days)


def raise_alerts(ledger: Ledger, alerts: Iterable[Alert]) -> Report:
    """`alerts` say how things stand now."""
    report = Report()
    with ledger.exclusively("alerts"):
        with ledger.write("alerts") as batch:
            was_over = {alert.key: alert.is_over for alert in latest_alerts(batch)}
            changed = [alert for alert in alerts if alert.is_over != was_over.get(alert.key, True)]
            batch.append("alerts", [asdict(alert) | {"had_webhook": bool(webhook_url())} for alert in changed])
            unsent = batch.rows(_UNSENT) if webhook_url() else []
        for row in unsent:
            alert = Alert(row["contract"], row["kind"], row["subject"], *map(row.pop, ("is_over", "since", "message")))
            link = ExplorerAddress.of(ledger.path.parent).link(runs_of(alert, ledger.clock()))
            try:
                post(f"recon: in {alert.contract}, {alert.message}.", {"The runs": link})
            except ReconError as error:
                report.problems.append(Problem("webhook", f"{error}; the next job tries again"))
                break
            with ledger.write("alerts_sent") as batch:
                report.counts["alerts"] += batch.append("alerts_sent", [row])
    return report
