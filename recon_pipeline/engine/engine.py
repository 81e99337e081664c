"""Runs tasks in worker processes, and fetches the model replies that their evaluators wait for."""

from collections.abc import Mapping, Sequence
from typing import Protocol, Self

from msgspec.structs import replace

from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.core.records import Problem, Report
from recon_pipeline.engine.model_client import CAP_REACHED, Deferred, ModelClient
from recon_pipeline.engine.pool import Pool
from recon_pipeline.engine.tasks import Assessment, Reply, Task


class Runner(Protocol):
    def run(self, tasks: Sequence[Task]) -> list[Assessment | None]: ...
    def close(self) -> None: ...


class Engine:
    def __init__(
        self, snapshots: Mapping[str, Snapshot], model: ModelClient | None, pool: Runner | None = None
    ) -> None:
        """Without a model, checks that need one come back deferred, with the request that they would make."""
        self.snapshots, self.model = snapshots, model
        self._pool = pool or Pool(snapshots)
        self._may_ask = any(one.model for snapshot in snapshots.values() for one in snapshot.terms.evaluators)
        self._deferrals: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.close()

    def run(self, tasks: Sequence[Task]) -> list[Assessment | None]:
        """One result for each task: None if no candidate snapshot selects its run."""
        results = self._pool.run(tasks)
        unfinished: Sequence[int] = range(len(tasks) if self._may_ask else 0)
        while self.model and (waiting := {i: r for i in unfinished if (r := results[i]) and _waits(r)}):
            awaited = [
                (score.awaits, tasks[index], name)
                for index, result in waiting.items()
                for name, score in result.scores.items()
                if score.awaits
            ]
            answers = self.model.latest_answers(
                {request: task.run_id for request, task, _ in awaited},
                again={request for request, task, name in awaited if name in (task.ask_again or ())},
            )
            self._deferrals |= {str(answer) for answer in answers.values() if isinstance(answer, Deferred)}
            for index, result in waiting.items():
                _hand_back(tasks[index], result, answers)
            unfinished = list(waiting)
            for index, again in zip(unfinished, self._pool.run([tasks[i] for i in unfinished]), strict=True):
                results[index] = again
        return results

    def report(self) -> Report:
        report = Report()
        if self.model:
            report.counts["model calls"] = self.model.calls_made
            report.problems += self.model.problems
            if not report.problems:  # the endpoint works, but not for some requests
                reasons = sorted(self._deferrals - {CAP_REACHED})
                report.warnings += [Problem("judge model", f"{why}; some checks are deferred") for why in reasons]
            if self.model.cap_reached:
                report.notes.append(f"Checks are deferred: {CAP_REACHED} (`judges` in recon.yaml).")
        return report


def _waits(result: Assessment) -> bool:
    return any(score.awaits for score in result.scores.values())


def _hand_back(task: Task, result: Assessment, answers: Mapping[str, Reply | Deferred]) -> None:
    task.settled, task.replies = {}, task.replies or {}
    for name, score in result.scores.items():
        answer = answers[score.awaits.hash] if score.awaits else None
        if isinstance(answer, Reply):
            task.replies.setdefault(name, []).append(answer)
        elif answer:
            task.settled[name] = replace(score, reason=str(answer), comment=answer.message, awaits=None)
        else:
            task.settled[name] = score
