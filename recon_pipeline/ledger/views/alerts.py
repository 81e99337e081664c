"""Alerts as they were last recorded."""

from dataclasses import dataclass
from datetime import datetime

from recon_pipeline.ledger.reader import Reader

DISAGREEMENT, MISSING, NOISE = "disagreement", "missing", "noise"


@dataclass(frozen=True)
class Alert:
    contract: str
    kind: str
    subject: str
    is_over: bool
    since: datetime | None
    message: str

    @property
    def key(self) -> tuple[str, str, str]:
        return self.contract, self.kind, self.subject


def latest_alerts(reader: Reader) -> list[Alert]:
    query = """SELECT contract, kind, subject, is_over, since, message FROM alerts
    QUALIFY batch = max(batch) OVER (PARTITION BY contract, kind, subject) ORDER BY contract, kind, subject"""
    return [Alert(**row) for row in reader.rows(query)]
