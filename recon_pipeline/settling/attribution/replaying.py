"""Recorded outputs under a snapshot that they may never have met. Nothing here is recorded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
from msgspec.structs import replace

from recon_pipeline import settling
from recon_pipeline.config.strict_yaml import to_timedelta
from recon_pipeline.contracts.snapshot import COMPARE, COMPLETED, Snapshot
from recon_pipeline.core.records import canonical
from recon_pipeline.engine.engine import Engine
from recon_pipeline.engine.tasks import Assessment, Task
from recon_pipeline.ledger import Reader, Row, Table, sql_file
from recon_pipeline.ledger.reader import texts
from recon_pipeline.settling.matching import match
from recon_pipeline.settling.queries import known_from_reads
from recon_pipeline.settling.rounds import PROVEN, latest_moment


@dataclass
class Replay:
    engine: Engine
    tasks: Mapping[str, Task]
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
            run["run_id"]: _says_right(run, done.completed, comparison.scores[COMPARE].passed)
            for run, done, comparison in zip(valued, completed, compared, strict=True)
        }
        return [by_value.get(run["run_id"]) if run["basis"] == "value" else run["truth"][snapshot] for run in runs]

    def _task(self, run: Row, snapshot: str, only: list[str] | None = None, reference: bytes | None = None) -> Task:
        task = self.tasks[run["run_id"]]
        bound, other = (self.engine.snapshots[one].terms.map for one in (task.candidates[0], snapshot))
        judged = task.judged if bound == other else None  # other paths may find another answer
        return replace(task, candidates=[snapshot], reference=reference, only=only, judged=judged)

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
    windows = [{"source": one.source, "length": to_timedelta(one.within)} for one in snapshot.terms.outcomes]
    reader.execute(
        """CREATE OR REPLACE TEMP TABLE moved_keys AS
        SELECT k.* REPLACE (coalesce(last_turn_at, started_at) + length AS closes_at)
        FROM keys_by_source k JOIN judgements USING (run_id, contract, batch) JOIN $windows USING (source)
        WHERE contract = $contract""",
        windows=pa.Table.from_pylist(windows),
        contract=snapshot.terms.name,
    )
    matched = match(reader, None, keys=Table("moved_keys"))
    of_reads = known_from_reads(reader, latest_moment(reader)[0], matched)
    reader.execute(
        sql_file(settling.__name__, "settle"),
        runs=Table("current_judgements"),
        proven=PROVEN.empty_table(),
        **matched | of_reads,
    )
    return reader.pairs(
        """SELECT run_id, is_right FROM derived_states SEMI JOIN $asked USING (run_id)
        WHERE contract = $contract AND closes_at < $now AND covered AND NOT replaced""",
        asked=texts("run_id", run_ids),
        contract=snapshot.terms.name,
    )
