"""A page of runs, the newest or the riskiest first."""

from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
from msgspec.json import format as format_json

from recon_pipeline.contracts.pinned import load_snapshots
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.keys import shown_keys
from recon_pipeline.core.records import Json, canonical, parse_json
from recon_pipeline.core.times import EPOCH, MICROSECOND, microseconds
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.judged_runs import COLUMNS, bound_tasks
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.engine.subjects import evidence_of
from recon_pipeline.ledger import Reader, Row
from recon_pipeline.ledger.reader import in_batches
from recon_pipeline.reporting.listing.selecting import SHOWN_STATE, Selection
from recon_pipeline.reporting.listing.wrong_fields import differing_fields

PAGE_SIZE = 50
EXCERPT = 160


@dataclass(frozen=True)
class ListedRun:
    """It has users' text, unmasked, as `recon explain` has."""

    run_id: str
    contract: str
    keys: list[str]
    """Each different one, with commas between its parts."""
    state: str
    """`replaced` is apart from PASS."""
    reason: str
    verdict: str
    failed_checks: list[str]
    release: str | None
    risk: float | None
    started_at: datetime
    turns: int | None
    """None unless it is a conversation."""
    differs: list[str]
    input: str
    """The beginning of the question, or of a conversation's first one, on one line."""
    answer: str
    is_erased: bool
    is_gate_case: bool


@dataclass(frozen=True)
class Page:
    runs: list[ListedRun]
    total: int
    newer: int
    """How many of the total come before this page."""
    next: str | None
    """The `after` of the next page."""


def page_of(
    reader: Reader, selection: Selection, after: str | None = None, size: int = PAGE_SIZE, *, by_risk: bool = False
) -> Page:
    """A page goes on from the last run of the one before, so new runs do not shift it."""
    order = "rank, started_at, run_id, contract"
    follows = f"({order}) < ($last_rank, $last_start, $last_run, $last_contract)" if after else "true"
    rank, risks = ("coalesce(risk, -1)", "LEFT JOIN current_risks USING (run_id, contract)") if by_risk else ("0", "")
    # One pass gives the counts and the page.
    [found] = reader.rows(
        f"""SELECT count(*) AS total, count(*) FILTER ({follows}) AS left,
            max(({order}, batch), {size:d}) FILTER ({follows}) AS top
        FROM (SELECT *, {rank}::DOUBLE AS rank FROM {selection.sql} {risks})""",
        **selection.inputs | (_place(after) if after else {}),
    )
    places = [dict(zip((*order.split(", "), "batch"), one, strict=True)) for one in found["top"] or ()]
    following = _cursor(places[-1]) if found["left"] > size else None
    return Page(_listed(reader, places) if places else [], found["total"], found["total"] - found["left"], following)


def _cursor(place: Row) -> str:
    return f"{place['rank']}/{microseconds(place['started_at'])}/{place['contract']}/{place['run_id']}"


def _place(cursor: str) -> Row:
    try:
        rank, ticks, contract, run_id = cursor.split("/", 3)
        start = EPOCH + int(ticks) * MICROSECOND
        return {"last_rank": float(rank), "last_start": start, "last_run": run_id, "last_contract": contract}
    except (ValueError, OverflowError):
        raise ReconError("`after` is no place in a list. Leave it out to start at the first run.") from None


def _listed(reader: Reader, places: list[Row]) -> list[ListedRun]:
    # Constants let DuckDB skip most of each table.
    starts = [place["started_at"] for place in places]
    near = {"runs": pa.Table.from_pylist(places), "since": min(starts), "until": max(starts)}
    states = reader.rows(
        f"""SELECT * REPLACE ({SHOWN_STATE} AS state) FROM states JOIN $runs USING (run_id, contract, batch, started_at)
        LEFT JOIN (FROM current_risks WHERE run_id IN $ids) USING (run_id, contract)
        WHERE started_at BETWEEN $since AND $until ORDER BY rank DESC, started_at DESC, run_id DESC, contract DESC""",
        ids=[place["run_id"] for place in places],
        **near,
    )
    judgements = reader.arrow(
        f"""SELECT {COLUMNS}, contract, turn_count FROM current_judgements SEMI JOIN $runs USING (run_id, contract)
        WHERE started_at BETWEEN $since AND $until""",
        **near,
    )
    judged = {(row["run_id"], row["contract"]): row for row in judgements.to_pylist()}
    failed = reader.pairs(
        f"""SELECT (run_id, contract), list("check" ORDER BY "check")
        FROM scores SEMI JOIN $judgements USING (run_id, contract, batch)
        WHERE NOT passed AND {in_batches(judgements["batch"].to_pylist())} GROUP BY run_id, contract""",
        judgements=judgements,
    )
    differs, snapshots = differing_fields(reader, states), load_snapshots(reader)
    tasks, rows = dict(zip(judged, bound_tasks(reader, judgements), strict=True)), []
    for state in states:
        run = state["run_id"], state["contract"]
        task = tasks.get(run)
        evidence = evidence_of(task, snapshots[task.candidates[0]].terms) if task else None
        keys = shown_keys(parse_json(task.judged.details)["keys"]) if task and task.judged else []
        rows.append(
            ListedRun(
                *run,
                **{name: state[name] for name in ("state", "reason", "verdict", "release", "risk", "started_at")},
                keys=keys,
                failed_checks=failed.get(run, []),
                turns=judged.get(run, {}).get("turn_count"),
                differs=differs.get(run, []),
                input=excerpt(evidence and _opening(evidence)),
                answer=excerpt(evidence and evidence.answer),
                is_erased=run in judged and not task,
                is_gate_case=state["is_gate_case"],
            )
        )
    return rows


def _opening(evidence: Evidence) -> Json:
    return evidence.parts[0].question if isinstance(evidence, Conversation) else evidence.question


def excerpt(value: Json) -> str:
    text = (
        value if isinstance(value, str) else "" if value is None else format_json(canonical(value), indent=0).decode()
    )
    line = " ".join(text.lstrip()[: 20 * EXCERPT].split())
    return line if len(line) <= EXCERPT else f"{line[: EXCERPT - 1]}…"
