"""Review in LangSmith: picks go to an annotation queue, and answers come back as feedback."""

from collections.abc import Collection

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import Problem, Report
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.failures import Refused
from recon_pipeline.langsmith.feedback_changes import read_feedback
from recon_pipeline.langsmith.feedback_keys import correction_key, queue_name, review_key, turn_key
from recon_pipeline.langsmith.outbox import EXPIRED, WRITTEN, Delivery, enqueue, record_deliveries
from recon_pipeline.langsmith.queues import QueueRun, RubricItem, add_to_queue, ensure_queue
from recon_pipeline.langsmith.runs import locate_runs
from recon_pipeline.ledger import Ledger, Row, sql_file
from recon_pipeline.review.queue_answers import SCORES, record_answers
from recon_pipeline.review.queued_conversations import conversation_items, write_notes

INSTRUCTIONS = "Was the application's answer right? If it was wrong and you know the right one, write it out in full."
ERASED = Delivery("refused", "the conversation was erased")


def send_to_queues(ledger: Ledger, projects: Collection[str], masked: Collection[str]) -> Report:
    """No note quotes a conversation of the `masked` contracts."""
    report = Report()
    with ledger.exclusively("outbox"):
        with ledger.write("deliveries") as batch:
            enqueue(
                batch,
                """SELECT DISTINCT 'queue' AS channel, contract AS place, u.run_id, contract,
                    md5(json_array(u.run_id, contract)::VARCHAR)::UUID AS item_id, item_id AS version
                FROM unanswered_picks u LEFT JOIN current_turns USING (run_id, contract)
                JOIN pulled_runs p ON p.run_id = coalesce(turn_id, u.run_id)
                WHERE expires_at > $now AND project IN $projects""",
                projects=list(projects),
            )
            items = batch.rows(sql_file(__package__, "waiting_picks"))
        for contract in sorted({item["contract"] for item in items}):
            own = [item for item in items if item["contract"] == contract]
            try:
                with Connection.from_environment() as connection:
                    report.counts["queued"] += record_deliveries(ledger, own, _send(ledger, connection, contract, own))
            except ReconError as error:
                report.problems.append(Problem(f"queue {queue_name(contract)}", str(error)))
        try:
            write_notes(ledger, projects, masked, report)
        except ReconError as error:
            report.problems.append(Problem("writing notes on queued conversations", str(error)))
    return report


def _send(ledger: Ledger, connection: Connection, contract: str, items: list[Row]) -> dict[str, Delivery]:
    runs = [run for item in items for run in item["runs"]]
    found, gone = locate_runs(connection, runs, ledger.clock())
    present = {
        run["run_id"]: QueueRun(run["run_id"], run["project_id"], run["started_at"])
        for run in runs
        if run["run_id"] in found
    }
    conversations = [item for item in items if item["judgement"] and not item["is_erased"]]
    queue_id = ensure_queue(connection, queue_name(contract), *_rubric(contract, has_turns=bool(conversations)))
    shown = {item["run_id"]: run for item in items if not item["judgement"] and (run := present.get(item["run_id"]))}
    if conversations:
        shown |= conversation_items(ledger, connection, conversations, present)
    failures = add_to_queue(connection, queue_id, shown.values())

    def delivery(item: Row) -> Delivery | None:
        if not (run := shown.get(item["run_id"])):
            wanted = [item["shown_run"]] if item["shown_run"] else [one["run_id"] for one in item["runs"]]
            return EXPIRED if gone.issuperset(wanted) else ERASED if item["judgement"] and item["is_erased"] else None
        if failure := failures.get(run.run_id):
            return Delivery("refused" if isinstance(failure, Refused) else "waiting", str(failure))
        return WRITTEN

    return {str(item["item_id"]): result for item in items if (result := delivery(item))}


def _rubric(contract: str, *, has_turns: bool) -> tuple[str, list[RubricItem]]:
    """With the instructions. A queue that exists keeps its own, so the item that it gains repeats them."""
    question = "Was the whole conversation handled right?" if has_turns else "Was the answer right?"
    rubric = [
        RubricItem(review_key(contract), question, SCORES, required=True),
        RubricItem(correction_key(contract), "The right answer. Where the answer is JSON, write JSON."),
    ]
    if not has_turns:
        return INSTRUCTIONS, rubric
    instructions = (
        f"Judge the whole conversation. The feedback `recon.{contract}.conversation`, on the run or on the thread's "
        "first turn, has its key, outcome and turns. If it went wrong, give the number of the turn that did, counted "
        "from 1, and the right answer to that turn."
    )
    return instructions, [rubric[0], RubricItem(turn_key(contract), instructions), rubric[1]]


def ingest_answers(ledger: Ledger, projects: Collection[str]) -> Report:
    report = Report()
    with ledger.read() as reader:
        contracts = reader.column("SELECT DISTINCT contract FROM deliveries WHERE channel = 'queue' ORDER BY 1")
    for contract in contracts:
        verdict_key = review_key(contract)
        keys = [verdict_key, f"{verdict_key}.final", correction_key(contract), turn_key(contract)]
        try:
            with ledger.exclusively("reviews"), Connection.from_environment() as connection:
                read = read_feedback(ledger, connection, projects, verdict_key, keys)
                with ledger.write("reviews") as batch:
                    read.record(batch)
                    recorded = record_answers(batch, contract, read) if read.by_run else Report()
        except ReconError as error:
            report.problems.append(Problem(f"queue {queue_name(contract)}", str(error)))
            break
        report += Report(warnings=read.warnings) + recorded
    return report
