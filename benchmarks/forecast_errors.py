"""`forecast` against what came, on the real delays of agent_prs and on synthetic traffic that breaks its assumptions.

Run: python benchmarks/forecast_errors.py
"""

import csv
import gzip
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
from labelled_runs import DATA
from simulated_runs import FIRST_DAY, settled

from recon_pipeline.stats.accuracy import Weighed
from recon_pipeline.stats.forecast import Forecaster, shown
from recon_pipeline.stats.runs import RIGHT, UNKNOWN, Runs

WINDOW, HISTORIES = 14, 200
Case = tuple[Runs, float]
"""What was known, and the share of its waiting runs that turned out right."""


def pull_requests(days: range, waiting_days: int) -> Iterator[Case]:
    """Each agent on each day: four weeks of closed windows, and its latest days of open ones."""
    with gzip.open(DATA / "agent_prs/prs.csv.gz", "rt") as file:
        rows = list(csv.DictReader(file))

    def in_days(text: str) -> float:
        return (datetime.fromisoformat(text) - datetime(2025, 1, 1, tzinfo=UTC)) / timedelta(days=1) if text else np.inf

    for agent in sorted({row["agent"] for row in rows}):
        own = [row for row in rows if row["agent"] == agent]
        start, end = (np.array([in_days(row[name]) for row in own]) for name in ("created_at", "outcome_at"))
        merged, repos = np.array([row["outcome"] == "merged" for row in own]), [row["repo"] for row in own]
        delay = np.where(end - start <= WINDOW, end - start, np.inf)
        runs = settled(start, merged, delay, group=np.unique(repos, return_inverse=True)[1], representative=True)
        for day in days:
            age = FIRST_DAY + day - runs.start
            new, old = (age > 0) & (age <= waiting_days), (age > WINDOW) & (age <= 3 * WINDOW)
            decided = runs.truth[new & (runs.truth != UNKNOWN)]
            if len(decided) >= 40 and np.count_nonzero(runs.truth[old] != UNKNOWN) >= 100:
                yield runs[new | old].as_of(FIRST_DAY + day), np.mean(decided == RIGHT)


def synthetic(wrong_lately=0.15, faster=1, late=0, medians=(3, 0.7), events=False) -> Iterator[Case]:
    """300 runs a day for six weeks, 15% wrong until the last five days. `medians` are for right and wrong truth."""
    chance = np.random.default_rng(0)
    for _ in range(HISTORIES):
        start = chance.uniform(0, 42, 42 * 300)
        is_right = chance.random(len(start)) > np.where(start > 37, wrong_lately, 0.15)
        delay = np.minimum(np.where(is_right, *medians) * chance.lognormal(0, 0.8, len(start)), 13.9)
        runs = settled(start, is_right, delay / np.where(start > 37, faster, 1), events=events)
        known = runs.as_of(FIRST_DAY + 42)
        if late:
            [source] = known.arrivals
            age = np.maximum(source.age - late, 0)
            says = np.where(source.delay <= age, source.says, UNKNOWN)
            delivered = replace(source, says=says, delay=np.where(says == UNKNOWN, np.inf, source.delay), age=age)
            truth = np.where(known.is_waiting, says, known.truth)
            known = replace(known, arrivals=(delivered,), truth=truth)
        yield known, np.mean(runs.truth[known.is_waiting] == RIGHT)


def report(title: str, cases: Iterator[Case]) -> None:
    said = [(shown(Forecaster(Weighed.of(runs)).forecast(runs[runs.is_waiting])), truth) for runs, truth in cases]
    given = [(one, truth) for one, truth in said if one]
    error = 100 * np.mean([abs(one.estimate - truth) for one, truth in given])
    held = np.mean([one.low <= truth <= one.high for one, truth in given])
    width = 100 * np.median([one.high - one.low for one, _ in given])
    print(f"| {title} | {len(given)} of {len(said)} | {error:.1f} | {held:.1%} | {width:.1f} |", flush=True)


def main() -> None:
    print("| Runs | Forecasts | Mean error, points | Interval held | Median width, points |\n|---|---:|---:|---:|---:|")
    if DATA.is_dir():
        report("agent_prs to 29 May, last 3 days", pull_requests(range(60, 149), 3))
        report("agent_prs from 30 May (held out), last 3 days", pull_requests(range(149, 196), 3))
        report("agent_prs from 30 May (held out), all 14 days", pull_requests(range(149, 196), 14))
    report("Steady, bad news first", synthetic())
    report("15% to 30% wrong, bad news first", synthetic(0.3))
    report("15% to 30% wrong, good news first", synthetic(0.3, medians=(0.7, 3)))
    report("15% to 30% wrong, events", synthetic(0.3, events=True))
    report("Steady, the source three days late", synthetic(late=3))
    report("Steady, truth three times as fast", synthetic(faster=3))
    report("Steady, events three times as fast", synthetic(faster=3, medians=(3, 3), events=True))


if __name__ == "__main__":
    main()
