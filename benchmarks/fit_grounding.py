"""Fit the WEIGHTS and MIN of `lexical_grounding` on two thirds of RAGTruth's documents, and test them on the rest.

Run: python benchmarks/fit_grounding.py
"""

import zlib
from typing import NamedTuple

import numpy as np
from labelled_runs import Case, auroc, read_cases
from scipy.optimize import minimize

from recon_pipeline.evaluators.lexical_grounding import Findings, examine, score

FOLDS = 10
RESAMPLES = 2_000
MAX_FALSE_ALARMS = 0.08
"""The target on new documents is 10%, and they vary."""
THRESHOLDS = np.arange(1, 51) / 100
TASKS = ("qa", "summary")


class Answer(NamedTuple):
    findings: Findings
    is_right: bool
    document: str
    task: str


class Scored(NamedTuple):
    answer: Answer
    score: float
    failed: bool


def examined(case: Case) -> Answer:
    findings = examine(case.needs["answer"], case.needs["context"], case.needs["question"])
    return Answer(findings, case.is_right, case.group, case.needs["metadata"]["task"])


def is_held_out(document: str) -> bool:
    return zlib.crc32(document.encode()) % 3 == 0


def fit_weights(answers: list[Answer]) -> tuple[float, ...]:
    """Ridge logistic regression. Both classes weigh the same, whatever this set's error rate."""
    features = np.array([(1, *answer.findings.features) for answer in answers])
    labels = np.array([answer.is_right for answer in answers])
    signs = np.where(labels, 1, -1)
    balance = 0.5 / np.where(labels, labels.mean(), 1 - labels.mean())

    def loss(weights: np.ndarray) -> float:
        return float(balance @ np.logaddexp(0, -signs * (features @ weights)) + weights[1:] @ weights[1:] / 2)

    return tuple(round(float(weight), 2) for weight in minimize(loss, np.zeros(features.shape[1])).x)


def resampled_rates(failed: np.ndarray, documents: list[str]) -> np.ndarray:
    """The mean of `failed`, which has a row for each answer, in each bootstrap draw of whole documents."""
    names, document_of = np.unique(documents, return_inverse=True)
    draws = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), RESAMPLES)
    copies = draws[:, document_of].astype(float)
    return copies / copies.sum(axis=1, keepdims=True) @ failed


def fit_threshold(answers: list[Answer], weights: tuple[float, ...]) -> float:
    """The highest at which each task's false alarms are within the limit, with 95% confidence."""
    is_safe = np.ones(len(THRESHOLDS), bool)
    for task in TASKS:
        right = [answer for answer in answers if answer.is_right and answer.task == task]
        failed = np.less.outer([score(answer.findings, weights) for answer in right], THRESHOLDS)
        rates = resampled_rates(failed, [answer.document for answer in right])
        is_safe &= np.quantile(rates, 0.95, axis=0) <= MAX_FALSE_ALARMS
    return float(THRESHOLDS[is_safe].max())


def scored(answers: list[Answer], fitted_on: list[Answer]) -> list[Scored]:
    weights = fit_weights(fitted_on)
    threshold = fit_threshold(fitted_on, weights)
    return [Scored(answer, value := score(answer.findings, weights), value < threshold) for answer in answers]


def cross_validated(answers: list[Answer]) -> list[Scored]:
    documents = sorted({answer.document for answer in answers})
    rows = []
    for fold in (set(documents[start::FOLDS]) for start in range(FOLDS)):
        rows += scored([a for a in answers if a.document in fold], [a for a in answers if a.document not in fold])
    return rows


def failures(rows: list[Scored]) -> str:
    failed = np.array([row.failed for row in rows])
    low, high = np.quantile(resampled_rates(failed, [row.answer.document for row in rows]), [0.025, 0.975])
    return f"{failed.sum()}/{len(rows)}, {failed.mean():.1%} ({100 * low:.0f}–{100 * high:.0f})"


def report(title: str, every: list[Scored]) -> None:
    for task in ("all", *TASKS):
        rows = [row for row in every if task in ("all", row.answer.task)]
        right, wrong = ([row for row in rows if row.answer.is_right == label] for label in (True, False))
        figure = auroc([row.score for row in rows], [row.answer.is_right for row in rows])
        print(f"| {title} | {task} | {failures(right)} | {failures(wrong)} | {figure:.3f} |")


def main() -> None:
    answers = list(map(examined, read_cases("ragtruth")))
    fitting = [answer for answer in answers if not is_held_out(answer.document)]
    weights = fit_weights(fitting)
    print(f"MIN = {fit_threshold(fitting, weights)}\nWEIGHTS = {weights}\n")
    print("| Documents | Task | Grounded answers failed (95%) | Ungrounded answers failed (95%) | AUROC |")
    print("|---" * 5 + "|")
    report("Held out", scored([answer for answer in answers if is_held_out(answer.document)], fitting))
    report("Cross-validated", cross_validated(answers))


if __name__ == "__main__":
    main()
