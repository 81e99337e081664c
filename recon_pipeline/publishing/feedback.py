"""Writing scores, outcomes and states back onto the original runs."""

import logging
from collections.abc import Collection

from recon_pipeline.config.settings import LangSmithSettings
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import JsonObject, Problem, Report
from recon_pipeline.langsmith import pacing
from recon_pipeline.langsmith.comments import about_conversation
from recon_pipeline.langsmith.feedback_sending import send_feedback
from recon_pipeline.langsmith.outbox import enqueue
from recon_pipeline.ledger import Ledger, Row, Table, sql_file

log = logging.getLogger(__name__)

MAX_IN_A_JOB = 100_000
MAX_SECONDS = 30 * 60
"""Of sending, so that an hourly job ends before the next is due."""
MOST_PENDING = 1_000
"""With more runs than this waiting for truth, a run gets no state row until it has settled."""
CHUNK = 1_000


def write_feedback(ledger: Ledger, settings: LangSmithSettings, masked: Collection[str]) -> Report:
    """A check's comment may quote the run, so neither it nor a key is sent for the `masked` contracts."""
    report = Report()
    with ledger.exclusively("outbox"):
        items, waiting = _waiting_items(ledger, settings.projects, masked)
        deadline, tried = pacing.clock.now() + MAX_SECONDS, 0
        try:
            while tried < len(items) and pacing.clock.now() < deadline:
                chunk = items[tried : tried + CHUNK]
                send_feedback(ledger, chunk, report, extend_retention=settings.extend_retention)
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
        quoting = [item for item in items if item["content_hash"]]
        details = batch.content("judgement", (i["content_hash"] for i in quoting), (i["judgement"] for i in quoting))
    for item in items:
        item["comment"] = _comment(item, details.get(item["content_hash"], {}))
    return items, items[0]["waiting"] if items else 0


def _comment(item: Row, details: JsonObject) -> str:
    """`details` are the judgement's, where they may be quoted."""
    lines = [details.get("comments", {}).get(item["check"], item["explanation"])]
    if item["turn_count"]:
        lines.append(about_conversation(item["turn_count"], details))
    return "\n".join(filter(None, [*lines, f"Contract {item['contract']}, {item['contract_hash']}"]))
