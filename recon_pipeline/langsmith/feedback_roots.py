"""Which root run a feedback row labels."""

from collections.abc import Collection, Mapping

import pyarrow as pa

from recon_pipeline.core.keys import key_text
from recon_pipeline.core.records import digest
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.feedback import StoredFeedback
from recon_pipeline.langsmith.feedback_keys import OURS
from recon_pipeline.langsmith.runs import root_starts, traces_of
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.reader import texts


def labelled_roots(
    ledger: Ledger,
    connection: Connection,
    project_id: str,
    rows: Collection[StoredFeedback],
    earlier: Mapping[str, str],
) -> dict[str, str]:
    """By feedback id, as are the roots found `earlier`. Rows that label nothing, or nothing yet, are left out."""
    from_people = [row for row in rows if _is_from_a_person(row)]
    on_runs = [row for row in from_people if row.run_id]
    on_threads = [row for row in from_people if not row.run_id and row.thread_id]
    return _of_runs(ledger, connection, project_id, on_runs, earlier) | _of_threads(
        ledger, connection, project_id, on_threads
    )


def _is_from_a_person(row: StoredFeedback) -> bool:
    """Neither our own feedback nor another model's is truth. `__run` names the evaluator's run that gave it."""
    is_ours = OURS.items() <= row.source_metadata.items()
    return not (is_ours or row.source_type in ("model", "auto_eval") or row.source_metadata.get("__run"))


def _of_runs(
    ledger: Ledger, connection: Connection, project_id: str, rows: list[StoredFeedback], earlier: Mapping[str, str]
) -> dict[str, str]:
    """A trace's id is its root's. Not every row names its trace."""
    traces = {str(row.run_id): trace for row in rows if (trace := row.trace_id or _root_above(row, earlier))}
    if unknown := {str(row.run_id) for row in rows} - traces.keys():
        with ledger.read() as reader:
            traces |= reader.pairs(
                "SELECT DISTINCT run_id, if(is_root, run_id, trace_id) FROM spans SEMI JOIN $runs USING (run_id)",
                runs=texts("run_id", unknown),
            )
        traces |= traces_of(connection, project_id, unknown - traces.keys())
    return {row.id: traces.get(str(row.run_id), str(row.run_id)) for row in rows}


def _root_above(row: StoredFeedback, earlier: Mapping[str, str]) -> str | None:
    """A run that stood for itself may only have been late, and is looked up again."""
    return root if (root := earlier.get(row.id)) != row.run_id else None


def _of_threads(ledger: Ledger, connection: Connection, project_id: str, rows: list[StoredFeedback]) -> dict[str, str]:
    """The last turn before the feedback. One rating is one piece of evidence, however many turns there were."""
    if not rows:
        return {}
    with ledger.read() as reader:
        pulled_to = reader.value("SELECT max(until) FROM pulls WHERE project_id = $id", id=project_id)
    if pulled_to is None:
        return {}
    if pulled_to < (latest := max(row.created_at for row in rows)):
        # The turn that was rated may be among those that the next pull brings.
        complete_to = min(root_starts(connection, project_id, pulled_to, latest).values(), default=latest)
        rows = [row for row in rows if row.created_at <= complete_to]
    given = [{"id": row.id, "thread": digest(key_text(row.thread_id)), "given_at": row.created_at} for row in rows]
    if not given:
        return {}
    with ledger.read() as reader:
        return reader.pairs(
            """SELECT id, arg_max(run_id, (started_at, run_id)) FROM $given g JOIN spans s ON s.thread = g.thread::UUID
            WHERE project_id = $id AND started_at <= given_at GROUP BY id""",
            given=pa.Table.from_pylist(given),
            id=project_id,
        )
