"""A trial from end to end: which runs, their scores, and what those say of each check."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from recon_pipeline.config.settings import JudgeSettings
from recon_pipeline.contracts.pinned import latest_snapshots, load_snapshots
from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.engine.engine import Engine
from recon_pipeline.engine.evaluation import calls_a_model
from recon_pipeline.engine.replaying import StoredReplies
from recon_pipeline.ledger import Ledger
from recon_pipeline.risk.trying.changes import Change, Kind, changes_between, checks_of
from recon_pipeline.risk.trying.measuring import Column, Measured, Measuring, verdict_of
from recon_pipeline.risk.trying.paying import Calls, estimate_calls, pay
from recon_pipeline.risk.trying.sampling import Labels, draw
from recon_pipeline.risk.trying.scoring import Scores, Version
from recon_pipeline.stats.check_quality import MIN_OF_EACH, has_enough

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TriedCheck:
    check: str
    change: Kind
    is_tried: bool
    counterpart: str | None
    """The check in force that it takes the place of. A new one is held against their verdict."""
    min: float
    measured: Measured


@dataclass
class Trial:
    contract: str
    obstacle: str | None = None
    runs: int = 0
    runs_with_truth: int = 0
    is_weighed: bool = False
    """False where there is no estimate of accuracy. The figures are then those of the labelled runs alone."""
    left_out: dict[str, int] = field(default_factory=dict)
    checks: list[TriedCheck] = field(default_factory=list)
    verdict: Measured | None = None
    """Of all the file's checks together, beside that of the checks in force."""
    model_calls: Calls | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def has_figures(self) -> bool:
        asked_about = [one for one in self.checks if one.is_tried] or self.checks
        return any(one.measured.figures for one in asked_about)


def try_checks(
    ledger: Ledger, today: Snapshot, limits: JudgeSettings, *, most: int, max_calls: int, may_pay: bool = False
) -> Trial:
    contract = today.terms.name
    with ledger.read() as reader:
        in_force = latest_snapshots(reader).get(contract)
        if not in_force:
            return Trial(contract, "it was never pinned, so none of its runs has settled. `recon run` does both")
        if in_force.terms.grouping != today.terms.grouping:
            regrouped = "the file groups runs into other conversations than those that have truth"
            return Trial(contract, f"{regrouped}. Pin `conversation` by itself first, with `recon rejudge`")
        if not (changes := changes_between(in_force.terms, today.terms)):
            return Trial(contract, "it has no checks. Add one under `checks` in its file")
        snapshots = load_snapshots(reader) | {today.hash: today}
        drawn = draw(reader, today, snapshots, most)
        scores = Scores(reader, snapshots, contract, drawn.labels.run_ids.tolist())
    left_out = drawn.left_out | {"erased": drawn.left_out["erased"] + len(drawn.labels) - len(scores.tasks)}
    checks = _Checks(scores, today, in_force, changes)
    scores.take_recorded(checks.versions)
    with Engine(snapshots, stored := StoredReplies(ledger)) as engine:
        left_out |= scores.drop_unfit(engine, today)
        labels = drawn.labels.only(np.array([run_id in scores.tasks for run_id in drawn.labels.run_ids], bool))
        left_out = {why: runs for why, runs in left_out.items() if runs}
        trial = Trial(contract, None, len(labels), drawn.out_of, drawn.is_weighed, left_out, notes=checks.notes())
        if not has_enough(labels.is_right):
            counts = f"{labels.is_right.sum():,} right and {(~labels.is_right).sum():,} wrong runs can be used"
            trial.obstacle = f"{counts}, and it takes {MIN_OF_EACH} of each. `recon review` is a way to more truth"
            return trial
        run_ids = labels.run_ids.tolist()
        checks.score_in_force(engine, labels)
        stored.unanswered.clear()  # what is in force is never paid for
        checks.waive_unpaired(labels)
        scores.score(engine, [one for one in checks.tried if not scores.pays_by_itself(one)], run_ids)
    calls = estimate_calls(ledger, scores, checks.tried, run_ids, stored.unanswered.values(), limits, max_calls)
    if calls.needed or calls.cached:
        trial.model_calls = calls
    if may_pay and calls.needed:
        log.info("%s", calls)
        pay(ledger, scores, checks.tried, run_ids, limits, calls)
    trial.checks, trial.verdict = checks.measure(labels)
    return trial


class _Checks:
    """The checks of the file and those in force, and what each is held against."""

    def __init__(self, scores: Scores, today: Snapshot, in_force: Snapshot, changes: Sequence[Change]) -> None:
        self._scores, self._today, self._in_force, self._changes = scores, today, in_force, changes
        self._old = {name: Version(in_force.hash, name) for name in checks_of(in_force.terms)}
        self._new = {
            one.check: Version(today.hash, one.check) if one.is_tried else self._old[one.counterpart or one.check]
            for one in changes
            if one.kind != "removed"
        }
        self.tried = [self._new[one.check] for one in changes if one.is_tried]
        self.versions = [*self._old.values(), *self.tried]

    def notes(self) -> list[str]:
        new, old = self._today.terms, self._in_force.terms
        if (new.outcomes, new.compare, new.map.get("answer")) == (old.outcomes, old.compare, old.map.get("answer")):
            return []
        return ["Truth is as it was settled. The file's `outcomes`, `compare` or `map.answer` may settle it otherwise."]

    def score_in_force(self, engine: Engine, labels: Labels) -> None:
        """Where the ledger has no score of the version in force, and one is free."""
        scores, run_ids = self._scores, labels.run_ids.tolist()
        recorded = {one: dict(scores.known[one]) for one in self._old.values() if not scores.pays_by_itself(one)}
        deferred = scores.score(engine, recorded, run_ids)
        # The replies of an earlier trial favour heavy runs, which would then be weighed twice.
        if not labels.are_even:
            scores.known |= {version: recorded[version] for version, _, _ in deferred}

    def waive_unpaired(self, labels: Labels) -> None:
        """No call is made for a run with nothing to hold the score against, if enough others have something."""
        for change in self._changes:
            if not (baseline := self._baseline(change, labels)):
                continue
            version = self._new[change.check]
            if calls_a_model(self._scores.evaluator(version)) and has_enough(labels.is_right[baseline.is_known]):
                self._scores.waived[version] = set(labels.run_ids[~baseline.is_known])

    def measure(self, labels: Labels) -> tuple[list[TriedCheck], Measured | None]:
        columns = {name: self._column(version, labels) for name, version in self._new.items()}
        never = np.zeros(len(labels), bool)
        waits = {
            one.check: np.array([bool(self._scores.missing([one], run_id)) for run_id in labels.run_ids])
            for one in self.tried
        }
        checks = []
        for change in self._changes:
            version = self._new.get(change.check) or self._old[change.check]
            own, baseline = self._column(version, labels), self._baseline(change, labels)
            others = {name: column for name, column in columns.items() if name != change.check}
            measured = Measuring(labels, own, baseline, waits.get(change.check, never)).in_depth(others)
            threshold = self._scores.evaluator(version).min
            checks.append(
                TriedCheck(change.check, change.kind, change.is_tried, change.counterpart, threshold, measured)
            )
        if len(self._changes) == 1 or not (self.tried or len(self._new) < len(self._changes)):
            return checks, None
        new, old = self._verdict(self._new, labels), self._verdict(self._old, labels)
        return checks, Measuring(labels, new, old, np.any([never, *waits.values()], axis=0)).found

    def _baseline(self, change: Change, labels: Labels) -> Column | None:
        if not change.is_tried:
            return None
        if change.counterpart:
            return self._column(self._old[change.counterpart], labels)
        return self._verdict(self._old, labels)

    def _column(self, version: Version, labels: Labels) -> Column:
        return Column.of(self._scores.known[version], labels)

    def _verdict(self, versions: dict[str, Version], labels: Labels) -> Column:
        checks = [(self._scores.evaluator(one), self._column(one, labels)) for one in versions.values()]
        return verdict_of(checks, len(labels))
