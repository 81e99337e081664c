"""How often the intervals of `recon try` hold, and how often it calls two equally good checks different.

Run: python benchmarks/try_error_rates.py
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from recon_pipeline.risk.trying.sampling import Labels
from recon_pipeline.stats.check_quality import Scored, has_enough
from recon_pipeline.stats.estimates import Estimate
from recon_pipeline.stats.held_out import added_by, best_threshold
from recon_pipeline.stats.paired_checks import difference
from recon_pipeline.stats.runs import ALONE

HISTORIES, FITTED = 1_000, 200
OLD, BETTER = 1.0, 1.5
"""How far a check puts right runs above wrong ones, in standard deviations: AUROC 0.76 and 0.86."""
ALIKE, SHARED = 0.5, 0.5
"""The share of a check's noise that the other has too, and that the runs of a group have in common."""


class Traffic(NamedTuple):
    runs: int = 600
    group_size: int = 1
    is_grouping_known: bool = True
    is_binary: bool = False
    labelled_passing: float = 1
    """The share of the runs that the old check passes which have truth."""
    is_weighed: bool = True
    paid_for: int | None = None


TRAFFIC = {
    "600 independent runs": Traffic(),
    "80 independent runs": Traffic(80),
    "100 groups of 6": Traffic(group_size=6),
    "15 groups of 40": Traffic(group_size=40),
    "pass or fail only, groups of 6": Traffic(group_size=6, is_binary=True),
    "a tenth of passing runs reviewed": Traffic(1_500, 6, labelled_passing=0.1),
    "capped at 100 of 600 runs": Traffic(group_size=6, paid_for=100),
    "broken: groups of 40 not declared": Traffic(group_size=40, is_grouping_known=False),
    "broken: truth mostly for failed runs, no estimate": Traffic(1_500, 6, labelled_passing=0.1, is_weighed=False),
}


def history(traffic: Traffic, strength: float, rng: np.random.Generator) -> tuple[Scored, Scored]:
    group = np.arange(traffic.runs) // traffic.group_size

    def noise() -> np.ndarray:
        shared, own = rng.normal(size=group[-1] + 1)[group], rng.normal(size=len(group))
        return np.sqrt(SHARED) * shared + np.sqrt(1 - SHARED) * own

    is_right, common = noise() > ndtri(0.25), np.sqrt(ALIKE) * noise()
    new, old = (ndtr(gap * (is_right - 0.5) + common + np.sqrt(1 - ALIKE) * noise()) for gap in (strength, OLD))
    chance = np.where(old >= 0.5, traffic.labelled_passing, 1)
    weight = (rng.random(len(group)) < chance) / (chance if traffic.is_weighed else 1)
    if traffic.paid_for:
        ids = np.char.add(f"{rng.random()} ", np.arange(len(group)).astype(str)).astype(object)
        labels = Labels.ordered(ids, is_right, np.arange(len(group)), weight, weight)
        weight[labels.group] = labels.weights(traffic.paid_for)
    known = group if traffic.is_grouping_known and traffic.group_size > 1 else np.full(len(group), ALONE)

    def scored(score: np.ndarray) -> Scored:
        shown = np.round(score) if traffic.is_binary else score
        return Scored(shown, score >= 0.5, is_right, weight, known).only(weight > 0)

    return scored(new), scored(old)


def holds(interval: Estimate, truth: float) -> bool:
    return interval.low <= truth <= interval.high


def paired(traffic: Traffic, rng: np.random.Generator) -> dict[str, list[bool]]:
    seen, spread = defaultdict(list), 2 if traffic.is_binary else np.sqrt(2)
    gain, fewer = ndtr(BETTER / spread) - ndtr(OLD / spread), ndtr(-BETTER / 2) - ndtr(-OLD / 2)
    for _ in range(HISTORIES):
        if has_enough((pair := history(traffic, BETTER, rng))[0].is_right):
            found = difference(*pair)
            seen["AUROC holds"].append(holds(found.auroc, gain))
            seen["false passes hold"].append(holds(found.false_pass, fewer))
            seen["false alarms hold"].append(holds(found.false_alarm, fewer))
            seen["better is found"].append(found.finding == "better")
        if has_enough((pair := history(traffic, OLD, rng))[0].is_right):
            seen["equal called different"].append(difference(*pair).finding in ("better", "worse"))
    return seen


def fitted(traffic: Traffic, rng: np.random.Generator) -> dict[str, list[float]]:
    """A threshold's quoted errors against its true ones, and what a check adds that knows nothing new."""
    seen = defaultdict(list)
    for _ in range(FITTED):
        new, old = history(traffic, OLD, rng)
        if not has_enough(old.is_right) or not (best := best_threshold(old)):
            continue
        false_pass, false_alarm = 1 - ndtr(ndtri(best.min) + OLD / 2), ndtr(ndtri(best.min) - OLD / 2)
        passed = old.score >= best.min
        on_the_same_runs = passed[~old.is_right].mean() + 1 - passed[old.is_right].mean()
        seen["quoted - true errors"].append(
            best.false_pass.estimate + best.false_alarm.estimate - false_pass - false_alarm
        )
        seen["without holding out"].append(on_the_same_runs - false_pass - false_alarm)
        seen["its false passes hold"].append(holds(best.false_pass, false_pass))
        seen["its false alarms hold"].append(holds(best.false_alarm, false_alarm))
        copy = new._replace(score=old.score + rng.normal(0, 0.2, len(old.score)))
        if added := added_by(copy, [old.score]):
            seen["a noisy copy is said to add"].append(added.gain.low > 0)
    return seen


if __name__ == "__main__":
    for measure, names in ((paired, list(TRAFFIC)), (fitted, list(TRAFFIC)[1:4])):
        for name in names:
            results = measure(TRAFFIC[name], np.random.default_rng(1))
            print(
                f"{name}: " + ", ".join(f"{what} {np.mean(values):.1%}" for what, values in results.items()), flush=True
            )
