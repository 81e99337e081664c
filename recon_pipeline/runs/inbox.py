"""Ingesting the run exports in inbox/runs. Gate receipts there are handed to the gate."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path

from recon_pipeline.config.settings import RUNS_FOLDER, Project
from recon_pipeline.core.buckets import Unreachable
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.folders import Entry, Folders
from recon_pipeline.core.records import Problem, Report, Span, Unread
from recon_pipeline.formats.receipt_files import is_receipt, read_receipt
from recon_pipeline.formats.receipts import Receipt
from recon_pipeline.formats.traces.exports import Export, rejections_in_words
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.spans import record_spans
from recon_pipeline.runs.roots import record_roots

log = logging.getLogger(__name__)


def ingest_exports(
    ledger: Ledger, project: Project, record_receipt: Callable[[Receipt, str], bool], quiet_for: float = 0
) -> Report:
    report = Report()
    with ledger.exclusively("exports"), project.folders("exports") as folders:
        with ledger.read() as reader:
            known = reader.pairs("SELECT (name, content_hash), (rejected, first_rejection) FROM run_files")
        try:
            for name, entry in folders.listing(project.inbox / RUNS_FOLDER).quiet(quiet_for).items():
                folders.drop_downloads()
                place = f"inbox/{RUNS_FOLDER}/{name}"
                try:
                    if (name, content_hash := folders.hash(entry)) in known:
                        report.warnings += _rejected_lines(place, *known[name, content_hash])
                        continue
                    folders.refuse_as_before(entry)
                    export = Export(path := folders.path(entry))
                    if is_receipt(path):
                        with folders.noting_refusal(entry):
                            receipt = read_receipt(path)
                        report.counts["receipts"] += record_receipt(receipt, place)
                        export.spans = receipt.case_count
                    else:
                        _ingest(ledger, export, _spans(folders, entry, export), report)
                except Unreachable:
                    raise
                except (ReconError, OSError) as error:
                    # If a collector has rotated it, the next job finds it under its new name.
                    if not isinstance(entry.place, Path) or entry.place.exists():
                        report.problems.append(Problem(place, str(error)))
                    continue
                read = {column: getattr(export, column) for column in ("spans", "rejected", "first_rejection")}
                with ledger.write("run_files") as batch:
                    report.counts["files"] += batch.append(
                        "run_files", [read | {"name": name, "content_hash": content_hash}]
                    )
                report.warnings += _rejected_lines(place, export.rejected, export.first_rejection)
        except Unreachable as error:
            report.problems.append(Problem(f"inbox/{RUNS_FOLDER}", str(error)))
        return report + record_roots(ledger)


def _rejected_lines(place: str, count: int, first: str | None) -> list[Problem]:
    return [Unread(place, rejections_in_words(count, first))] if count else []


def _spans(folders: Folders, entry: Entry, export: Export) -> Iterator[Span]:
    with folders.noting_refusal(entry):
        yield from export


def _ingest(ledger: Ledger, export: Export, spans: Iterator[Span], report: Report) -> None:
    for new_runs in record_spans(ledger, spans):
        report.counts["runs"] += new_runs
        if export.spans >= 20_000:
            log.info("%s: %s read", export.path.name, f"{export.spans:,}")
