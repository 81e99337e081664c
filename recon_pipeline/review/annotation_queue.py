"""Review in LangSmith: picks go to an annotation queue, and answers come back as feedback."""

from collections.abc import Collection, Iterator

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import Problem, Report, is_blank
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.failures import Refused
from recon_pipeline.langsmith.feedback import StoredFeedback
from recon_pipeline.langsmith.feedback_changes import read_feedback
from recon_pipeline.langsmith.feedback_keys import correction_key, queue_name, review_key
from recon_pipeline.langsmith.outbox import EXPIRED, WRITTEN, Delivery, enqueue, record_deliveries
from recon_pipeline.langsmith.queues import QueueRun, RubricItem, add_to_queue, ensure_queue
from recon_pipeline.langsmith.runs import locate_runs
from recon_pipeline.ledger import Ledger, Row
from recon_pipeline.review.placing import Review
from recon_pipeline.review.recording import record_reviews

INSTRUCTIONS = "Was the application's answer right? If it was wrong and you know the right one, write it out in full."
SCORES = {"right": 1.0, "wrong": 0.0}


def send_to_queues(ledger: Ledger, projects: Collection[str]) -> Report:
    report = Report()
    with ledger.exclusively("outbox"):
        with ledger.write("deliveries") as batch:
            enqueue(
                batch,
                """SELECT 'queue' AS channel, contract AS place,
                    md5(json_array(run_id, contract)::VARCHAR)::UUID AS item_id, item_id AS version, run_id, contract
                FROM unanswered_picks JOIN pulled_runs USING (run_id)
                WHERE expires_at > $now AND project IN $projects""",
                projects=list(projects),
            )
            # Shuffled, so that a few runs that break the server cannot hold up the rest each time.
            items = batch.rows(
                """FROM current_deliveries JOIN pulled_runs USING (run_id)
                WHERE channel = 'queue' AND status = 'waiting' ORDER BY random()"""
            )
        for contract in sorted({item["contract"] for item in items}):
            own = [item for item in items if item["contract"] == contract]
            try:
                with Connection.from_environment() as connection:
                    report.counts["queued"] += record_deliveries(ledger, own, _send(ledger, connection, contract, own))
            except ReconError as error:
                report.problems.append(Problem(f"queue {queue_name(contract)}", str(error)))
    return report


def _send(ledger: Ledger, connection: Connection, contract: str, items: list[Row]) -> dict[str, Delivery]:
    present, gone = locate_runs(connection, items, ledger.clock())
    rubric = [
        RubricItem(review_key(contract), "Was the answer right?", SCORES, required=True),
        RubricItem(correction_key(contract), "The right answer. Where the answer is JSON, write JSON."),
    ]
    queue_id = ensure_queue(connection, queue_name(contract), INSTRUCTIONS, rubric)
    runs = [
        QueueRun(item["run_id"], item["project_id"], item["started_at"]) for item in items if item["run_id"] in present
    ]
    by_run = dict.fromkeys(gone, EXPIRED) | dict.fromkeys(present, WRITTEN)
    for run_id, failure in add_to_queue(connection, queue_id, runs).items():
        by_run[run_id] = Delivery("refused" if isinstance(failure, Refused) else "waiting", str(failure))
    return {str(item["item_id"]): by_run[item["run_id"]] for item in items if item["run_id"] in by_run}


def ingest_answers(ledger: Ledger, projects: Collection[str]) -> Report:
    report = Report()
    with ledger.read() as reader:
        contracts = reader.column("SELECT DISTINCT contract FROM deliveries WHERE channel = 'queue' ORDER BY 1")
    for contract in contracts:
        verdict_key = review_key(contract)
        keys = [verdict_key, f"{verdict_key}.final", correction_key(contract)]
        try:
            with ledger.exclusively("reviews"), Connection.from_environment() as connection:
                read = read_feedback(ledger, connection, projects, verdict_key, keys)
                reviews = [
                    review for run_id, rows in read.by_run.items() for review in _reviews(run_id, contract, rows)
                ]
                with ledger.write("reviews") as batch:
                    count, warnings = record_reviews(
                        batch, "langsmith", "LangSmith", reviews, {(run, contract) for run in read.by_run}
                    )
                    read.record(batch)
        except ReconError as error:
            report.problems.append(Problem(f"queue {queue_name(contract)}", str(error)))
            break
        report.counts["reviews"] += count
        report.warnings += read.warnings + warnings
    return report


def _reviews(run_id: str, contract: str, rows: list[StoredFeedback]) -> Iterator[Review]:
    """One for each reviewer, unless they have settled their difference in LangSmith."""
    rows = sorted(rows, key=lambda row: row.modified_at)
    settled = [
        _verdict(row) for row in rows if row.key == f"{review_key(contract)}.final" and _verdict(row) is not None
    ]
    answers = [row for row in rows if not row.key.endswith(".final")]
    for reviewer in dict.fromkeys(row.user_id for row in answers or rows):
        own = [row for row in answers if row.user_id == reviewer]
        verdicts = settled or [_verdict(row) for row in own if row.key == review_key(contract)] or [None]
        written = [
            row.correction or (row.key == correction_key(contract) and (row.value or row.comment)) for row in own
        ]
        correction = next((text for text in reversed(written) if text and not is_blank(text)), None)
        yield Review(
            run_id,
            contract,
            f"LangSmith user {reviewer or 'unknown'}",
            verdicts[-1],
            None if settled and settled[-1] else correction,
            (own or rows)[-1].modified_at,
            f"review of run {run_id}",
        )


def _verdict(row: StoredFeedback) -> bool | None:
    """Whether a category arrives as its label or its number is not documented, so either will do."""
    score = SCORES.get(str(row.value).casefold(), row.score)
    return bool(score) if score in (0, 1) else None
