"""What it gains and costs that review picks lean towards risky runs: wrong runs found, the interval, and the alerts.

Run: python benchmarks/review_yield.py [HISTORIES]
Exits with 1 if a coverage is below 93%, but for even picks that reviewers choose among.
`compare` takes real risks and labels.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit
from simulated_reviews import ANSWERED, reviewed
from simulated_runs import FIRST_DAY, settled

from recon_pipeline.stats.accuracy import Sample, Weighed
from recon_pipeline.stats.contrast import contrast
from recon_pipeline.stats.forecast import Forecaster
from recon_pipeline.stats.rises import rise_in_disagreement
from recon_pipeline.stats.runs import PASSING, Runs, places_by

MIN_COVERAGE = 0.93
DAYS, WINDOW, RUNS = 14, 7, 4_000
BEFORE, WATCHED, A_DAY = 28, 28, 285
SEPARATION = 1.19
"""Between the scores of right and wrong runs, for an AUROC of 0.8."""


class Traffic(NamedTuple):
    risk: np.ndarray
    is_wrong: np.ndarray
    group: np.ndarray | None = None
    passes: np.ndarray | bool = True


class Setting(NamedTuple):
    runs: int = RUNS
    labelled: float = 0
    """By a representative source."""
    answered: tuple[float, float] = (ANSWERED, ANSWERED)
    """Of the picks with a low risk for their verdict, and of those in its riskiest quarter."""


class Result(NamedTuple):
    wrong_picks: float
    """Of 100 picks."""
    coverage: float
    width: float
    bias: float
    estimates: int

    def __str__(self) -> str:
        return f"{self.wrong_picks:.1f} / {self.coverage:.1%} ({100 * self.width:.0f}, {100 * self.bias:+.1f})"


def synthetic(chance: np.random.Generator, size: int, wrong=0.15, flags=(0.67, 0.06), group_size=1) -> Traffic:
    """`flags` are the shares of wrong and of right runs that fail a check. Half of a group's runs share one fate."""
    group = np.arange(size) // group_size
    is_wrong = np.where(chance.random(size) < 0.5, chance.random(size)[group], chance.random(size)) < wrong
    passes = chance.random(size) > np.where(is_wrong, *flags)
    by_verdict = np.where(passes, is_wrong[passes].mean(), is_wrong[~passes].mean() if flags[0] else 0.5)
    score = chance.normal(SEPARATION * is_wrong)
    risk = expit(logit(by_verdict) + SEPARATION * (score - SEPARATION / 2))
    return Traffic(risk, is_wrong, group if group_size > 1 else None, passes)


def _resampled(traffic: Traffic, size: int, chance: np.random.Generator) -> Iterator[Traffic]:
    """By whole groups, and never more of them than there are."""
    passes, groups = np.broadcast_to(traffic.passes, len(traffic.risk)), []
    if traffic.group is not None:
        groups = [places for _, places in places_by(np.unique(traffic.group, return_inverse=True)[1])]
    while True:
        if groups:
            count = min(len(groups), round(size * len(groups) / len(passes)))
            drawn = [groups[one] for one in chance.integers(len(groups), size=count)]
            rows, group = np.concatenate(drawn), np.repeat(np.arange(count), list(map(len, drawn)))
        else:
            rows, group = chance.integers(len(passes), size=size), None
        yield Traffic(traffic.risk[rows], traffic.is_wrong[rows], group, passes[rows])


def measure(traffic: Traffic, leans: bool, setting: Setting, histories: int) -> Result:
    chance, truth = np.random.default_rng(0), 1 - traffic.is_wrong.mean()
    found, given = [], []
    for _, one in zip(range(histories), _resampled(traffic, setting.runs, chance), strict=False):
        size = len(one.risk)
        delay = np.where(chance.random(size) < setting.labelled, 2.0, np.inf)
        start = chance.uniform(0, DAYS, size)
        runs = settled(start, ~one.is_wrong, delay, WINDOW, one.passes, one.group, setting.labelled > 0)
        risk, is_wrong, is_risky = one.risk[runs.position], one.is_wrong[runs.position], np.zeros(size, bool)
        for _, places in places_by(runs.stratum == PASSING):
            is_risky[places] = risk[places] > np.nanquantile(risk[places], 0.75)
        answered = np.where(is_risky, *setting.answered[::-1])
        runs, picks = reviewed(runs, ~is_wrong, chance, risk if leans else None, answered)
        found.append(is_wrong[picks].mean())
        given += filter(None, [Sample(Weighed.of(runs)).accuracy])
    low, estimate, high = np.array([(one.low, one.estimate, one.high) for one in given]).reshape(-1, 3).T
    coverage = np.mean((low <= truth) & (truth <= high))
    return Result(100 * np.mean(found), coverage, np.mean(high - low), np.mean(estimate) - truth, len(given))


def compare(risk, is_wrong, group=None, passes=True, runs=RUNS, histories=1_000) -> tuple[Result, Result]:
    """Even picks and leaning ones, for held-out risks with their labels. Each name in `group` is one group."""
    traffic = Traffic(np.asarray(risk, float), np.asarray(is_wrong, bool), group, passes)
    even, leaning = (measure(traffic, leans, Setting(runs), histories) for leans in (False, True))
    return even, leaning


def two_months(chance: np.random.Generator, leans: bool, more_wrong: float) -> tuple[Runs, np.ndarray]:
    """Reviews are the only truth. A model comes into force after BEFORE days, and any rise begins then."""
    start = np.sort(chance.uniform(0, BEFORE + WATCHED, (BEFORE + WATCHED) * A_DAY))
    traffic = synthetic(chance, len(start), 0.15 + more_wrong * (start >= BEFORE), (0, 0))
    runs = settled(start, ~traffic.is_wrong, np.full(len(start), np.inf), WINDOW)
    risks = np.where(start >= BEFORE, traffic.risk, np.nan) if leans else None
    return reviewed(runs, ~traffic.is_wrong, chance, risks).runs, traffic.is_wrong


def alerts(months: int, leans: bool, counts_all: bool = False) -> str:
    chance, alarms, blamed, errors = np.random.default_rng(0), [0, 0], 0, []
    began = FIRST_DAY + BEFORE
    for _ in range(months):
        for has_risen in (False, True):
            runs, is_wrong = two_months(chance, leans, 0.15 * has_risen)
            if counts_all:
                runs = replace(runs, arrivals=tuple(replace(one, is_leaned=None) for one in runs.arrivals))
            alarms[has_risen] += any(rise_in_disagreement(runs.as_of(began + day)) for day in range(2, WATCHED + 1, 2))
            if not has_risen:
                found = contrast(runs.between(began), runs.between(0, began))
                blamed += bool(found and found.trend == "worse")
                then = runs.as_of(began + WINDOW)
                said = Forecaster(Weighed.of(then)).forecast(waiting := then[then.is_waiting])
                errors.append(said.right.estimate - 1 + is_wrong[waiting.position].mean())
    return f"{alarms[False]} | {blamed} | {100 * np.mean(errors):+.1f} | {alarms[True]}"


def main(histories: int = 1_000) -> None:
    chance, lowest = np.random.default_rng(1), 1.0
    usual = synthetic(chance, 200_000)
    rows = {
        "No check fails": (synthetic(chance, 200_000, flags=(0, 0)), Setting()),
        "Checks flag two thirds of wrong runs": (usual, Setting()),
        "The same, in groups of 10": (synthetic(chance, 200_000, group_size=10), Setting()),
        "The same, 600 runs": (usual, Setting(600)),
        "The same, 600 runs, half with representative labels": (usual, Setting(600, labelled=0.5)),
        "The same, 90% of risky picks answered and 40% of others": (usual, Setting(answered=(0.4, 0.9))),
    }
    print("| Runs | Even picks | Good model | Useless model | Inverted model |\n|---|---|---|---|---|")
    for name, (traffic, setting) in rows.items():
        models = (traffic.risk, chance.permutation(traffic.risk), 1 - traffic.risk)
        cells = [measure(traffic, False, setting, histories)]
        cells += [measure(traffic._replace(risk=risk), True, setting, histories) for risk in models]
        print(f"| {name} | {' | '.join(map(str, cells))} |", flush=True)
        # Without a model, nothing can make up for reviewers who choose.
        held = cells if setting.answered[0] == setting.answered[1] else cells[1:]
        lowest = min(lowest, *(cell.coverage for cell in held))
    months = histories // 10
    print(f"\n| Picks, in {months} months | False alerts | Called worse | Forecast's bias | Rises found |")
    print("|---|---:|---:|---:|---:|")
    kinds = {"Even": (False,), "Leaning, the even part compared": (True,), "Leaning, all compared": (True, True)}
    for name, kind in kinds.items():
        print(f"| {name} | {alerts(months, *kind)} |", flush=True)
    sys.exit(bool(lowest < MIN_COVERAGE))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
