"""The runs whose text the report shows."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from recon_pipeline.core.records import Json, JsonObject
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.exchanges import turn_lines
from recon_pipeline.engine.judged_runs import load_evidence
from recon_pipeline.engine.mapping import ANSWER_CHANGED
from recon_pipeline.ledger import Reader, Row, Table
from recon_pipeline.ledger.views.findings import Finding

SAMPLED_FINDINGS = 3
MAX_CHARACTERS = 1_500
MAX_TURNS = 12


@dataclass(frozen=True)
class SampleRun:
    run_id: str
    state: str
    verdict: str
    reason: str
    release: str | None
    started_at: datetime
    withheld: str | None = None
    question: str | None = None
    answer: str | None = None
    truth: str | None = None
    turns: int = 0
    transcript: dict[int, str | None] = field(default_factory=dict)
    """By the turn's number. Of a long conversation, the first turns and the last."""


def typical_runs(reader: Reader, runs: Table, contract: str, findings: Sequence[Finding]) -> dict[str, str]:
    """By id, why each is shown: a run of each of the largest findings, the latest wrong run and the latest right."""
    largest = [finding for finding in findings if finding.open][:SAMPLED_FINDINGS]
    latest = reader.pairs(
        """SELECT arg_max(run_id, (started_at <= $now, started_at, run_id)),
            if(state = 'CONFIRMED', 'The latest right one', 'The latest wrong one')
        FROM $runs WHERE contract = $contract AND state IN ('CONFIRMED', 'DISAGREED')
        GROUP BY state ORDER BY state DESC""",
        runs=runs,
        contract=contract,
    )
    return {finding.example: f"From finding {finding.id}" for finding in largest} | latest


def sample_runs(reader: Reader, contract: str, run_ids: list[str], *, is_masked: bool) -> dict[str, SampleRun]:
    """By id. One that has become a turn of a conversation is missing."""
    if not run_ids:
        return {}
    shown = reader.rows(
        "FROM current_states WHERE run_id IN $ids AND contract = $contract", contract=contract, ids=run_ids
    )
    # The file gets passed around, and a contract that masks its examples has something to keep in.
    if is_masked:
        withheld = "The contract has `mask`, so no text of its runs is shown here."
        return {run["run_id"]: _sample(run, withheld=withheld) for run in shown}
    evidence, references = load_evidence(reader, contract, run_ids), _references(reader, shown)
    return {
        run["run_id"]: _sample(
            run,
            **(_transcript(found) if isinstance(found, Conversation) else {"question": _excerpt(found.question)}),
            answer=_excerpt(found.answer),
            truth=_excerpt(references.get(run["reference_hash"], {}).get("value")),
        )
        if (found := evidence.get(run["run_id"])) and not found.answer_changed
        else _sample(run, withheld=ANSWER_CHANGED if found else "The run's content is erased.")
        for run in shown
    }


def _transcript(conversation: Conversation) -> JsonObject:
    turns = conversation.exchanges()
    shown = turns if len(turns) <= MAX_TURNS else turns[: MAX_TURNS // 2] + turns[-MAX_TURNS // 2 :]
    return {"turns": len(turns), "transcript": {one["turn"]: _excerpt("\n".join(turn_lines(one))) for one in shown}}


def _sample(run: Row, **texts: Json) -> SampleRun:
    return SampleRun(
        run["run_id"], run["state"], run["verdict"], run["reason"], run["release"], run["started_at"], **texts
    )


def _references(reader: Reader, runs: Sequence[Row]) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for origin, kind in (("value", "outcome"), ("correction", "review")):
        if hashes := [run["reference_hash"] for run in runs if run["reference_origin"] == origin]:
            found |= reader.content(kind, hashes)
    return found


def _excerpt(value: Json) -> str | None:
    if value is None:
        return None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2, sort_keys=True)
    return text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]}… ({len(text):,} characters in all)"
