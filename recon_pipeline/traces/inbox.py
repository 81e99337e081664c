"""Taking in the run exports and gate receipts of inbox/runs."""

import logging
from collections.abc import Iterator
from pathlib import Path

from recon_pipeline.errors import ReconError
from recon_pipeline.files import inbox_files
from recon_pipeline.ledger import Ledger, Row
from recon_pipeline.receipts import is_receipt, read_receipt
from recon_pipeline.records import Problem, Report
from recon_pipeline.run_shapes import Span
from recon_pipeline.settings import RUNS_FOLDER
from recon_pipeline.traces.exports import Rejected, read_export
from recon_pipeline.traces.receipts import record_receipt
from recon_pipeline.traces.recording import record_spans

log = logging.getLogger(__name__)


def ingest_exports(ledger: Ledger, inbox: Path, quiet_for: float = 0) -> Report:
    report = Report()
    with ledger.exclusively("exports"):
        with ledger.read() as reader:
            known = set(reader.column("SELECT (name, content_hash) FROM run_files"))
        for name, path in inbox_files(inbox / RUNS_FOLDER, quiet_for).items():
            place = f"inbox/{RUNS_FOLDER}/{name}"
            try:
                content_hash = ledger.hash_of_inbox_file(path)
                if (name, content_hash) in known:
                    continue
                read = (
                    _ingest_receipt(ledger, path, place, report) if is_receipt(path) else _ingest(ledger, path, report)
                )
            except (ReconError, OSError) as error:
                report.problems.append(Problem(place, str(error)))
                continue
            with ledger.write("run_files") as batch:
                batch.append("run_files", [{"name": name, "content_hash": content_hash, **read}])
            report.counts["files"] += 1
            if read["rejected"]:
                cause = f"{read['rejected']:,} rejected, the first at {read['first_rejection']}"
                report.warnings.append(Problem(place, cause))
    return report


def _ingest_receipt(ledger: Ledger, path: Path, place: str, report: Report) -> Row:
    receipt = read_receipt(path)
    report.counts["receipts"] += record_receipt(ledger, receipt, place)
    return {"spans": receipt.case_count, "rejected": 0, "first_rejection": None}


def _ingest(ledger: Ledger, path: Path, report: Report) -> Row:
    read: Row = {"spans": 0, "rejected": 0, "first_rejection": None}

    def spans() -> Iterator[Span]:
        for item in read_export(path):
            if isinstance(item, Rejected):
                read["rejected"] += 1
                read["first_rejection"] = read["first_rejection"] or str(item)
            else:
                read["spans"] += 1
                yield item

    for new_runs in record_spans(ledger, spans()):
        report.counts["runs"] += new_runs
        if read["spans"] >= 20_000:
            log.info("%s: %s read", path.name, f"{read['spans']:,}")
    if read["rejected"] and not read["spans"]:
        raise ReconError(f"it holds no run; {read['first_rejection']}")
    return read
