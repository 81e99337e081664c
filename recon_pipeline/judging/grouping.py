"""Turning the runs that are due into the conversations that they belong to.

A new turn may extend a conversation, come before its first turn, or join two. So the threads of the runs that are due
are cut into conversations anew, and those that differ from the ledger's are judged.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass

import pyarrow as pa

from recon_pipeline.config.strict_yaml import to_timedelta
from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.core.records import parse_json
from recon_pipeline.core.times import MICROSECOND, microseconds
from recon_pipeline.engine.mapping import selects
from recon_pipeline.formats.traces.trace import Trace
from recon_pipeline.judging.turns import Erased, TurnFacts, conversations_of, late_turns
from recon_pipeline.ledger import Ledger, Reader, Row, sql_file
from recon_pipeline.ledger.reader import texts
from recon_pipeline.ledger.traces import in_chunks, load_traces

_TIME = pa.timestamp("us", "UTC")
_TURN = pa.struct(
    dict.fromkeys(("turn_id", "trace_id", "thread"), pa.string())
    | {"started_at": _TIME, "ended_at": _TIME, "resumes": pa.bool_()}
)
_SUBJECTS = pa.schema(
    dict.fromkeys(("run_id", "trace_id", "contract_hash", "receipt_id"), pa.string())
    | dict.fromkeys(("trace_batch", "replaces"), pa.int64())
    | dict.fromkeys(("is_retry", "keeps_answer"), pa.bool_())
    | dict.fromkeys(("started_at", "last_turn_at", "ongoing_until"), _TIME)
    | {"turns": pa.list_(_TURN)}
)


@dataclass
class Grouping:
    ledger: Ledger
    snapshots: Mapping[str, Snapshot]
    contract: str
    candidates: Callable[[int], list[str]]

    def subjects(self, due: pa.Table) -> pa.Table:
        """Rows like those of `due`, each bound, with `turns` for a conversation."""
        with self.ledger.read() as reader:
            now = microseconds(reader.now)
            to_read = reader.arrow(sql_file(__package__, "turns_to_read"), due=due, contract=self.contract)
        read = {turn.turn_id: turn for turn in self._read(to_read)}
        # A conversation moves to another snapshot with all its turns, or not at all.
        owners = dict(zip(to_read["run_id"].to_pylist(), to_read["owner"].to_pylist(), strict=True))
        staying = {owner for run_id, owner in owners.items() if run_id not in read}
        read = {run_id: turn for run_id, turn in read.items() if owners[run_id] not in staying}
        alone = [[turn] for turn in read.values() if not self._has_turns(turn)]
        fresh = [turn for turn in read.values() if self._has_turns(turn)]

        with self.ledger.read() as reader:
            recorded, erased = self._recorded(reader, fresh)
        kept = [turn for turns in recorded.values() for turn in turns]
        fresh = self._set_aside_erased(fresh, kept, erased)
        others = [turn for turn in kept if turn.turn_id not in read]
        retries = {row["run_id"]: row for row in due.filter(due["is_retry"]).to_pylist()}
        rows = [self._row(turns, now, retries.get(turns[0].turn_id)) for turns in alone]
        for turns in conversations_of(fresh + others, self._idle):
            ids, first = [turn.turn_id for turn in turns], turns[0]
            is_as_recorded = ids == [turn.turn_id for turn in recorded.get(first.turn_id, [])]
            if not is_as_recorded or any(run_id in read for run_id in ids):
                is_unchanged = is_as_recorded or not first.thread
                rows.append(self._row(turns, now, retries.get(first.turn_id) if is_unchanged else None))
        with self.ledger.read() as reader:
            return reader.arrow(
                """SELECT s.* REPLACE (j.batch AS replaces) FROM $subjects s
                LEFT JOIN (FROM current_judgements WHERE contract = $contract) j USING (run_id)
                ORDER BY is_retry DESC, s.trace_batch, s.started_at, run_id""",
                subjects=pa.Table.from_pylist(rows, _SUBJECTS),
                contract=self.contract,
            )

    def _has_turns(self, turn: TurnFacts) -> bool:
        return self.snapshots[turn.contract_hash].terms.conversation is not None

    @property
    def _idle(self) -> dict[str, int]:
        return {
            contract_hash: to_timedelta(snapshot.terms.conversation.idle) // MICROSECOND
            for contract_hash, snapshot in self.snapshots.items()
            if snapshot.terms.conversation
        }

    def _read(self, runs: pa.Table) -> Iterable[TurnFacts]:
        """Those that a snapshot selects, or that are bound to one."""
        with self.ledger.read() as reader:
            chunks = in_chunks(reader, runs)
        for chunk in chunks:
            with self.ledger.read() as reader:
                traces = load_traces(reader, chunk.runs["trace_id"].to_pylist(), chunk.batches)
            for run in chunk.runs.to_pylist():
                if run["trace_id"] in traces and (turn := self._facts(run, traces[run["trace_id"]])):
                    yield turn

    def _facts(self, run: Row, spans: list[str]) -> TurnFacts | None:
        root, started_at = Trace.assemble(map(parse_json, spans), run["run_id"]).root, microseconds(run["started_at"])
        selecting = (one for one in self.candidates(started_at) if selects(self.snapshots[one].terms.runs, root))
        if not (contract_hash := run["contract_hash"] or next(selecting, None)):
            return None
        conversation = self.snapshots[contract_hash].terms.conversation
        stored = run["trace_id"], run["trace_batch"], contract_hash
        return TurnFacts.of(root, run["started_at"], conversation.by if conversation else None, stored)

    def _recorded(self, reader: Reader, fresh: list[TurnFacts]) -> tuple[dict[str, list[TurnFacts]], list[Erased]]:
        """The turns of their threads' conversations by run id, and apart from those the ones that are erased."""
        recorded, erased_for = defaultdict(list), {}
        for row in reader.rows(
            sql_file(__package__, "recorded_turns"),
            threads=texts("thread", (turn.thread for turn in fresh if turn.thread)),
            runs=texts("run_id", (turn.turn_id for turn in fresh)),
            contract=self.contract,
        ):
            run_id, why = row.pop("run_id"), row.pop("erased_for")
            recorded[run_id].append(TurnFacts(**row))
            if why:
                erased_for[run_id] = why
        return recorded, [Erased(one, recorded.pop(one), why != "retention") for one, why in erased_for.items()]

    def _set_aside_erased(self, fresh: list[TurnFacts], kept: list[TurnFacts], erased: list[Erased]) -> list[TurnFacts]:
        """A late turn of an erased conversation may repeat all of it. It is recorded as its turn, to be erased too."""
        owners = late_turns(fresh, kept, erased, self._idle)
        if late := [{"run_id": owners[one.turn_id], "turn": asdict(one)} for one in fresh if one.turn_id in owners]:
            with self.ledger.write("turns") as batch:
                batch.append_query(
                    "turns",
                    """SELECT run_id, $contract AS contract, -1 AS position, false AS is_closing, unnest(turn)
                    FROM $late""",
                    late=pa.Table.from_pylist(late, pa.schema({"run_id": pa.string(), "turn": _TURN})),
                    contract=self.contract,
                )
        return [turn for turn in fresh if turn.turn_id not in owners]

    def _row(self, turns: list[TurnFacts], now: int, retry: Row | None) -> Row:
        first = turns[0]
        row: Row = {"run_id": first.turn_id, "trace_id": first.trace_id, "contract_hash": first.contract_hash}
        row |= {"started_at": first.started_at, "trace_batch": max(turn.trace_batch for turn in turns)}
        # With more of a trace to read, it is no mere second try.
        is_retry = retry is not None and row["trace_batch"] <= retry["trace_batch"]
        row |= {"is_retry": is_retry, "keeps_answer": bool(is_retry and retry and retry["keeps_answer"])}
        if conversation := self.snapshots[first.contract_hash].terms.conversation:
            idle_at = max(turn.ended_at for turn in turns) + to_timedelta(conversation.idle) // MICROSECOND
            row |= {"turns": list(map(asdict, turns)), "last_turn_at": turns[-1].started_at}
            row["ongoing_until"] = idle_at if first.thread and now <= idle_at else None
        return row
