"""How often the 95% interval for accuracy holds the truth, beside that of the plain mean of the labels.

Run: python benchmarks/accuracy_coverage.py
Exits with 1 if any coverage is below 93%.
"""

import csv
import sys
from collections import Counter
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

import numpy as np
from judge_auroc import judge
from labelled_runs import DATA, read_cases

from recon_pipeline.stats.accuracy import Cell, Sample, strata_with_review_sample
from recon_pipeline.stats.estimates import Estimate, exact_rate

HISTORIES = 1_000
MIN_COVERAGE = 0.93
DAYS, WINDOW = 14, 7
REAL_JUDGES = {
    "ragtruth": "lexical_grounding",
    "rct_extraction": "values_in_source",
    "tau_airline": "tool_errors",
    "tau_retail": "tool_errors",
}


class Scheme(NamedTuple):
    """How a history gets its labels."""

    runs: int = 4_000
    passing: float = 0.1
    flagged: float = 0.1
    """The chance of a label, by verdict."""
    bad_news_first: bool = False
    complaints: bool = False
    """Only wrong runs get a label, and reviewers answer 70% of a random sample that varies from day to day."""


SCHEMES = {
    "uniform labels": Scheme(),
    "flagged first": Scheme(passing=0.05, flagged=0.5),
    "bad news first": Scheme(passing=1, flagged=1, bad_news_first=True),
    "both": Scheme(passing=0.05, flagged=0.5, bad_news_first=True),
    "small sample": Scheme(runs=200, passing=0.25, flagged=0.5),
    "complaints and reviews": Scheme(passing=0.3, flagged=0.3, complaints=True),
}


def synthetic(passed_right: int, passed_wrong: int, flagged_right: int, flagged_wrong: int) -> np.ndarray:
    """Rows of (passes, is right)."""
    kinds = [(True, True), (True, False), (False, True), (False, False)]
    return np.repeat(kinds, [passed_right, passed_wrong, flagged_right, flagged_wrong], axis=0)


def populations() -> Iterator[tuple[str, np.ndarray]]:
    yield "synthetic", synthetic(800, 50, 50, 100)
    yield "synthetic, nearly all right", synthetic(960, 10, 20, 10)
    if not DATA.is_dir():
        print("The real labels are left out: there is no ../shared/data.", file=sys.stderr)
        return
    for name, check in REAL_JUDGES.items():
        yield name, np.array([(not row.failed, row.case.is_right) for row in judge(check, read_cases(name))])
    with (DATA / "judge_vs_human" / "labels.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    agrees = [[row["judge_gpt35"] == row[other] for other in ("judge_pandalm", "human_majority")] for row in rows]
    yield "judge_vs_human", np.array(agrees)


def history(population: np.ndarray, scheme: Scheme, chance: np.random.Generator) -> list[Cell]:
    passes, right = population[chance.integers(len(population), size=scheme.runs)].T
    age = chance.uniform(0, DAYS, scheme.runs)
    delay = WINDOW * chance.random(scheme.runs)
    if scheme.bad_news_first:
        delay = np.where(right, WINDOW, delay / WINDOW)
    labelled = (chance.random(scheme.runs) < np.where(passes, scheme.passing, scheme.flagged)) & (delay <= age)
    represents = np.zeros(scheme.runs)
    if scheme.complaints:
        labelled &= ~right
        cohort = age.astype(int) * 2 + passes
        sampled = chance.random(scheme.runs) < chance.uniform(0.04, 0.2, 2 * DAYS)[cohort]
        answered = sampled & ~labelled & (chance.random(scheme.runs) < 0.7)
        waiting, answers = (np.bincount(cohort[runs], minlength=2 * DAYS) for runs in (~labelled, answered))
        represents[answered] = waiting[cohort[answered]] / answers[cohort[answered]] - 1
        labelled |= answered
    alike = Counter(
        zip(*(column.tolist() for column in (passes, right, labelled, represents, age > WINDOW)), strict=True)
    )
    return [
        Cell("pass" if passed else "fail", is_right if known else None, runs, weight, "closed" if closed else "open")
        for (passed, is_right, known, weight, closed), runs in alike.items()
    ]


def mean_of_labels(cells: list[Cell]) -> Estimate:
    labelled = [cell for cell in cells if cell.is_right is not None]
    return exact_rate(sum(cell.runs for cell in labelled if cell.is_right), sum(cell.runs for cell in labelled))


def coverage(rates: list[Estimate], truth: float) -> float:
    return fmean(rate.low <= truth <= rate.high for rate in rates)


def bias(rates: list[Estimate], truth: float) -> str:
    return f"{100 * (fmean(rate.estimate for rate in rates) - truth):+.1f}"


def main() -> None:
    print(
        "| Runs (accuracy) | Labels | Estimates | Coverage | Bias | Width | Plain mean: coverage | Plain mean: bias |"
    )
    print("|---|---|---|---|---|---|---|---|")
    lowest = 1.0
    for name, population in populations():
        truth = population[:, 1].mean()
        for title, scheme in SCHEMES.items():
            chance = np.random.default_rng(0)
            histories = [history(population, scheme, chance) for _ in range(HISTORIES)]
            ours = [rate for cells in histories if (rate := Sample(cells, strata_with_review_sample(cells)).accuracy)]
            plain = list(map(mean_of_labels, histories))
            lowest = min(lowest, coverage(ours, truth))
            print(
                f"| {name} ({truth:.0%}) | {title} | {len(ours):,} | {coverage(ours, truth):.1%} | {bias(ours, truth)} "
                f"| {100 * fmean(rate.high - rate.low for rate in ours):.1f} "
                f"| {coverage(plain, truth):.1%} | {bias(plain, truth)} |"
            )
    sys.exit(lowest < MIN_COVERAGE)


if __name__ == "__main__":
    main()
