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
from recon_pipeline.langsmith import pacing
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.failures import NotFound, Refused, Unavailable
from recon_pipeline.langsmith.feedback import Feedback, list_feedback, put_feedback
from recon_pipeline.langsmith.feedback_keys import OURS
from recon_pipeline.langsmith.outbox import EXPIRED, WRITTEN, Delivery, enqueue, record_deliveries
from recon_pipeline.langsmith.runs import locate_runs
from recon_pipeline.ledger import Ledger, Row, Table, sql_file

log = logging.getLogger(__name__)

MAX_IN_A_JOB = 100_000
MAX_SECONDS = 30 * 60
"""Of sending, so that an hourly job ends before the next is due."""
MOST_PENDING = 1_000
"""With more runs than this waiting for truth, a run gets no state row until it has settled."""
CHUNK = 1_000
THREADS = 8
OUTAGE_AFTER = 16
"""Runs in a row that fail."""
NOT_SHOWN = Delivery("waiting", "LangSmith does not show the run, or its project")


def write_feedback(ledger: Ledger, settings: LangSmithSettings, masked: Collection[str]) -> Report:
    """A check's comment may quote the run, so none is sent for the `masked` contracts."""
    report = Report()
    with ledger.exclusively("outbox"):
        items, waiting = _waiting_items(ledger, settings.projects, masked)
        deadline, tried = pacing.clock.now() + MAX_SECONDS, 0
        try:
            while tried < len(items) and pacing.clock.now() < deadline:
                chunk = items[tried : tried + CHUNK]
                with Connection.from_environment() as connection:
                    sender = _Sender(ledger, connection, settings.extend_retention)
                    try:
                        sender.send(chunk)
                    finally:
                        report.counts["written"] += record_deliveries(ledger, chunk, sender.results)
                tried += len(chunk)
                if len(items) > CHUNK:
                    log.info("Feedback: %s of %s sent", f"{tried:,}", f"{waiting:,}")
            if tried < waiting:
                cause = f"{waiting - tried:,} rows are more than one job may send, and wait for the next"
                report.warnings.append(Problem("writing feedback", cause))
        except ReconError as error:
            report.problems.append(Problem("writing feedback", str(error)))
    return report


def _waiting_items(ledger: Ledger, projects: list[str], masked: Collection[str]) -> tuple[list[Row], int]:
    """Those that this job may send, in their order, and how many there are in all."""
    with ledger.write("deliveries") as batch:
        batch.execute(
            sql_file(__package__, "wanted_feedback"), projects=projects, masked=list(masked), most_pending=MOST_PENDING
        )
        enqueue(batch, "FROM wanted_feedback")
        items = batch.rows(
            sql_file(__package__, "waiting_feedback"), wanted=Table("wanted_feedback"), most=MAX_IN_A_JOB
        )
        checks = [item for item in items if item["check"]]
        details = batch.content("judgement", (i["content_hash"] for i in checks), (i["judgement"] for i in checks))
    for item in checks:
        item["explanation"] = (
            details.get(item["content_hash"], {}).get("comments", {}).get(item["check"], item["explanation"])
        )
    return items, items[0]["waiting"] if items else 0


@dataclass
class _Sender:
    ledger: Ledger
    connection: Connection
    extend_retention: bool
    results: dict[str, Delivery] = field(default_factory=dict)
    _failing_runs: set[str] = field(default_factory=set)
    """Since the last row that was written."""
    _is_stopped: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def send(self, items: list[Row]) -> None:
        present, gone = locate_runs(self.connection, items, self.ledger.clock())
        for item in items:
            if item["run_id"] not in present:
                self.results[str(item["item_id"])] = EXPIRED if item["run_id"] in gone else NOT_SHOWN
        # An earlier job may have died after writing. Creating such a row again could wipe a person's correction.
        listing = list_feedback(self.connection, run_ids=present, keys={item["place"] for item in items})
        stored = {row.id: row for row in listing.rows}
        written = stored.keys() | {str(item["item_id"]) for item in items if item["run_id"] in listing.unreadable}
        turns: dict[tuple[int, str], list[Row]] = defaultdict(list)
        for item in items:
            if (row := stored.get(str(item["item_id"]))) and row.says(_feedback(item)):
                self.results[row.id] = WRITTEN
            elif item["run_id"] in present:
                turns[item["urgency"], item["run_id"]].append(item)
        threads = ThreadPoolExecutor(THREADS)
        try:
            list(threads.map(lambda own: self._send_run(own, written), turns.values()))
        finally:
            self._is_stopped = True
            threads.shutdown(cancel_futures=True)

    def _send_run(self, items: list[Row], written: set[str]) -> None:
        for item in items:
            if self._is_stopped:
                return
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
                if failure.status == 429:
                    # A spent quota is no fault of this row, which keeps its place.
                    self._is_stopped = True
                    raise
                self.results[item_id] = Delivery("waiting", str(failure))
                with self._lock:
                    self._failing_runs.add(item["run_id"])
                    if len(self._failing_runs) >= OUTAGE_AFTER:
                        raise
                return
            else:
                self.results[item_id] = WRITTEN
                self._failing_runs.clear()


def _feedback(item: Row) -> Feedback:
    comment = "\n".join(filter(None, [item["explanation"], f"Contract {item['contract']}, {item['contract_hash']}"]))
    where = (item["run_id"], item["project_id"], item["started_at"])
    return Feedback(str(item["item_id"]), *where, item["place"], item["score"], item["value"], comment, dict(OURS))
