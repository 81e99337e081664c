"""Sending the feedback rows that wait in the outbox."""

import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from recon_pipeline.core.records import Report
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.failures import NotFound, Refused, Unavailable
from recon_pipeline.langsmith.feedback import Feedback, list_feedback, put_feedback
from recon_pipeline.langsmith.feedback_keys import OURS
from recon_pipeline.langsmith.outbox import EXPIRED, NOT_SHOWN, WRITTEN, Delivery, record_deliveries
from recon_pipeline.langsmith.runs import locate_runs
from recon_pipeline.ledger import Ledger, Row

THREADS = 8
OUTAGE_AFTER = 16
"""Runs in a row that fail."""


def send_feedback(ledger: Ledger, items: list[Row], report: Report, *, extend_retention: bool = False) -> None:
    """`items` are rows of `deliveries` and `pulled_runs`, with a `score`, `value`, `comment` and `urgency`."""
    with Connection.from_environment() as connection:
        sender = _Sender(ledger, connection, extend_retention)
        try:
            sender.send(items)
        finally:
            report.counts["written"] += record_deliveries(ledger, items, sender.results)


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
    where = (item["run_id"], item["project_id"], item["started_at"])
    said = (item["score"], item["value"], item["comment"])
    return Feedback(str(item["item_id"]), *where, item["place"], *said, dict(OURS))
