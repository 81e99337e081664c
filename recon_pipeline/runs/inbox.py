"""Ingesting the run exports in inbox/runs. Gate receipts there are handed to the gate."""

import logging
from collections.abc import Callable

from recon_pipeline.config.settings import RUNS_FOLDER, Project
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.files import hash_inbox_file, inbox_files
from recon_pipeline.core.records import Problem, Report
from recon_pipeline.formats.receipts import Receipt, is_receipt, read_receipt
from recon_pipeline.formats.traces.exports import Export
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.spans import record_spans
from recon_pipeline.runs.roots import record_roots

log = logging.getLogger(__name__)


def ingest_exports(
    ledger: Ledger, project: Project, record_receipt: Callable[[Receipt, str], bool], quiet_for: float = 0
) -> Report:
    report = Report()
    with ledger.exclusively("exports"):
        with ledger.read() as reader:
            known = set(reader.column("SELECT (name, content_hash) FROM run_files"))
        for name, path in inbox_files(project.inbox / RUNS_FOLDER, quiet_for).items():
            place = f"inbox/{RUNS_FOLDER}/{name}"
            try:
                content_hash = hash_inbox_file(path, project.file_hashes)
                if (name, content_hash) in known:
                    continue
                export = Export(path)
                if is_receipt(path):
                    report.counts["receipts"] += record_receipt(receipt := read_receipt(path), place)
                    export.spans = receipt.case_count
                else:
                    _ingest(ledger, export, report)
            except (ReconError, OSError) as error:
                if not path.exists():
                    continue  # A collector has rotated it. The next job finds it under its new name.
                report.problems.append(Problem(place, str(error)))
                continue
            read = {column: getattr(export, column) for column in ("spans", "rejected", "first_rejection")}
            with ledger.write("run_files") as batch:
                report.counts["files"] += batch.append(
                    "run_files", [read | {"name": name, "content_hash": content_hash}]
                )
            report.warnings += [Problem(place, export.warning)] if export.warning else []
        return report + record_roots(ledger)


def _ingest(ledger: Ledger, export: Export, report: Report) -> None:
    for new_runs in record_spans(ledger, export):
        report.counts["runs"] += new_runs
        if export.spans >= 20_000:
            log.info("%s: %s read", export.path.name, f"{export.spans:,}")
