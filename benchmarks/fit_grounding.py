"""Fit the WEIGHTS of `lexical_grounding` on RAGTruth, and cross-validate them over documents.

Run: python benchmarks/fit_grounding.py
"""

import zlib

import numpy as np
from labelled_runs import auroc, read_cases
from scipy.optimize import minimize

from recon_pipeline.evaluators.lexical_grounding import Findings, examine, score

FOLDS = 10


def fit(findings: list[Findings], is_right: list[bool]) -> tuple[float, ...]:
    """Ridge logistic regression. Both classes weigh the same, whatever this set's error rate."""
    features = np.array([(1, *found.features) for found in findings])
    labels = np.array(is_right)
    signs = np.where(labels, 1, -1)
    balance = 0.5 / np.where(labels, labels.mean(), 1 - labels.mean())

    def loss(weights: np.ndarray) -> float:
        return float(balance @ np.logaddexp(0, -signs * (features @ weights)) + weights[1:] @ weights[1:] / 2)

    return tuple(round(float(weight), 2) for weight in minimize(loss, np.zeros(features.shape[1])).x)


def main() -> None:
    cases = read_cases("ragtruth")
    findings = [examine(case.needs["answer"], case.needs["context"], case.needs["question"]) for case in cases]
    labels = [case.is_right for case in cases]
    groups = sorted({case.group for case in cases})
    folds = [groups.index(case.group) % FOLDS for case in cases]

    def fit_on(chosen: list[int]) -> tuple[float, ...]:
        return fit([findings[index] for index in chosen], [labels[index] for index in chosen])

    weights = [fit_on([index for index, other in enumerate(folds) if other != fold]) for fold in range(FOLDS)]
    scores = [score(found, weights[fold]) for found, fold in zip(findings, folds, strict=True)]
    print(f"WEIGHTS = {fit(findings, labels)}")
    print(f"AUROC, {FOLDS}-fold over {len(groups)} documents: {auroc(scores, labels):.3f}")

    # The features were chosen on two thirds of the documents, without looking at these.
    held_out = [index for index, case in enumerate(cases) if zlib.crc32(case.group.encode()) % 3 == 0]
    others = fit_on(sorted(set(range(len(cases))) - set(held_out)))
    figure = auroc([score(findings[index], others) for index in held_out], [labels[index] for index in held_out])
    print(f"AUROC, {len(held_out)} answers held out from the choice of features: {figure:.3f}")


if __name__ == "__main__":
    main()
