"""Closing a finding with a note."""

from recon_pipeline.core.errors import ReconError
from recon_pipeline.ledger import Contents, Ledger, Reader


def close_finding(ledger: Ledger, beginning: str, note: str) -> tuple[str, int]:
    """Close what is open of the finding whose id begins so. Returns that id and the number of investigations."""
    if not note.strip():
        raise ReconError("the note is empty. Say what was found or done, for whoever reads the history.")
    with ledger.write("finding_notes") as batch:
        finding = _one_finding(batch, beginning.strip().lower())
        closed = batch.append_query(
            "investigations",
            """SELECT * EXCLUDE (batch) REPLACE ('closed' AS status) FROM current_investigations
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
