"""Findings: investigations that are alike, read as one and closed as one."""

from dataclasses import dataclass
from datetime import datetime

from recon_pipeline.errors import ReconError
from recon_pipeline.ledger import Contents, Ledger, Reader
from recon_pipeline.records import short_hash
from recon_pipeline.reporting.investigations import CURRENT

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
    rows = reader.rows(
        f"""SELECT finding AS id, contract, kind, failed_checks, gate_commit,
            min(contract_hash) AS contract_hash, min(release) AS release,
            count_if(status = 'open') AS open, count_if(status = 'closed') AS closed,
            count_if(status = 'resolved') AS resolved, first_seen_at,
            coalesce(min(run_id) FILTER (status = 'open'), min(run_id)) AS example,
            max([comparison_hash, comparison_batch::VARCHAR]) FILTER (comparison_hash IS NOT NULL) AS comparison
        FROM {CURRENT} JOIN (
            SELECT finding, min(recorded_at) AS first_seen_at FROM investigations JOIN batches USING (batch) GROUP BY 1
        ) USING (finding)
        GROUP BY ALL ORDER BY open DESC, first_seen_at DESC, id"""
    )
    places = {row["id"]: place for row in rows if (place := row.pop("comparison")) and not row["gate_commit"]}
    hashes, batches = [place[0] for place in places.values()], [int(place[1]) for place in places.values()]
    comparisons = reader.content("comparison", hashes, batches) if places else {}
    fields = {finding: comparisons.get(place[0], {}).get("differs", []) for finding, place in places.items()}
    notes = _notes(reader)
    return [Finding(**row, fields=fields.get(row["id"], []), notes=notes.get(row["id"], [])) for row in rows]


def _notes(reader: Reader) -> dict[str, list[Note]]:
    rows = reader.rows("FROM finding_notes JOIN batches USING (batch) ORDER BY batch")
    texts = (
        reader.content("note", [row["content_hash"] for row in rows], [row["batch"] for row in rows]) if rows else {}
    )
    notes: dict[str, list[Note]] = {}
    for row in rows:
        note = Note(row["recorded_at"], texts.get(row["content_hash"], {}).get("note"))
        notes.setdefault(row["finding"], []).append(note)
    return notes


def close_finding(ledger: Ledger, beginning: str, note: str) -> tuple[str, int]:
    """Close what is open of the finding whose id begins so. Returns that id and the number of investigations."""
    if not note.strip():
        raise ReconError("the note is empty. Say what was found or done, for whoever reads the history.")
    with ledger.write("finding_notes") as batch:
        finding = _one_finding(batch, beginning.strip().lower())
        closed = batch.append_query(
            "investigations",
            f"""SELECT * EXCLUDE (batch) REPLACE ('closed' AS status) FROM {CURRENT}
            WHERE finding = $finding AND status = 'open'""",
            finding=finding,
        )
        if not closed:
            raise ReconError(f"finding {finding} is not open")
        contents = Contents()
        content_hash = contents.add({"finding": finding, "note": note.strip().encode(errors="replace").decode()})
        batch.append("finding_notes", [{"finding": finding, "content_hash": content_hash}])
        batch.store("note", contents)
    return finding, closed


def _one_finding(reader: Reader, beginning: str) -> str:
    found: list[str] = reader.column(
        "SELECT DISTINCT finding FROM investigations WHERE $id <> '' AND starts_with(finding, $id)", id=beginning
    )
    if len(found) != 1:
        cause = f"{len(found)} findings have an id that begins" if found else "no finding has an id that begins"
        raise ReconError(f"{cause} with `{beginning}`. `recon findings` lists them.")
    return found[0]
