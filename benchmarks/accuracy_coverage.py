"""How often the 95% interval for accuracy holds the truth, how often there is one, and how wide it is.

Run: python benchmarks/accuracy_coverage.py [HISTORIES]
Exits with 1 if any coverage is below 93%.
"""

import csv
import gzip
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from judge_auroc import judge
from labelled_runs import DATA, read_cases
from simulated_reviews import reviewed
from simulated_runs import FIRST_DAY, settled

from recon_pipeline.stats.accuracy import Sample, Weighed
from recon_pipeline.stats.estimates import Estimate
from recon_pipeline.stats.runs import ALONE, Runs, places_by

HISTORIES = int(sys.argv[1]) if sys.argv[1:] else 1_000
MIN_COVERAGE, MIN_ESTIMATES = 0.93, 100
RUNS, WINDOW = 4_000, 7
LARGEST_REPOSITORY = 500


class Population(NamedTuple):
    passes: np.ndarray
    is_right: np.ndarray
    groups: list[np.ndarray] | None = None
    draws: int = RUNS
    """Of groups, or else of runs, in one history."""


class Scheme(NamedTuple):
    """How a history gets its labels."""

    by_verdict: tuple[float, float] = (1, 1)
    """The chance of a label for a passing and a flagged run."""
    by_truth: tuple[float, float] = (1, 1)
    """Times this, for a right and a wrong run."""
    delays: tuple[float, float] = (1, 1)
    """The median in days, likewise."""
    representative: bool = False
    reviews: bool = False
    days: float = 14


SCHEMES = {
    "All": Scheme(delays=(1e-4, 1e-4)),
    "Flagged first": Scheme((0.15, 0.6), representative=True),
    "Bad news first": Scheme(delays=(3, 0.2)),
    "Good news first": Scheme(delays=(0.2, 3)),
    "First day": Scheme((0.95, 0.95), delays=(0.01, 0.03), days=1),
    "Fewer if wrong": Scheme(by_truth=(0.98, 0.8)),
    "Fewer if right": Scheme(by_truth=(0.85, 0.98)),
    "Thumbs": Scheme(by_truth=(0.04, 0.16)),
    "Thumbs, reviews": Scheme(by_truth=(0.04, 0.16), reviews=True),
    "Praise, reviews": Scheme(by_truth=(0.16, 0.04), reviews=True),
}


def synthetic(passed_right: int, passed_wrong: int, flagged_right: int, flagged_wrong: int) -> Population:
    kinds = [(True, True), (True, False), (False, True), (False, False)]
    return Population(*np.repeat(kinds, [passed_right, passed_wrong, flagged_right, flagged_wrong], axis=0).T)


def in_groups(passes: list[bool], is_right: list[bool], names: list[str], most: int | None = None) -> Population:
    groups = [places[:most] for _, places in places_by(np.unique(names, return_inverse=True)[1])]
    return Population(np.array(passes), np.array(is_right), groups, len(groups))


def judged(name: str, check: str) -> Population:
    rows = judge(check, read_cases(name))
    return in_groups(*zip(*((not row.failed, row.case.is_right, row.case.group) for row in rows), strict=True))


def pull_requests(most: int | None) -> Population:
    with gzip.open(DATA / "agent_prs/prs.csv.gz", "rt") as file:
        rows = [row for row in csv.DictReader(file) if row["outcome_at"]]
    return in_groups([True] * len(rows), [row["outcome"] == "merged" for row in rows], [r["repo"] for r in rows], most)


def populations() -> Iterator[tuple[str, Population]]:
    usual = synthetic(800, 50, 50, 100)
    yield "synthetic", usual
    yield "synthetic, nearly all right", synthetic(960, 10, 20, 10)
    yield "synthetic, 200 runs", usual._replace(draws=200)
    tries = np.random.default_rng(0).geometric(np.where(usual.is_right, 0.8, 0.25))
    yield "synthetic, with retries", usual._replace(groups=list(map(np.full, tries, range(len(tries)))), draws=600)
    if not DATA.is_dir():
        print("The real labels are left out: there is no ../shared/data.", file=sys.stderr)
        return
    yield "ragtruth, 173 documents", judged("ragtruth", "lexical_grounding")
    yield "rct_extraction, 66 documents", (trials := judged("rct_extraction", "values_in_source"))
    yield "rct_extraction, 10 documents", trials._replace(draws=10)
    yield "tau_airline, 30 tasks", judged("tau_airline", "tool_errors")
    yield (
        f"agent_prs, 300 repositories of 1 to {LARGEST_REPOSITORY}",
        pull_requests(LARGEST_REPOSITORY)._replace(draws=300),
    )


def history(population: Population, scheme: Scheme, chance: np.random.Generator) -> Runs:
    if population.groups:
        drawn = [population.groups[one] for one in chance.integers(len(population.groups), size=population.draws)]
        rows, group = np.concatenate(drawn), np.repeat(np.arange(len(drawn)), list(map(len, drawn)))
    else:
        rows, group = chance.integers(len(population.passes), size=population.draws), None
    passes, is_right, size = population.passes[rows], population.is_right[rows], len(rows)
    is_labelled = chance.random(size) < np.where(passes, *scheme.by_verdict) * np.where(is_right, *scheme.by_truth)
    delay = np.minimum(np.where(is_right, *scheme.delays) * chance.lognormal(0, 0.8, size), WINDOW)
    start, delay = chance.uniform(0, scheme.days, size), np.where(is_labelled, delay, np.inf)
    runs = settled(start, is_right, delay, WINDOW, passes, group, scheme.representative).as_of(FIRST_DAY + scheme.days)
    return reviewed(runs, is_right[runs.position], chance).runs if scheme.reviews else runs


def measure(population: Population, scheme: Scheme, count_groups: bool = True) -> tuple[float, str]:
    """The coverage, and a cell of the table."""
    chance = np.random.default_rng(0)
    truth = population.is_right[np.concatenate(population.groups) if population.groups else slice(None)].mean()
    given: list[Estimate] = []
    for _ in range(HISTORIES):
        runs = history(population, scheme, chance)
        runs = runs if count_groups else replace(runs, group=np.full(len(runs), ALONE))
        given += filter(None, [Sample(Weighed.of(runs)).accuracy])
    if not given:
        return 1, "none"
    coverage = np.mean([one.low <= truth <= one.high for one in given])
    width = 100 * np.mean([one.high - one.low for one in given])
    none = f", {1 - len(given) / HISTORIES:.0%} none" if len(given) < 0.995 * HISTORIES else ""
    return coverage if len(given) >= MIN_ESTIMATES else 1, f"{100 * coverage:.1f} ({width:.0f}{none})"


def main() -> None:
    print(f"| Runs | {' | '.join(SCHEMES)} | All, groups ignored |\n|---{'|---' * (len(SCHEMES) + 1)}|")
    lowest = 1.0
    for name, population in populations():
        cells = [measure(population, scheme) for scheme in SCHEMES.values()]
        ignored = measure(population, SCHEMES["All"], count_groups=False)[1] if population.groups else "–"
        print(f"| {name} | {' | '.join(cell for _, cell in cells)} | {ignored} |", flush=True)
        lowest = min(lowest, *(coverage for coverage, _ in cells))
    if DATA.is_dir():
        whole = measure(pull_requests(None)._replace(draws=300), SCHEMES["All"])[1]
        print(f"\nagent_prs with its largest repository whole, which most histories do not draw: {whole}")
    untrue = measure(synthetic(800, 50, 50, 100), SCHEMES["Thumbs"]._replace(representative=True))[1]
    print(f"Thumbs that are wrongly declared representative: {untrue}")
    sys.exit(bool(lowest < MIN_COVERAGE))


if __name__ == "__main__":
    main()
