"""Recorded outputs under a snapshot that they may never have met. Nothing here is recorded."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import pyarrow as pa

from recon_pipeline.contracts.snapshot import COMPARE, COMPLETED, Snapshot
from recon_pipeline.ledger import Ledger, Reader, Row
from recon_pipeline.ledger.model_calls import LedgerCallLog, judging_engine
from recon_pipeline.ledger.snapshots import load_snapshots
from recon_pipeline.records import canonical
from recon_pipeline.scoring.engine import Engine
from recon_pipeline.scoring.model_client import ModelClient
from recon_pipeline.scoring.tasks import Assessment, Task
from recon_pipeline.settings import JudgeSettings
from recon_pipeline.strict_yaml import to_timedelta


class _CachedReplies(LedgerCallLog):
    def flush(self) -> None:
        """The journal belongs to the job that is judging."""


@contextmanager
def replay_engine(ledger: Ledger, limits: JudgeSettings | None) -> Iterator[Engine]:
    """With no limits, no call is made. With some, calls count against the daily cap and their replies are kept."""
    if limits:
        with judging_engine(ledger, limits) as engine:
            yield engine
        return
    with ledger.read() as reader:
        snapshots = load_snapshots(reader)
    with Engine(snapshots, ModelClient(JudgeSettings(daily_calls=0), _CachedReplies(ledger))) as engine:
        yield engine


@dataclass
class Replay:
    engine: Engine
    traces: Mapping[str, list[str]]
    deferred: int = field(default=0, init=False)
    """Scores so far that wait for a model."""

    def passes(self, runs: Sequence[Row], snapshot: str) -> list[bool | None]:
        results = self._run([self._task(run, snapshot) for run in runs])
        return [result.verdict == "pass" for result in results]

    def is_right(self, runs: Sequence[Row], snapshot: str) -> list[bool | None]:
        """Only a value is open to another reading. A label, an event or a review says what it says."""
        valued = [run for run in runs if run["basis"] == "value" and run["value"] is not None]
        completed = self._run([self._task(run, snapshot, only=[COMPLETED]) for run in valued])
        compared = self._run([self._task(run, snapshot, reference=canonical(run["value"])) for run in valued])
        by_value = {
            run["run_id"]: _says_right(run, done.scores[COMPLETED].passed, comparison.scores[COMPARE].passed)
            for run, done, comparison in zip(valued, completed, compared, strict=True)
        }
        return [by_value.get(run["run_id"]) if run["basis"] == "value" else run["truth"][snapshot] for run in runs]

    def _task(self, run: Row, snapshot: str, only: list[str] | None = None, reference: bytes | None = None) -> Task:
        return Task(run["run_id"], self.traces[run["trace_id"]], [snapshot], True, reference, only)

    def _run(self, tasks: Sequence[Task]) -> list[Assessment]:
        results = [result for result in self.engine.run(tasks) if result]
        self.deferred += sum(score.status == "deferred" for result in results for score in result.scores.values())
        return results


def _says_right(run: Row, completed: bool | None, matches: bool | None) -> bool | None:
    if completed is False or matches is False:
        return False
    return True if matches and run["filled"] == "all" else None


def truth_within_windows(reader: Reader, snapshot: Snapshot, run_ids: Sequence[str]) -> dict[str, bool | None]:
    """What settling would say of these runs if the snapshot's windows applied. One that would be open is left out."""
    outcomes = snapshot.terms.outcomes
    reader.execute(
        """CREATE OR REPLACE TEMP TABLE windows AS
        SELECT unnest($sources::VARCHAR[]) AS source, unnest($lengths::INTERVAL[]) AS length""",
        sources=[outcome.source for outcome in outcomes],
        lengths=[to_timedelta(outcome.within) for outcome in outcomes],
    )
    reader.execute(
        """CREATE OR REPLACE TEMP VIEW keys_in_scope AS
        SELECT k.* REPLACE (started_at + length AS closes_at)
        FROM run_keys k JOIN judgements USING (run_id, contract, batch) JOIN windows USING (source)
        WHERE contract = getvariable('contract')"""
    )
    reader.derive("match", "settle", contract=snapshot.terms.name)
    with reader.given("asked", pa.table({"run_id": pa.array(run_ids, pa.string())})):
        return reader.pairs(
            """SELECT run_id, is_right FROM derived_states SEMI JOIN asked USING (run_id)
            WHERE contract = getvariable('contract') AND closes_at < getvariable('now') AND covered AND NOT replaced"""
        )
