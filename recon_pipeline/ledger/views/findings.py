"""Findings: groups of similar investigations."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from recon_pipeline.core.records import short_hash
from recon_pipeline.ledger import Reader

_WHAT_HAPPENED = {
    "false_pass": "passed the checks, but wrong",
    "false_alarm": "failed the checks, but right",
    "conflict": "the evidence contradicts itself",
}


@dataclass(frozen=True)
class Note:
    closed_at: datetime
    text: str | None
    """None once it is erased."""


@dataclass(frozen=True)
class Finding:
    id: str
    contract: str
    kind: str
    contract_hash: str
    release: str | None
    failed_checks: str | None
    gate_commit: str | None
    open: int
    closed: int
    resolved: int
    first_seen_at: datetime
    example: str
    """The id of one of its runs."""
    fields: list[str]
    """Those that differed. They come out of the user's data, and so stay out of alerts."""
    notes: list[Note]

    @property
    def what_happened(self) -> str:
        return "passed the gate, but wrong" if self.gate_commit else _WHAT_HAPPENED[self.kind]

    @property
    def where(self) -> str:
        if self.gate_commit:
            return f"commit {self.gate_commit[:12]}"
        return f"{f'release {self.release}, ' if self.release else ''}snapshot {short_hash(self.contract_hash)}"

    @property
    def detail(self) -> str:
        if self.fields:
            return f"differs in {', '.join(self.fields)}"
        return f"failed {self.failed_checks}" if self.failed_checks else ""


def list_findings(reader: Reader) -> list[Finding]:
    """Those with the most open investigations first."""
    rows = reader.rows("FROM findings ORDER BY open DESC, first_seen_at DESC, id")
    comparisons = reader.content_of("comparison", [row["comparison"] for row in rows if row["comparison"]])
    closings = reader.rows("FROM finding_notes JOIN batches USING (batch) ORDER BY batch")
    written, notes = reader.content_of("note", closings), defaultdict(list)
    for row in closings:
        notes[row["finding"]].append(Note(row["recorded_at"], written.get(row["content_hash"], {}).get("note")))
    for row in rows:
        comparison = row.pop("comparison") or {}
        row["fields"] = comparisons.get(comparison.get("content_hash", ""), {}).get("differs", [])
    return [Finding(**row, notes=notes[row["id"]]) for row in rows]
