"""One run's history: what it was asked, how it was judged, what truth said, and when."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict

import pyarrow as pa

from recon_pipeline.contracts.pinned import load_snapshots
from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.core.errors import ReconError, suggest
from recon_pipeline.core.records import JsonObject
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.evaluation import Caller
from recon_pipeline.engine.judged_runs import load_evidence
from recon_pipeline.ledger import Reader, Row
from recon_pipeline.ledger.lookup import find_runs, folded_keys, subjects_of
from recon_pipeline.reporting.listing.matches import partial_matches
from recon_pipeline.reporting.risk.reasons import risk_of
from recon_pipeline.reporting.tables.reading import plain_rows

MAX_RUNS = 20
SAMPLE_SIZE = 6


OutcomeRows = Callable[[Reader, Sequence[str]], pa.Table]
"""The outcome rows with some folded keys, each with the status that settling gives it."""


def explain(reader: Reader, words: Sequence[str], outcome_rows: OutcomeRows) -> JsonObject:
    """An exact id or key wins. A part of one gives its run, or only a list where several have it."""
    run_ids, partial = find_runs(reader, words), None
    stray_rows = [] if run_ids else _without_keys(outcome_rows(reader, folded_keys(words)))
    if not run_ids and not stray_rows:
        run_ids, partial = partial_matches(reader, words)
    snapshots, subjects = load_snapshots(reader), subjects_of(reader, run_ids)
    histories = [
        history_of(reader, run_id, contract, snapshots, outcome_rows)
        if contract
        else {"run_id": run_id, "contract": None}
        for run_id, contract in subjects[-MAX_RUNS:]
    ]
    earlier = list(dict.fromkeys(run_id for run_id, _ in subjects[:-MAX_RUNS]))
    return {"runs": histories, "earlier_runs": earlier, "outcomes_without_run": stray_rows, "partial": partial}


def history_of(
    reader: Reader, run_id: str, contract: str, snapshots: Mapping[str, Snapshot], outcome_rows: OutcomeRows
) -> JsonObject:
    about = {"run": run_id, "contract": contract}
    own = "run_id = $run AND contract = $contract"
    judgements = reader.rows(f"FROM judgements JOIN batches USING (batch) WHERE {own} ORDER BY batch", **about)
    judgement, details = judgements[-1], reader.content_of("judgement", judgements)
    query = f"SELECT source FROM keys_by_source WHERE {own} AND batch = $batch"
    sources = reader.column(query, batch=judgement["batch"], **about)
    evidence = load_evidence(reader, contract, [run_id]).get(run_id)
    keys = reader.column(f"SELECT folded_key::VARCHAR FROM run_keys WHERE {own}", **about)
    turn_ids = reader.column(
        f"SELECT turn_id FROM current_turns WHERE {own} AND position >= 0 ORDER BY position", **about
    )
    reviews = _with_content(
        reader, "reviews", "review", "is_right, observed_at, origin", contract, turn_ids or [run_id]
    )
    return (
        {name: judgement[name] for name in ("run_id", "contract", "contract_hash", "started_at", "release", "verdict")}
        | {name: details.get(judgement["content_hash"], {}).get(name) for name in ("case", "keys")}
        | {name: evidence and getattr(evidence, name) for name in ("question", "answer", "error", "context")}
        | {
            "turn_ids": turn_ids,
            "turns": evidence.exchanges() if isinstance(evidence, Conversation) else None,
            "erased": evidence is None,
            "answer_changed": bool(evidence and evidence.answer_changed),
            "judgements": [
                _judgement(reader, one, details.get(one["content_hash"], {}), snapshots) for one in judgements
            ],
            "outcomes": [row for row in _without_keys(outcome_rows(reader, keys)) if row["source"] in sources],
            "comparisons": _with_content(
                reader, "comparisons", "comparison", "score, passed, reason", contract, [run_id]
            ),
            "reviews": reviews,
            "risk": (risk := risk_of(reader, contract, run_id)) and asdict(risk),
            "states": reader.rows(
                f"""SELECT recorded_at, state, reason, contract_hash, f.name AS file, outcome_line AS line
                FROM states s JOIN batches USING (batch) LEFT JOIN file_readings f ON f.batch = s.outcome_batch
                WHERE {own} ORDER BY s.batch""",
                **about,
            ),
            "examples": reader.rows(f"SELECT dataset, split, origin, live FROM current_examples WHERE {own}", **about),
        }
    )


def _judgement(reader: Reader, judgement: Row, details: JsonObject, snapshots: Mapping[str, Snapshot]) -> JsonObject:
    checks = snapshots[judgement["contract_hash"]].terms.checks
    scores = reader.rows(
        """SELECT "check", status, score, passed, reason FROM scores
        WHERE batch = $batch AND run_id = $run_id AND contract = $contract ORDER BY "check" """,
        **{name: judgement[name] for name in ("batch", "run_id", "contract")},
    )
    for score in scores:
        evaluator = checks[score["check"]]
        score |= {"use": evaluator.use, "min": evaluator.min, **_remarks(reader, details, score["check"])}
    return {name: judgement[name] for name in ("recorded_at", "contract_hash", "verdict", "turn_count")} | {
        "scores": scores
    }


def _remarks(reader: Reader, details: JsonObject, check: str) -> JsonObject:
    calls: list[JsonObject] = []
    for request_hash in details.get("calls", {}).get(check, ()):
        facts = reader.rows("SELECT content_hash, batch FROM model_calls WHERE request_hash = $hash", hash=request_hash)
        calls += reader.content_of("call", facts).values()
    return {"comment": details.get("comments", {}).get(check), "calls": calls}


def _with_content(reader: Reader, table: str, kind: str, columns: str, contract: str, run_ids: list[str]) -> list[Row]:
    rows = reader.rows(
        f"""SELECT recorded_at, {columns}, content_hash, batch FROM {table} JOIN batches USING (batch)
        WHERE run_id IN $runs AND contract = $contract ORDER BY batch""",
        runs=run_ids,
        contract=contract,
    )
    contents, retracted = reader.content_of(kind, rows), reader.column("FROM retracted")
    for row in rows:
        if row.pop("batch") in retracted:
            row["retracted"] = True
        content = contents.get(row.pop("content_hash"), {})
        row |= _remarks(reader, content, "compare") if kind == "comparison" else content
    return rows


def _without_keys(outcomes: pa.Table) -> list[Row]:
    return list(plain_rows(outcomes.drop_columns("key")))


def sample_check(reader: Reader, check: str) -> list[JsonObject]:
    """A handful of runs with exactly what a check was given and said: passed, failed and unscored ones in turn."""
    snapshots = load_snapshots(reader)
    runs = reader.rows(
        f"""SELECT run_id, contract, contract_hash, content_hash, batch, status, score, passed, reason
        FROM current_judgements JOIN scores USING (run_id, contract, batch)
        WHERE "check" = $check AND status <> 'not_sampled'
        ORDER BY row_number() OVER (PARTITION BY contract, passed ORDER BY started_at DESC), contract, passed
        LIMIT {SAMPLE_SIZE}""",
        check=check,
    )
    if not runs:
        names = {name for snapshot in snapshots.values() for name in snapshot.terms.checks}
        raise ReconError(
            f"`{check}` has judged no run yet." if check in names else f"no check `{check}`. {suggest(check, names)}"
        )
    samples = []
    for run in runs:
        details = reader.content_of("judgement", [run]).get(run["content_hash"], {})
        evaluator = snapshots[run["contract_hash"]].terms.checks[check]
        evidence = load_evidence(reader, run["contract"], [run["run_id"]]).get(run["run_id"])
        samples.append(
            {name: run[name] for name in ("run_id", "contract", "status", "score", "passed", "reason")}
            | {"check": check, "use": evaluator.use, "min": evaluator.min}
            | {
                "given": Caller(check, evaluator).arguments(evidence) if evidence else {},
                **_remarks(reader, details, check),
            }
        )
    return samples
