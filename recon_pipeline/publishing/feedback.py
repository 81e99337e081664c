"""Writing scores, outcomes and states back onto the original runs."""

import logging
import threading
from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from recon_pipeline.config.settings import LangSmithSettings
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import Problem, Report
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.failures import NotFound, Refused, Unavailable
from recon_pipeline.langsmith.feedback import Feedback, list_feedback, put_feedback
from recon_pipeline.langsmith.feedback_keys import OURS
from recon_pipeline.langsmith.outbox import EXPIRED, WRITTEN, Delivery, enqueue, record_deliveries
from recon_pipeline.langsmith.runs import locate_runs
from recon_pipeline.ledger import Ledger, Row, sql_file

log = logging.getLogger(__name__)

MAX_IN_A_JOB = 50_000
CHUNK = 1_000
THREADS = 8
OUTAGE_AFTER = 16
"""Runs in a row that fail."""
NOT_SHOWN = Delivery("waiting", "LangSmith does not show the run, or its project")


def write_feedback(ledger: Ledger, settings: LangSmithSettings, masked: Collection[str]) -> Report:
    """A check's comment may quote the run, so none is sent for the `masked` contracts."""
    report = Report()
    with ledger.exclusively("outbox"):
        items = _waiting_items(ledger, settings.projects, masked)
        try:
            for start in range(0, len(items), CHUNK):
                chunk = items[start : start + CHUNK]
                with Connection.from_environment() as connection:
                    sender = _Sender(ledger, connection, settings.extend_retention)
                    try:
                        sender.send(chunk)
                    finally:
                        report.counts["written"] += record_deliveries(ledger, chunk, sender.results)
                if len(items) > CHUNK:
                    log.info("Feedback: %s of %s sent", f"{start + len(chunk):,}", f"{len(items):,}")
        except ReconError as error:
            report.problems.append(Problem("writing feedback", str(error)))
    return report


def _waiting_items(ledger: Ledger, projects: list[str], masked: Collection[str]) -> list[Row]:
    with ledger.write("deliveries") as batch:
        batch.execute(sql_file(__package__, "wanted_feedback"), projects=projects, masked=list(masked))
        enqueue(batch, "FROM wanted_feedback")
        # What has failed before goes last, and then what expires soonest goes first.
        items = batch.rows(
            f"""SELECT w.* RENAME (reason AS explanation), d.status, d.reason
            FROM wanted_feedback w JOIN current_deliveries d USING (channel, item_id) WHERE d.status = 'waiting'
            ORDER BY d.reason IS NOT NULL, started_at, w.run_id, w.place LIMIT {MAX_IN_A_JOB}"""
        )
        checks = [item for item in items if item["check"]]
        details = batch.content("judgement", (i["content_hash"] for i in checks), (i["judgement"] for i in checks))
    for item in checks:
        item["explanation"] = (
            details.get(item["content_hash"], {}).get("comments", {}).get(item["check"], item["explanation"])
        )
    return items


@dataclass
class _Sender:
    ledger: Ledger
    connection: Connection
    extend_retention: bool
    results: dict[str, Delivery] = field(default_factory=dict)
    _failures_in_a_row: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def send(self, items: list[Row]) -> None:
        by_run: dict[str, list[Row]] = defaultdict(list)
        for item in items:
            by_run[item["run_id"]].append(item)
        present, gone = locate_runs(self.connection, items, self.ledger.clock())
        for item in items:
            if item["run_id"] not in present:
                self.results[str(item["item_id"])] = EXPIRED if item["run_id"] in gone else NOT_SHOWN
        # An earlier job may have died after writing. Creating such a row again could wipe a person's correction.
        listing = list_feedback(self.connection, run_ids=present, keys={item["place"] for item in items})
        written = {row.id for row in listing.rows}
        written |= {str(item["item_id"]) for run_id in listing.unreadable for item in by_run[run_id]}
        threads = ThreadPoolExecutor(THREADS)
        try:
            list(
                threads.map(
                    lambda run_id: self._send_run(by_run[run_id], written),
                    (r for r in by_run if r in present),
                )
            )
        finally:
            threads.shutdown(cancel_futures=True)

    def _send_run(self, items: list[Row], written: set[str]) -> None:
        for item in items:
            item_id = str(item["item_id"])
            try:
                put_feedback(
                    self.connection,
                    _feedback(item),
                    exists=item_id in written,
                    extend_retention=self.extend_retention,
                )
            except Refused as failure:
                self.results[item_id] = Delivery("refused", str(failure))
            except (NotFound, Unavailable) as failure:
                self.results[item_id] = Delivery("waiting", str(failure))
                with self._lock:
                    self._failures_in_a_row += 1
                    if self._failures_in_a_row >= OUTAGE_AFTER:
                        raise
                return
            else:
                self.results[item_id] = WRITTEN
                self._failures_in_a_row = 0


def _feedback(item: Row) -> Feedback:
    comment = "\n".join(filter(None, [item["explanation"], f"Contract {item['contract']}, {item['contract_hash']}"]))
    where = (item["run_id"], item["project_id"], item["started_at"])
    return Feedback(str(item["item_id"]), *where, item["place"], item["score"], item["value"], comment, dict(OURS))
