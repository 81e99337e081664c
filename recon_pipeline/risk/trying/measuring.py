"""A check's figures on the sample, beside those of what is in force."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from recon_pipeline.contracts.snapshot import Evaluator
from recon_pipeline.engine.tasks import Score
from recon_pipeline.risk.trying.sampling import Labels
from recon_pipeline.stats.check_quality import Scored, has_enough, performance
from recon_pipeline.stats.estimates import Estimate, count_groups
from recon_pipeline.stats.held_out import Added, BestThreshold, added_by, best_threshold
from recon_pipeline.stats.paired_checks import Difference, difference, with_skips_as_mistakes
from recon_pipeline.stats.runs import Array

EXAMPLES = 3
MIN_KNOWN = 0.9
"""Of the runs, for another check to be among those that this one adds to."""


class Column(NamedTuple):
    """What a check, or the verdict of several, says of each run of the sample."""

    score: Array
    """NaN where it has none."""
    passed: Array
    is_known: Array
    """False where it would take a model call."""
    results: Mapping[str, Score]

    @classmethod
    def of(cls, results: Mapping[str, Score], labels: Labels) -> "Column":
        own = [results.get(run_id) for run_id in labels.run_ids]
        return cls(
            np.array([one.score if one else None for one in own], float),
            np.array([bool(one and one.passed) for one in own], bool),
            np.array([one is not None for one in own], bool),
            results,
        )


def verdict_of(checks: Sequence[tuple[Evaluator, Column]], runs: int) -> Column:
    """Its score is the least margin of any check over its `min`. One with a `sample` may be missing, as when live."""
    margin, is_unscored, is_known = np.ones(runs), np.zeros(runs, bool), np.ones(runs, bool)
    for evaluator, column in checks:
        margin = np.fmin(margin, column.score - evaluator.min)
        is_unscored |= column.is_known & np.isnan(column.score)
        is_known &= column.is_known | (evaluator.sample < 1)
    return Column(np.where(is_unscored & (margin >= 0), np.nan, margin), ~is_unscored & (margin >= 0), is_known, {})


@dataclass(frozen=True)
class Figures:
    auroc: Estimate | None
    false_pass: Estimate | None
    false_alarm: Estimate | None
    unscored: int


@dataclass(frozen=True)
class Example:
    run_id: str
    is_right: bool
    score: float
    score_in_force: float | None
    comment: str | None


@dataclass
class Measured:
    right: int
    wrong: int
    groups: int
    unscored: dict[str, int]
    """By reason."""
    scored_by_neither: int
    """These are left out. Any other run that it cannot score counts as its mistake."""
    not_known: int
    """Left out, since its score or that in force would take a model call."""
    obstacle: Literal["needs_calls", "too_few_runs"] | None = None
    figures: Figures | None = None
    in_force: Figures | None = None
    difference: Difference | None = None
    auroc_where_scored: Estimate | None = None
    best_threshold: BestThreshold | None = None
    adds_to: list[str] = field(default_factory=list)
    adds: Added | None = None
    examples: dict[str, list[Example]] = field(default_factory=dict)


class Measuring:
    def __init__(self, labels: Labels, own: Column, baseline: Column | None, waits: Array) -> None:
        """The sample ends before the first run that `waits` for a call: later ones are cached by no fair rule."""
        self._labels, self._own = labels, own
        first = int(np.argmax(waits)) if waits.any() else len(labels)
        known = own.is_known & (np.arange(len(labels)) < first)
        if baseline and not has_enough(labels.is_right[known & baseline.is_known]):
            baseline = None
        known &= baseline.is_known if baseline else True
        is_skipped = known & np.isnan(own.score)
        by_neither = is_skipped & (np.isnan(baseline.score) if baseline else True)
        self._baseline, self._used, self._weights = baseline, known & ~by_neither, labels.weights(first)
        is_right = labels.is_right[self._used]
        self.found = found = Measured(
            right=int(is_right.sum()),
            wrong=int((~is_right).sum()),
            groups=count_groups(labels.group[self._used]),
            unscored=dict(Counter(_reason(own.results.get(run_id)) for run_id in labels.run_ids[is_skipped])),
            scored_by_neither=int(by_neither.sum()),
            not_known=int((~known).sum()),
        )
        if not has_enough(is_right):
            found.obstacle = "needs_calls" if waits.any() else "too_few_runs"
            return
        self._scored = self._on_used(own)
        self._strict, skipped = with_skips_as_mistakes(self._scored), np.isnan(self._scored.score)
        found.figures = _figures(self._strict, skipped)
        if skipped.any():
            found.auroc_where_scored = performance(self._scored.only(~skipped)).auroc
        if baseline:
            old = self._on_used(baseline)
            found.in_force, found.difference = _figures(old, np.isnan(old.score)), difference(self._strict, old)

    def in_depth(self, others: Mapping[str, Column]) -> Measured:
        if (found := self.found).figures:
            found.best_threshold = best_threshold(self._strict)
            found.adds_to = [name for name, one in others.items() if one.is_known[self._used].mean() >= MIN_KNOWN]
            if found.adds_to:
                found.adds = added_by(self._scored, [others[name].score[self._used] for name in found.adds_to])
            found.examples = self._examples()
        return found

    def _on_used(self, column: Column) -> Scored:
        labels = self._labels
        return Scored(column.score, column.passed, labels.is_right, self._weights, labels.group).only(self._used)

    def _examples(self) -> dict[str, list[Example]]:
        own, old, is_right = self._own, self._baseline, self._labels.is_right
        scored = self._used & ~np.isnan(own.score)
        errs = scored & (own.passed != is_right)
        kinds = {"false_passes": errs & ~is_right, "false_alarms": errs & is_right}
        if old:
            differs = scored & (own.passed != old.passed)
            kinds |= {"newly_wrong": differs & errs, "newly_right": differs & ~errs}
        # How far a score is towards the end that it stands for.
        confident_first = np.argsort(np.where(own.passed, 1 - own.score, own.score), kind="stable")
        return {
            kind: [self._example(place) for place in confident_first[runs[confident_first]][:EXAMPLES]]
            for kind, runs in kinds.items()
        }

    def _example(self, place: int) -> Example:
        run_id = self._labels.run_ids[place]
        old = self._baseline.results.get(run_id) if self._baseline else None
        is_right, score = bool(self._labels.is_right[place]), float(self._own.score[place])
        return Example(run_id, is_right, score, old.score if old else None, self._own.results[run_id].comment)


def _reason(result: Score | None) -> str:
    return result.reason if result and result.reason else "a check gave no score"


def _figures(scored: Scored, skipped: Array) -> Figures:
    found = performance(scored)
    return Figures(found.auroc, found.false_pass, found.false_alarm, int(skipped.sum()))
