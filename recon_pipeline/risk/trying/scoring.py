"""Scores of the checks in the file and of those in force: from the ledger, for free, or paid for."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from recon_pipeline.contracts.snapshot import COMPLETED, Evaluator, Snapshot
from recon_pipeline.core.records import Reason, parse_json
from recon_pipeline.engine.engine import Engine
from recon_pipeline.engine.evaluation import calls_a_model
from recon_pipeline.engine.judged_runs import current_tasks
from recon_pipeline.engine.tasks import Score, Task
from recon_pipeline.ledger import Reader
from recon_pipeline.ledger.reader import texts

_RECORDED = """SELECT run_id, "check", status, score, code_of(code, reason) AS code, reason
FROM current_scores SEMI JOIN $runs USING (run_id) WHERE contract = $contract AND status IN ('scored', 'unscored')"""


class Version(NamedTuple):
    """A check as one snapshot has it."""

    snapshot: str
    check: str


class Scores:
    def __init__(
        self, reader: Reader, snapshots: Mapping[str, Snapshot], contract: str, run_ids: Collection[str]
    ) -> None:
        self.snapshots = snapshots
        self.tasks = current_tasks(reader, contract, run_ids)
        self.known: dict[Version, dict[str, Score]] = defaultdict(dict)
        """By run id. A run whose score waits for a model is not in it."""
        self.waived: dict[Version, set[str]] = defaultdict(set)
        """The runs whose score is not worth a model call."""
        self.replies_used: dict[Version, set[str]] = defaultdict(set)
        self._recorded = reader.rows(_RECORDED, runs=texts("run_id", self.tasks), contract=contract)

    def evaluator(self, version: Version) -> Evaluator:
        return self.snapshots[version.snapshot].terms.checks[version.check]

    def pays_by_itself(self, version: Version) -> bool:
        """It does not ask through `llm`, so recon can neither answer from its stored replies nor count its calls."""
        return not (evaluator := self.evaluator(version)).model and calls_a_model(evaluator)

    def take_recorded(self, versions: Collection[Version]) -> None:
        """Scores that a check would give again, whatever its name and `min` were then."""

        @cache
        def heirs(snapshot: str, check: str) -> list[Version]:
            then = self.snapshots[snapshot].terms
            return [one for one in versions if self.snapshots[one.snapshot].terms.scores_like(one.check, then, check)]

        comments = {
            run_id: parse_json(task.judged.details).get("comments", {})
            for run_id, task in self.tasks.items()
            if task.judged
        }
        for row in self._recorded:
            if row["code"] in (Reason.CRASHED, Reason.TIMED_OUT):
                continue  # it may work now
            comment, score = comments[row["run_id"]].get(row["check"]), row["score"]
            for version in heirs(self.tasks[row["run_id"]].candidates[0], row["check"]):
                passed = None if score is None else score >= self.evaluator(version).min
                found = Score(row["status"], score, passed, reason=row["reason"], comment=comment)
                self.known[version][row["run_id"]] = found

    def drop_unfit(self, engine: Engine, today: Snapshot) -> Counter[str]:
        """The runs that today's checks would have no say on. Returns how many, by why."""
        tasks = [self._task(run_id, today.hash, [COMPLETED]) for run_id in self.tasks]
        for task in tasks:
            task.bound = self.snapshots[self.tasks[task.run_id].candidates[0]].terms.runs == today.terms.runs
        dropped = Counter[str]()
        for task, result in zip(tasks, engine.run(tasks), strict=True):
            if not (result and result.completed):
                dropped["incomplete" if result else "not_selected"] += 1
                del self.tasks[task.run_id]
        return dropped

    def missing(self, versions: Collection[Version], run_id: str) -> list[Version]:
        return [one for one in versions if run_id not in self.known[one] and run_id not in self.waived[one]]

    def score(
        self, engine: Engine, versions: Collection[Version], run_ids: Sequence[str]
    ) -> list[tuple[Version, str, Score]]:
        """Fills in what is missing. Returns what was deferred."""
        tasks = [
            self._task(run_id, snapshot, checks)
            for snapshot in dict.fromkeys(version.snapshot for version in versions)
            for run_id in run_ids
            if (checks := [one.check for one in self.missing(versions, run_id) if one.snapshot == snapshot])
        ]
        deferred = []
        for task, result in zip(tasks, engine.run(tasks), strict=True):
            for check, score in result.scores.items() if result else ():
                version = Version(task.candidates[0], check)
                self.replies_used[version].update(score.calls or ())
                if score.status == "deferred":
                    deferred.append((version, task.run_id, score))
                else:
                    self.known[version][task.run_id] = score
        return deferred

    def _task(self, run_id: str, snapshot: str, checks: list[str]) -> Task:
        # The run is mapped anew, as `recon rejudge` does it, so that its prompts are those whose replies are stored.
        return replace(self.tasks[run_id], candidates=[snapshot], only=checks, judged=None)
