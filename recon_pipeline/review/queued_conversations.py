"""Showing a conversation in an annotation queue: as its thread or one of its runs, with a note on the whole."""

from collections.abc import Collection
from dataclasses import replace

import pyarrow as pa

from recon_pipeline.contracts.pinned import load_snapshots
from recon_pipeline.core.records import JsonObject, Report
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.exchanges import transcript_text
from recon_pipeline.engine.judged_runs import COLUMNS, bound_tasks
from recon_pipeline.engine.subjects import evidence_of
from recon_pipeline.formats.traces.spans import thread_key
from recon_pipeline.langsmith.comments import about_conversation
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.feedback_sending import send_feedback
from recon_pipeline.langsmith.outbox import enqueue
from recon_pipeline.langsmith.queues import QueueRun
from recon_pipeline.langsmith.runs import is_whole_thread
from recon_pipeline.ledger import Ledger, Reader, Row, sql_file

MAX_TRANSCRIPT = 20_000


def conversation_items(
    ledger: Ledger, connection: Connection, picks: list[Row], present: dict[str, QueueRun]
) -> dict[str, QueueRun]:
    """By the pick's run id, for those that can be shown. `present` are the turns that LangSmith has.

    A new choice is recorded before it is sent, so that a retry cannot queue the conversation in another way.
    """
    with ledger.read() as reader:
        conversations = _load(reader, picks)
    items, chosen = {}, []
    for pick in picks:
        if not (conversation := conversations.get((pick["run_id"], pick["judgement"]))):
            continue
        if not pick["shown_run"] and (choice := _choose(connection, conversation, present)):
            pick = pick | choice
            chosen.append({name: pick[name] for name in ("run_id", "contract", "judgement", *choice)})
        if run := present.get(pick["shown_run"]):
            thread_id = thread_key(conversation.roots[0]["metadata"]) if pick["as_thread"] else None
            items[pick["run_id"]] = replace(run, thread_id=thread_id)
    with ledger.write("queued_conversations") as batch:
        batch.append("queued_conversations", chosen)
    return items


def _choose(connection: Connection, conversation: Conversation, present: dict[str, QueueRun]) -> Row | None:
    turns = [turn for turn in conversation.parts if turn.run_id in present]
    if not turns:
        return None
    first, thread_id = present[turns[0].run_id], thread_key(conversation.roots[0]["metadata"])
    turn_ids = [turn.run_id for turn in conversation.parts]
    if thread_id and len(turns) > 1 and is_whole_thread(connection, first.project_id, thread_id, turn_ids):
        return {"shown_run": first.run_id, "as_thread": True}
    # Nobody is asked to correct "Thanks". Among equals, the last has the answer that counts.
    fullest = max(
        reversed(turns),
        key=lambda turn: (not turn.is_closing, sum(one.is_question for one in (*turn.given, *turn.added))),
    )
    return {"shown_run": fullest.run_id, "as_thread": False}


def write_notes(ledger: Ledger, projects: Collection[str], masked: Collection[str], report: Report) -> None:
    """A queue's item has no text of its own, so the note is feedback on the run that is shown."""
    with ledger.write("deliveries") as batch:
        if not batch.value("SELECT count(*) FROM queued_conversations"):
            return
        batch.execute(sql_file(__package__, "wanted_notes"), projects=list(projects), masked=list(masked))
        enqueue(batch, "FROM wanted_notes")
        notes = batch.rows(
            """SELECT w.*, status, d.reason, NULL AS score, 0 AS urgency
            FROM wanted_notes w JOIN current_deliveries d USING (channel, item_id) WHERE status = 'waiting'"""
        )
        quoting = [
            note | {"run_id": note["subject"], "batch": note["judgement"]} for note in notes if note["may_quote"]
        ]
        details, conversations = batch.content_of("judgement", quoting), _load(batch, quoting)
    for note in notes:
        conversation = conversations.get((note["subject"], note["judgement"])) if note["may_quote"] else None
        note["value"] = "thread" if note["as_thread"] else f"turn {note['turn_ids'].index(note['run_id']) + 1}"
        note["comment"] = _note(note, details.get(note["content_hash"], {}) if conversation else {}, conversation)
    if notes:
        send_feedback(ledger, notes, report)


def _note(note: Row, details: JsonObject, conversation: Conversation | None) -> str:
    parts = [f"{about_conversation(len(note['turn_ids']), details)}\nOutcome: {note['outcome'] or 'none yet'}"]
    if not note["as_thread"] and len(note["turn_ids"]) > 1:
        if conversation:
            text = transcript_text(conversation.exchanges())
            parts.append(text if len(text) <= MAX_TRANSCRIPT else f"{text[:MAX_TRANSCRIPT]}\n[cut short]")
        parts.append("\n".join(f"Turn {number} is run {turn}" for number, turn in enumerate(note["turn_ids"], 1)))
    return "\n\n".join(parts)


def _load(reader: Reader, rows: list[Row]) -> dict[tuple[str, int], Conversation]:
    """By `run_id` and `judgement`, which may no longer be the current one. An erased one is left out."""
    if not rows:
        return {}
    wanted = pa.Table.from_pylist([{"run_id": row["run_id"], "batch": row["judgement"]} for row in rows])
    judgements = reader.arrow(
        f"SELECT {COLUMNS} FROM judgements SEMI JOIN $wanted USING (run_id, batch)", wanted=wanted
    )
    snapshots = load_snapshots(reader)
    return {
        (task.run_id, batch): found
        for task, batch in zip(bound_tasks(reader, judgements), judgements["batch"].to_pylist(), strict=True)
        if task and isinstance(found := evidence_of(task, snapshots[task.candidates[0]].terms), Conversation)
    }
