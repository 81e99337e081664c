"""Attributing the change between two sides to the contract and to the outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from recon_pipeline.config.settings import JudgeSettings
from recon_pipeline.contracts.pinned import load_snapshots, require_contract
from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.core.records import Problem, short_hash
from recon_pipeline.engine.judged_runs import current_tasks
from recon_pipeline.engine.replaying import cached_engine, paying_engine
from recon_pipeline.ledger import Ledger, Reader, Row
from recon_pipeline.ledger.traces import runs_that_fit
from recon_pipeline.ledger.views.population import POPULATION, runs_by_contract
from recon_pipeline.settling.attribution.differences import Difference, differences
from recon_pipeline.settling.attribution.replaying import Replay, truth_within_windows
from recon_pipeline.settling.attribution.sampling import Drawn, draw
from recon_pipeline.settling.attribution.sides import Side, find_sides
from recon_pipeline.stats.accuracy import Weighed
from recon_pipeline.stats.splitting import Pair, Split, split

MAX_LEFT_OUT = 0.2


@dataclass(frozen=True)
class Measure:
    split: Split | None = None
    reason: str | None = None
    left_out: int = 0
    """Runs that were erased, or have no result under one of the snapshots."""


@dataclass
class Attribution:
    contract: str
    before: Side
    after: Side
    differences: list[Difference]
    accuracy: Measure = Measure()
    pass_rate: Measure = Measure()
    model_calls: int = 0
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def attribute_change(
    ledger: Ledger, contract: str, before: str, after: str, *, most: int, paying: JudgeSettings | None = None
) -> Attribution:
    """`paying` allows calls to judge models, within those limits."""
    with ledger.read() as reader:
        require_contract(reader, contract)
        runs = Weighed.of(runs_by_contract(reader)[contract])
        sides = find_sides(reader, POPULATION, contract, before, after)
        snapshots = load_snapshots(reader)
        old, new = (snapshots[side.contract_hash] for side in sides)
        if old.terms.grouping != new.terms.grouping:
            refused = Measure(reason=_other_units(sides, old, new))
            return Attribution(contract, *sides, differences(old, new), refused, refused)
        most = min(most, max(1, runs_that_fit(reader, contract) // 4))  # each side has two samples
        drawn = [draw(reader, runs, side, most) for side in sides]
        obstacle = _obstacle(sides, drawn, old, new)
        if not obstacle:
            _add_truth(reader, [run for one in drawn for run in one.labelled], old, new)
        tasks = current_tasks(
            reader, contract, (run["run_id"] for one in drawn for run in (*one.judged, *one.labelled))
        )

    found = Attribution(contract, *sides, differences(old, new), notes=_notes(sides, drawn, most))
    alike = {
        run_id: one
        for run_id, one in tasks.items()
        if snapshots[one.candidates[0]].terms.grouping == old.terms.grouping
    }
    if others := len(tasks) - len(alike):
        found.notes.append(f"Left out, since they were judged with another `conversation` setting: {others:,} runs.")
    hashes = list(dict.fromkeys((old.hash, new.hash)))
    open_shares = [one.open_share for one in drawn]
    with paying_engine(ledger, snapshots, paying) if paying else cached_engine(ledger, snapshots) as engine:
        truth, checks = Replay(engine, alike), Replay(engine, alike)
        found.accuracy = (
            Measure(reason=obstacle)
            if obstacle
            else _measure(truth, truth.is_right, [one.labelled for one in drawn], hashes, bool(paying), open_shares)
        )
        found.pass_rate = (
            _measure(checks, checks.passes, [one.judged for one in drawn], hashes, bool(paying))
            if all(one.judged for one in drawn)
            else Measure(reason="all the conversations of one side may still go on")
        )
        if paying:
            report = engine.report()
            found.model_calls, found.problems = report.counts["model calls"], report.problems
            found.notes += report.notes
    return found


def _other_units(sides: Sequence[Side], old: Snapshot, new: Snapshot) -> str:
    first, second = (
        f"conversations by {', '.join(one.by)} that end after {one.idle} idle" if one else "single runs"
        for one in (old.terms.conversation, new.terms.conversation)
    )
    return (
        f"{sides[0].name} counts {first} and {sides[1].name} counts {second}, so their rates are of different things. "
        "`recon rejudge` brings both under today's contract."
    )


def _obstacle(sides: Sequence[Side], drawn: Sequence[Drawn], old: Snapshot, new: Snapshot) -> str | None:
    first, second = ([(outcome.source, outcome.key) for outcome in one.terms.outcomes] for one in (old, new))
    if first != second:
        return "the snapshots take truth from different sources or keys, so the sides have no truth in common"
    reasons = [f"{side.name}: {one.obstacle}" for side, one in zip(sides, drawn, strict=True) if one.obstacle]
    return "; ".join(reasons) or None


def _add_truth(reader: Reader, runs: Sequence[Row], old: Snapshot, new: Snapshot) -> None:
    """What labels, reviews and events say under each snapshot. For events, that depends on its windows."""
    for run in runs:
        run["truth"] = dict.fromkeys((old.hash, new.hash), run["is_right"])
    by_window = [run for run in runs if run["basis"] in ("event", "silence")]
    if by_window and old.terms.outcomes != new.terms.outcomes:
        for snapshot in (old, new):
            truth = truth_within_windows(reader, snapshot, [run["run_id"] for run in by_window])
            for run in by_window:
                run["truth"][snapshot.hash] = truth.get(run["run_id"])


def _measure(
    replay: Replay,
    result: Callable[[Sequence[Row], str], list[bool | None]],
    sides: Sequence[Sequence[Row]],
    snapshots: Sequence[str],
    may_pay: bool,
    open_shares: Sequence[float] = (0, 0),
) -> Measure:
    pairs = []
    for side in sides:
        runs = [run for run in side if run["run_id"] in replay.tasks]
        results = [result(runs, snapshot) for snapshot in snapshots]
        both = zip(runs, results[0], results[-1], strict=True)
        pairs.append(
            [
                Pair(run["weight"], old, new, run["group"])
                for run, old, new in both
                if old is not None and new is not None
            ]
        )
    # Leaving out just the runs that need the model would hide the very judge that was edited.
    if replay.deferred:
        advice = "Try again later, or with a smaller --sample." if may_pay else "--ask-model pays for them."
        return Measure(reason=f"{replay.deferred:,} scores need a call to a judge model. {advice}")
    left_out = sum(map(len, sides)) - sum(map(len, pairs))
    if any(len(kept) < (1 - MAX_LEFT_OUT) * len(side) for kept, side in zip(pairs, sides, strict=True)):
        return Measure(reason=f"{left_out:,} runs are erased, or have no result under one snapshot", left_out=left_out)
    return Measure(split(*pairs, same_snapshot=len(snapshots) == 1, open_shares=open_shares), left_out=left_out)


def _notes(sides: Sequence[Side], drawn: Sequence[Drawn], most: int) -> list[str]:
    notes = []
    for side, one in zip(sides, drawn, strict=True):
        if side.on_other_snapshots:
            notes.append(
                f"{side.name}: {side.on_other_snapshots:,} of {side.runs:,} runs are bound to other snapshots. "
                f"Its snapshot here is {short_hash(side.contract_hash)}, which has the most."
            )
        if one.ongoing:
            notes.append(f"{side.name}: {one.ongoing:,} conversations may still go on, and are not in the pass rate.")
        if one.is_sampled:
            notes.append(
                f"{side.name}: a random sample of its {side.runs:,} runs is used: {most:,} for the checks, "
                f"{len(one.labelled):,} for accuracy."
            )
    return notes
