"""All that a run's page shows: its history as `explain` has it, its truth, and the rest of its trace."""

from dataclasses import dataclass, replace

from recon_pipeline.contracts.pinned import load_snapshots
from recon_pipeline.core.records import JsonObject
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.judged_runs import load_evidence
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.ledger import Reader, Row
from recon_pipeline.reporting.explain import OutcomeRows, history_of
from recon_pipeline.reporting.side_by_side import Pair, side_by_side


@dataclass(frozen=True)
class Truth:
    """The value or the correction behind a run's state."""

    pairs: list[Pair]
    is_correction: bool
    turn: int | None
    """In a conversation, the turn whose answer stands beside it."""
    comment: str | None = None


@dataclass(frozen=True)
class RunDetails:
    history: JsonObject
    state: Row | None
    """None until the run is settled."""
    evidence: Evidence | None
    """None once it is erased."""
    truth: Truth | None
    findings: list[str]
    pulled_from: Row | None
    """Its `workspace_id` and `project_id` in LangSmith."""
    is_reviewed_since: bool
    """A review is newer than its state."""


def run_details(reader: Reader, contract: str, run_id: str, outcome_rows: OutcomeRows) -> RunDetails:
    """Of a run or conversation that the contract has judged."""
    own, about = "run_id = $run AND contract = $contract", {"run": run_id, "contract": contract}
    state = next(iter(reader.rows(f"FROM current_states WHERE {own}", **about)), None)
    evidence = load_evidence(reader, contract, [run_id]).get(run_id)
    history = history_of(reader, run_id, contract, load_snapshots(reader), outcome_rows)
    pulled = reader.rows(
        """SELECT workspace_id, project_id FROM spans JOIN pulls USING (project_id)
        WHERE run_id = $run AND workspace_id IS NOT NULL LIMIT 1""",
        run=run_id,
    )
    reviewed = reader.value(
        "SELECT max(batch) FROM reviews WHERE run_id IN $ids AND contract = $contract",
        ids=history["turn_ids"] or [run_id],
        contract=contract,
    )
    return RunDetails(
        history=history,
        state=state,
        evidence=evidence,
        truth=_truth(reader, state, evidence) if state and evidence and not evidence.answer_changed else None,
        findings=reader.column(f"SELECT finding FROM current_investigations WHERE {own} AND status = 'open'", **about),
        pulled_from=next(iter(pulled), None),
        is_reviewed_since=bool(state and reviewed and reviewed > state["batch"]),
    )


def _truth(reader: Reader, state: Row, evidence: Evidence) -> Truth | None:
    if state["reference_origin"] == "correction":
        review = reader.content("review", [state["reference_hash"]]).get(state["reference_hash"])
        return _correction(review, evidence) if review else None
    # A value that is filled in part is no reference, and can still show a run wrong.
    rows = reader.rows(
        """SELECT content_hash, fingerprint FROM delivered_rows WHERE filled IN ('all', 'some')
            AND if($hash::VARCHAR IS NULL, batch = $batch AND line = $line, content_hash = $hash) LIMIT 1""",
        hash=state["reference_hash"],
        batch=state["outcome_batch"] if state["basis"] == "value" else None,
        line=state["outcome_line"],
    )
    if not (outcomes := reader.content("outcome", [row["content_hash"] for row in rows])):
        return None
    reference = outcomes[rows[0]["content_hash"]]["value"]
    compared = reader.rows(
        """SELECT passed, content_hash, batch FROM comparisons
        WHERE run_id = $run_id AND contract = $contract AND fingerprint = $fingerprint
            AND judgement IN (SELECT batch FROM current_judgements WHERE run_id = $run_id AND contract = $contract)
        ORDER BY batch DESC LIMIT 1""",
        run_id=state["run_id"],
        contract=state["contract"],
        fingerprint=rows[0]["fingerprint"],
    )
    stored = reader.content_of("comparison", [row for row in compared if row["content_hash"]])
    remarks: JsonObject = next(iter(stored.values()), {})
    pairs = side_by_side(
        evidence.answer_to_compare(reference),
        reference,
        remarks.get("differs", []),
        passed=any(row["passed"] for row in compared),
    )
    turn = evidence.turn_with(reference) + 1 if isinstance(evidence, Conversation) else None
    return Truth(pairs, False, turn, remarks.get("comments", {}).get("compare"))


def _correction(review: JsonObject, evidence: Evidence) -> Truth:
    """No comparison is made with a correction: whatever the reviewer changed differs."""
    turn = None
    if isinstance(evidence, Conversation) and (position := evidence.position_of(review["run_id"])) is not None:
        evidence, turn = evidence.parts[position], position + 1
    pairs = side_by_side(evidence.answer_to_compare(review["value"]), review["value"], ())
    return Truth([replace(pair, mark="differs") if pair.mark == "unequal" else pair for pair in pairs], True, turn)
