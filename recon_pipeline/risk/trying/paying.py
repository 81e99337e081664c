"""The model calls that a trial takes: estimated first, and then made in the order of the sample until a cap."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from math import ceil

from msgspec.structs import replace

from recon_pipeline.config.settings import JudgeSettings
from recon_pipeline.core.records import Problem, Reason
from recon_pipeline.engine.on_ledger import LedgerCallLog
from recon_pipeline.engine.replaying import paying_engine
from recon_pipeline.engine.tasks import unscored
from recon_pipeline.ledger import Ledger
from recon_pipeline.risk.trying.scoring import Scores, Version

FIRST_RUNS = 5
"""They show how many calls a run takes."""


@dataclass
class Calls:
    needed: int
    """At least: a check that asks several times about a run shows one question at a time."""
    tokens: int
    cached: int
    max_calls: int
    left_today: int
    """Calls of this size that the daily caps have room for."""
    uncounted: list[str]
    """Checks that call a model by themselves. A run is taken for one call, and its reply is not stored."""
    runs_waiting: int
    made: int = 0
    problems: list[Problem] = field(default_factory=list)

    def __str__(self) -> str:
        tokens = f" (roughly {self.tokens:,} tokens)" if self.tokens else ""
        return (
            f"Scoring every run takes at least {self.needed:,} model calls{tokens}; {self.cached:,} more are cached. "
            f"--max-calls allows {self.max_calls:,}, and the daily cap {self.left_today:,}."
        )


def estimate_calls(
    ledger: Ledger,
    scores: Scores,
    versions: Collection[Version],
    run_ids: Sequence[str],
    expected_tokens: Collection[int],
    limits: JudgeSettings,
    max_calls: int,
) -> Calls:
    """`expected_tokens` has a number for each request through `llm` that has no stored reply."""
    own = [version for version in versions if scores.pays_by_itself(version)]
    spent_calls, spent_tokens = LedgerCallLog(ledger).spent_today()
    left, tokens = limits.daily_calls - spent_calls, sum(expected_tokens)
    if tokens:
        left = min(left, (limits.daily_tokens - spent_tokens) * len(expected_tokens) // tokens)
    return Calls(
        needed=len(expected_tokens) + sum(len(scores.missing(own, run_id)) for run_id in run_ids),
        tokens=tokens,
        cached=len({reply for version in versions for reply in scores.replies_used[version]}),
        max_calls=max_calls,
        left_today=max(0, left),
        uncounted=[version.check for version in own],
        runs_waiting=sum(bool(scores.missing(versions, run_id)) for run_id in run_ids),
    )


def pay(
    ledger: Ledger,
    scores: Scores,
    versions: Collection[Version],
    run_ids: Sequence[str],
    limits: JudgeSettings,
    calls: Calls,
) -> None:
    """A few runs at a time. Were all begun at once, a cap could leave each with half of its calls."""
    waiting = [run_id for run_id in run_ids if scores.missing(versions, run_id)]
    own = [version for version in versions if scores.pays_by_itself(version)]
    with paying_engine(ledger, scores.snapshots, limits, calls.max_calls) as engine:
        model = engine.model
        assert model
        with ledger.read() as reader:  # erasure waits from here on, but may have come since the runs were read
            for run_id in set(reader.column("SELECT run_id FROM erasures")).intersection(waiting):
                waiting.remove(run_id)
                for version in versions:
                    scores.known[version][run_id] = unscored(Reason.ERASED, "erased")
        done = own_calls = 0
        while done < len(waiting) and not (model.cap_reached or model.problems):
            left = calls.max_calls - calls.made
            if not own:
                left = min(left, max(1, calls.left_today - calls.made))
            room = left // max(len(versions), ceil(calls.made / max(1, done)))
            if not (step := waiting[done : done + min(room, max(FIRST_RUNS, done), ceil(room / 2))]):
                break
            own_calls += sum(len(scores.missing(own, run_id)) for run_id in step)
            deferred = scores.score(engine, versions, step)
            done, calls.made = done + len(step), model.calls_made + own_calls
            # A request that the model keeps failing on must not hold up the runs behind it.
            for version, run_id, score in () if model.cap_reached or model.problems else deferred:
                scores.known[version][run_id] = replace(score, status="unscored")
        calls.runs_waiting = sum(bool(scores.missing(versions, run_id)) for run_id in waiting)
        calls.problems = [Problem(f"judge model {name}", why) for name, why in model.obstacles.items()]
