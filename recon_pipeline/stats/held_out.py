"""What is fitted to a check's scores, measured on the groups that it was not fitted on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from recon_pipeline.stats.check_quality import Scored, performance
from recon_pipeline.stats.estimates import Estimate
from recon_pipeline.stats.paired_checks import auroc_gain, difference
from recon_pipeline.stats.runs import Array, as_draws

FOLDS = 5


@dataclass(frozen=True)
class BestThreshold:
    min: float
    """It has the least sum of the two error rates on all the runs."""
    false_pass: Estimate
    false_alarm: Estimate
    """Both are of each run at the threshold that the other groups chose."""
    is_better: bool
    """Clearly, than the check's own `min`."""


@dataclass(frozen=True)
class Added:
    without: Estimate
    with_it: Estimate
    gain: Estimate


def best_threshold(scored: Scored) -> BestThreshold | None:
    """None if the scores do not vary, or too few groups have right and wrong runs."""
    if len(np.unique(scored.score[np.isfinite(scored.score)])) < 2 or not (folds := _folds(scored)):
        return None
    passed = np.zeros(len(scored.score), bool)
    for held in folds:
        passed[held] = scored.score[held] >= _least_errors(scored.only(~held))
    best, held_out = _least_errors(scored), scored._replace(passed=passed)
    found, at_best = performance(held_out), performance(scored._replace(passed=scored.score >= best))
    if not (found.false_pass and found.false_alarm and at_best.false_pass and at_best.false_alarm):
        return None
    rates = _widened(found.false_pass, at_best.false_pass), _widened(found.false_alarm, at_best.false_alarm)
    return BestThreshold(best, *rates, difference(held_out, scored).finding == "better")


def _widened(held_out: Estimate, at_best: Estimate) -> Estimate:
    """The folds' thresholds may strike another balance between the two rates than the one that is quoted."""
    return Estimate(held_out.estimate, min(held_out.low, at_best.low), max(held_out.high, at_best.high))


def added_by(scored: Scored, others: Sequence[Array]) -> Added | None:
    """The AUROC of a logistic model on the other checks' scores, without this one's and with it. NaN is no score."""
    if not (folds := _folds(scored)):
        return None
    without, with_it = (
        scored._replace(score=_predicted(columns, scored, folds)) for columns in (others, [*others, scored.score])
    )
    before, after = performance(without).auroc, performance(with_it).auroc
    return Added(before, after, auroc_gain(with_it, without)) if before and after else None


def _folds(scored: Scored) -> list[Array]:
    """Whole groups, dealt out so that each fold has its share of the wrong runs. Empty if one has a whole side."""
    groups = as_draws(scored.group)
    wrong = np.bincount(groups, ~scored.is_right)
    order = np.lexsort((np.random.default_rng(0).random(len(wrong)), wrong))
    fold = (np.argsort(order) % FOLDS)[groups]
    folds = [fold == number for number in np.unique(fold)]
    return folds if all(len(np.unique(scored.is_right[~held])) == 2 for held in folds) else []


def _balanced(scored: Scored) -> Array:
    """Weights under which the right runs and the wrong ones each sum to 1."""
    side = scored.is_right.astype(int)
    return np.asarray(scored.weight / np.bincount(side, scored.weight)[side])


def _least_errors(scored: Scored) -> float:
    finite = np.isfinite(scored.score)
    if not finite.any():
        return 0.0
    scores, steps = np.unique(scored.score[finite], return_inverse=True)
    cost_of_failing = np.bincount(steps, (_balanced(scored) * np.where(scored.is_right, 1, -1))[finite])
    step = int(np.argmin(np.round(np.cumsum(cost_of_failing) - cost_of_failing, 12)))
    if not step:
        return 0.0
    failing, passing = scores[step - 1 : step + 1].tolist()
    return next(short for short in _roundings(failing, passing) if failing < short <= passing)


def _roundings(low: float, high: float) -> Iterator[float]:
    """Numbers that are short to write come first."""
    yield from (round((low + high) / 2, digits) for digits in range(1, 16))
    yield high


def _predicted(columns: Sequence[Array], scored: Scored, folds: Sequence[Array]) -> Array:
    from sklearn.linear_model import LogisticRegression

    predicted = np.zeros(len(scored.score))
    for held in folds:
        standard = [_standard(column, column[~held]) for column in columns]
        if varying := [column for column in standard if column.any()]:
            features, known = np.column_stack(varying), scored.only(~held)
            # Balanced, since an intercept that follows each fold's share of wrong runs would rank the folds.
            weights = _balanced(known) * min(known.is_right.sum(), (~known.is_right).sum())
            model = LogisticRegression().fit(features[~held], known.is_right, sample_weight=weights)
            predicted[held] = model.decision_function(features[held])
    return predicted


def _standard(scores: Array, known: Array) -> Array:
    """A missing score is taken for the mean, so that skipping a run says nothing."""
    known = known[~np.isnan(known)]
    if not len(known) or known.min() == known.max():
        return np.zeros(len(scores))
    return np.asarray(np.nan_to_num((scores - known.mean()) / known.std()))
