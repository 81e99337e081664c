"""How often triage breaks its promise, and how often a risk is shown where nothing predicts truth. All is synthetic.

Run: python benchmarks/triage_promise.py
"""

import numpy as np
from scipy.special import expit

from recon_pipeline.stats.risk_fitting import Design, Labelled
from recon_pipeline.stats.risk_model import FOLDS, Features
from recon_pipeline.stats.risk_tests import grade_on_later_runs
from recon_pipeline.stats.runs import ALONE
from recon_pipeline.stats.triage import Risked, trade, widest

HISTORIES = 200
PRECISION = 0.9
MEASURES = 8


def draw(rng, runs, size=1.0, signal=1.5, base=-2.0, harder=0.0) -> tuple[Labelled, np.ndarray]:
    """With each run's true chance of being wrong. A group shares half of its features, and a hidden effect."""
    sizes = np.ceil(rng.lognormal(np.log(size), 1, runs)).astype(int) if size > 1 else np.ones(runs, int)
    group = rng.permutation(np.repeat(np.arange(runs), sizes)[:runs])
    values = (rng.normal(size=(runs, MEASURES)) + rng.normal(size=(runs, MEASURES))[group]) / np.sqrt(2)
    values[:, 0] += harder
    chance = expit(base + signal * values[:, 0] + rng.normal(size=runs)[group])
    features = [Features(dict(enumerate(row)), frozenset(), (), 0) for row in values.tolist()]
    return Labelled(features, rng.random(runs) < chance, np.ones(runs), group, group % FOLDS), chance


def by_review(rng, runs: Labelled) -> Labelled:
    """Labels of unequal weight: runs that look bad are five times as likely to be reviewed."""
    chance = np.array([1 if run.measures[0] > 0.5 else 0.2 for run in runs.features])
    kept = np.flatnonzero(rng.random(len(chance)) < chance)
    features = [runs.features[place] for place in kept]
    return Labelled(features, runs.is_wrong[kept], 1 / chance[kept], runs.group[kept], runs.fold[kept])


def history(rng, runs, size=1.0, signal=1.5, reviewed=False, ungrouped=False, **later) -> tuple[bool, float, bool]:
    """Whether there is a risk, the share that may skip review, and whether these are right less often than promised."""
    labels, _ = draw(rng, runs, size, signal)
    labels = by_review(rng, labels) if reviewed else labels
    if ungrouped:
        alone, folds = np.full(runs, ALONE), rng.integers(FOLDS, size=runs)
        labels = Labelled(labels.features, labels.is_wrong, labels.weight, alone, folds)
    design = Design(labels)
    test = grade_on_later_runs(design, np.arange(len(labels.features)))
    if not (test and test.beats_chance):
        return False, 0, False
    model, (future, chance) = design.model(), draw(rng, 10_000, 1, signal, **later)
    own, risk = (np.array(list(map(model.risk, one.features, one.fold))) for one in (labels, future))
    if not (step := widest(trade(Risked(own, ~labels.is_wrong, labels.weight, labels.group), risk[:500]), PRECISION)):
        return True, 0, False
    skipped = risk <= step.max_risk
    return True, skipped.mean(), 1 - chance[skipped].mean() < PRECISION


CASES = {
    "1,000 independent runs": {"runs": 1_000},
    "300 independent runs": {"runs": 300},
    "1,500 runs, groups of about 7": {"runs": 1_500, "size": 4},
    "3,000 runs, groups of about 33": {"runs": 3_000, "size": 20},
    "Grouped, and reviewed unequally": {"runs": 3_000, "size": 4, "reviewed": True},
    "Later runs are harder, and look it": {"runs": 1_500, "size": 4, "harder": 0.7},
    "Nothing predicts truth, grouped": {"runs": 1_500, "size": 4, "signal": 0},
    "Broken: groups of 33 with no `case`": {"runs": 3_000, "size": 20, "ungrouped": True},
    "Broken: later runs are worse, unseen": {"runs": 1_500, "size": 4, "base": -1.3},
}


def main() -> None:
    print("| Histories | Risk shown | Mean share skipped | Promise broken |\n|---|---|---|---|")
    for title, case in CASES.items():
        rng = np.random.default_rng(1)
        shown, share, broken = np.mean([history(rng, **case) for _ in range(HISTORIES)], axis=0)
        print(f"| {title} | {shown:.1%} | {share:.0%} | {broken:.1%} |", flush=True)


if __name__ == "__main__":
    main()
