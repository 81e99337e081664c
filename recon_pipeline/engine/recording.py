"""Assessments as rows of the ledger."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Any, Self

import numpy as np
import pyarrow as pa

from recon_pipeline.config.strict_yaml import to_timedelta
from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.core.records import hash_bytes
from recon_pipeline.engine.tasks import Assessment
from recon_pipeline.ledger import Batch, Table
from recon_pipeline.ledger.reader import table_of

_FROM_THE_RUN = ("run_id", "trace_id", "trace_batch", "started_at", "receipt_id", "replaces", "is_retry")
_OF_CONVERSATIONS = ("turns", "last_turn_at", "ongoing_until")
_AS_ASSESSED = pa.schema(
    dict.fromkeys(("finished", "self_contained", "completed"), pa.bool_())
    | dict.fromkeys(("contract_hash", "inputs_hash", "outputs_hash", "release", "group_key", "thread"), pa.string())
)
_AS_SCORED = pa.schema(
    {"score": pa.float64(), "passed": pa.bool_()} | dict.fromkeys(("status", "code", "reason"), pa.string())
)

# A retry that ends as before adds nothing.
_REPEATS = """WITH retried AS (SELECT run_id, contract, replaces AS batch FROM $judgements WHERE is_retry)
SELECT run_id FROM retried EXCEPT SELECT run_id FROM (
    SELECT run_id, "check", status, reason FROM $scores
    EXCEPT SELECT run_id, "check", status, reason FROM scores SEMI JOIN retried USING (run_id, contract, batch)
)"""


@dataclass(frozen=True)
class Judgements:
    """Rows made ready before the ledger is opened, a column at a time since there may be millions."""

    judgements: pa.Table
    scores: pa.Table
    keys: pa.Table
    details: dict[str, bytes]

    @classmethod
    def of(cls, runs: pa.Table, results: Sequence[Assessment | None], snapshots: Mapping[str, Snapshot]) -> Self:
        """`runs` have the columns `_FROM_THE_RUN`. One with no result was not selected.

        Where some are conversations, they have `_OF_CONVERSATIONS` too.
        """
        columns = _FROM_THE_RUN + _OF_CONVERSATIONS if "turns" in runs.column_names else _FROM_THE_RUN
        runs = runs.select(columns).filter(pa.array([result is not None for result in results], pa.bool_()))
        done = [result for result in results if result]
        hashes, scores = [hash_bytes(one.details) for one in done], _score_columns(done)
        contracts = {contract_hash: snapshot.terms.name for contract_hash, snapshot in snapshots.items()}
        judgements = pa.table(
            dict(zip(runs.column_names, runs.columns, strict=True))
            | _columns(done, _AS_ASSESSED)
            | {"contract": _texts([contracts[one.contract_hash] for one in done]), "content_hash": _texts(hashes)}
            | _verdicts(done, scores)
        )
        if "turns" in columns:
            closing = pa.array([one.closing_turns for one in done], pa.list_(pa.bool_()))
            judgements = judgements.append_column("closing", closing)
        details = {content_hash: one.details for content_hash, one in zip(hashes, done, strict=True)}
        scores |= _repeated(judgements, scores.pop("position"), "run_id", "contract")
        return cls(judgements, pa.table(scores), _keys(judgements, done, snapshots), details)

    def record(self, batch: Batch) -> int:
        """Returns how many were new."""
        if not len(self.judgements):
            return 0
        judgements, scores, keys, details = self.judgements, self.scores, self.keys, self.details
        if any(judgements["is_retry"].to_pylist()):
            repeats = batch.arrow(_REPEATS, judgements=judgements, scores=scores)
            judgements, scores, keys = (
                batch.arrow("FROM $rows ANTI JOIN $repeats USING (run_id)", rows=rows, repeats=repeats)
                for rows in (judgements, scores, keys)
            )
            details = {content_hash: details[content_hash] for content_hash in judgements["content_hash"].to_pylist()}
        batch.store("judgement", details)
        batch.append("scores", scores)
        windows = "SELECT * EXCLUDE (started_at, seconds), started_at + to_seconds(seconds) AS closes_at FROM $keys"
        batch.append_query("run_keys", windows, keys=keys)
        if "turns" in judgements.column_names:
            return _record_conversations(batch, judgements)
        return batch.append("judgements", judgements.drop_columns("is_retry"))


def _record_conversations(batch: Batch, judgements: pa.Table) -> int:
    batch.append_query(
        "turns",
        """SELECT run_id, contract, generate_subscripts(turns, 1) - 1 AS position, unnest(turns, recursive := true),
            unnest(closing) AS is_closing
        FROM $judgements WHERE turns IS NOT NULL""",
        judgements=judgements,
    )
    own_turns = Table(f"(FROM turns WHERE batch = {batch.number})")
    batch.append_query(
        "merges",
        """SELECT j.run_id, j.contract, t.run_id AS merged_into, j.batch AS judgement, s.batch AS state
        FROM $turns t JOIN current_judgements j ON (j.run_id, j.contract) = (t.turn_id, t.contract)
        LEFT JOIN current_states s ON (s.run_id, s.contract) = (j.run_id, j.contract) WHERE position > 0""",
        turns=own_turns,
    )
    return batch.append_query(
        "judgements",
        """SELECT * EXCLUDE (is_retry, turns, closing, own_thread)
            REPLACE (coalesce(own_thread, thread::UUID) AS thread)
        FROM $judgements LEFT JOIN (
            SELECT run_id, count(*) AS turn_count, any_value(thread) AS own_thread,
                coalesce(max(started_at) FILTER (NOT is_closing), min(started_at)) AS last_request_at
            FROM $turns GROUP BY 1
        ) USING (run_id)""",
        judgements=judgements,
        turns=own_turns,
    )


def _texts(values: Sequence[str | None]) -> pa.Array:
    return pa.array(values, pa.string())


def _flags(values: Sequence[bool | None]) -> pa.Array:
    return pa.array(values, pa.bool_())


def _because(assessment: Assessment) -> str:
    scores = assessment.scores.items()
    failed = [name for name, score in scores if score.passed is False]
    return ", ".join(failed or [f"{name} ({s.reason})" for name, s in scores if s.status in ("unscored", "deferred")])


def _columns(rows: Sequence[object], schema: pa.Schema) -> dict[str, pa.ChunkedArray]:
    table = table_of(list(map(attrgetter(*schema.names), rows)), schema)
    return dict(zip(table.column_names, table.columns, strict=True))


def _repeated(judgements: pa.Table, positions: Any, *columns: str) -> dict[str, pa.ChunkedArray]:
    taken = judgements.select(columns).take(pa.array(positions, pa.int64()))
    return dict(zip(columns, taken.columns, strict=True))


def _score_columns(done: Sequence[Assessment]) -> dict[str, pa.Array]:
    """With the `position` of each score's assessment."""
    by_check = [one.scores for one in done]
    return {
        "position": pa.array(np.repeat(np.arange(len(done)), np.fromiter(map(len, by_check), int))),
        "check": _texts(list(chain.from_iterable(by_check))),
        **_columns(list(chain.from_iterable(map(dict.values, by_check))), _AS_SCORED),
    }


def _verdicts(done: Sequence[Assessment], scores: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
    """Most runs pass every check, and are not looked at one by one."""
    verdicts, deferred = ["pass"] * len(done), [False] * len(done)
    because: list[str | None] = [None] * len(done)
    has_passed = scores["passed"].fill_null(False).to_numpy()
    for position in np.unique(scores["position"].to_numpy()[~has_passed]).tolist():
        if (verdict := done[position].verdict) != "pass":
            verdicts[position], because[position] = verdict, _because(done[position])
            deferred[position] = done[position].is_deferred
    return {"verdict": _texts(verdicts), "because": _texts(because), "deferred": _flags(deferred)}


def _keys(judgements: pa.Table, done: Sequence[Assessment], snapshots: Mapping[str, Snapshot]) -> pa.Table:
    expected_under = {
        contract_hash: [
            (outcome.source, authority, to_timedelta(outcome.within).total_seconds(), None)
            for authority, outcome in enumerate(snapshots[contract_hash].terms.outcomes)
        ]
        for contract_hash in {one.contract_hash for one in done}
    }
    positions = [position for position, one in enumerate(done) for _ in one.keys]
    expected: list[tuple[str, int, float, bool | None]] = [
        outcome for one in done for outcome in expected_under[one.contract_hash]
    ]
    keys = [key for one in done for key in one.keys]
    for position, one in enumerate(done):
        for authority, key in one.later_keys or ():
            # Each turn's id is the conversation's.
            is_aside = "id" not in snapshots[one.contract_hash].terms.outcomes[authority].key
            positions.append(position)
            expected.append((*expected_under[one.contract_hash][authority][:3], is_aside or None))
            keys.append(key)
    opens_at = "last_turn_at" if "turns" in judgements.column_names else "started_at"
    run = _repeated(judgements, positions, "run_id", "contract", *{"started_at", opens_at})
    if opens_at != "started_at":
        run["started_at"] = run.pop(opens_at).fill_null(run["started_at"])
    return pa.table(
        run
        | {
            "source": _texts([source for source, _, _, _ in expected]),
            "authority": pa.array([authority for _, authority, _, _ in expected], pa.int32()),
            "seconds": pa.array([seconds for _, _, seconds, _ in expected], pa.float64()),
            "is_aside": _flags([is_aside for _, _, _, is_aside in expected]),
            "key": _texts([exact for exact, _, _ in keys]),
            "folded_key": _texts([folded for _, folded, _ in keys]),
            "loose_key": _texts([loose for _, _, loose in keys]),
        }
    )
