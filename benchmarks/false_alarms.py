"""How often the alerts fire on steady synthetic traffic that is checked every hour, and how soon on a real rise.

Run: python benchmarks/false_alarms.py
"""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from statistics import median
from typing import NamedTuple

import numpy as np
from simulated_runs import FIRST_DAY, settled

from recon_pipeline.stats.check_quality import Scored, performance
from recon_pipeline.stats.rises import Rise, rise_in_disagreement, rise_in_missing_evidence
from recon_pipeline.stats.runs import ALONE, Runs

JUDGE_MONTHS = 100
DAYS_BEFORE, DAYS_WATCHED, WINDOW = 28, 30, 14
WRONG, RISE = 0.15, 0.15
FLAGS_WRONG, FLAGS_RIGHT = 0.65, 0.06
Alert = Callable[[Runs], Rise | None]


class Traffic(NamedTuple):
    """Whatever changes does so when the watched days begin."""

    a_day: int = 1_000
    medians: tuple[float, float] = (2, 2)
    """Days until right and until wrong truth."""
    labelled: tuple[float, float] = (0.9, 0.9)
    """Of passing and of flagged runs."""
    labelled_later: tuple[float, float] | None = None
    faster: float = 1
    batch_days: int = 0
    """Truth comes only so often, and is dated by its delivery."""
    events: bool = False
    group_size: int = 1
    wobble: float = 0
    """The standard deviation of each day's own error rate."""
    weekends: float = 0
    """How much more often runs are wrong on two days of each week."""
    by_day: bool = False
    """Rows have a bare date."""
    every: int = 6
    """Hours between looks."""
    months: int = 50


TRAFFIC = {
    "1,000 a day": Traffic(every=1, months=100),
    "Bad news first": Traffic(medians=(2.7, 0.6)),
    "Good news first": Traffic(medians=(1.7, 5)),
    "Events": Traffic(labelled=(1, 1), events=True),
    "Events with bare dates": Traffic(labelled=(1, 1), events=True, by_day=True, every=24),
    "50 a day": Traffic(50),
    "20% labelled, flagged first": Traffic(labelled=(0.15, 0.5)),
    "Groups of 10 that share their fate": Traffic(group_size=10, every=12),
    "5,000 a day, days differ by 1 point": Traffic(5_000, wobble=0.01, every=24),
    "Weekends 12 points worse": Traffic(weekends=0.12, every=12),
    "Good news first, then four times as fast": Traffic(medians=(1.7, 5), faster=4, every=12),
    "Bad news first, then in weekly batches": Traffic(medians=(2.7, 0.6), batch_days=7, every=24),
    "Then three times the labels on flagged runs": Traffic(labelled=(0.3, 0.3), labelled_later=(0.3, 0.9), every=12),
    "Events, then twice as fast": Traffic(labelled=(1, 1), events=True, faster=2),
    "Events, then four times as fast": Traffic(labelled=(1, 1), events=True, faster=4),
    "Events with bare dates, then twice as fast": Traffic(
        labelled=(1, 1), events=True, by_day=True, every=24, faster=2
    ),
    "Events with bare dates, then four times as fast": Traffic(
        labelled=(1, 1), events=True, by_day=True, every=24, faster=4
    ),
}
MISSING = {"1,000 a day": Traffic(), "50 a day": Traffic(50)}


def history(traffic: Traffic, chance: np.random.Generator, more_wrong: float, more_missing: float) -> Runs:
    days = DAYS_BEFORE + DAYS_WATCHED
    size = days * traffic.a_day
    start, group = np.sort(chance.uniform(0, days, size)), np.arange(size) // traffic.group_size
    is_watched = start >= DAYS_BEFORE
    wrong = chance.normal(WRONG, traffic.wobble, days)[start.astype(int)] + more_wrong * is_watched
    is_right = chance.random(size)[group] > wrong + traffic.weekends * (start % 7 >= 5)
    passes = chance.random(size) > np.where(is_right, FLAGS_RIGHT, FLAGS_WRONG)
    before, later = (np.where(passes, *one) for one in (traffic.labelled, traffic.labelled_later or traffic.labelled))
    is_labelled = chance.random(size) < np.where(is_watched, later - more_missing, before)
    delay = (
        np.where(is_right, *traffic.medians) * chance.lognormal(0, 0.8, size) / np.where(is_watched, traffic.faster, 1)
    )
    if step := traffic.batch_days:
        delay = np.where(start + delay > DAYS_BEFORE, np.ceil((start + delay) / step) * step - start, delay)
    if traffic.by_day:
        delay = np.ceil(start + delay) - start - 1e-9
    delay = np.where(is_labelled, delay, np.inf)
    return settled(start, is_right, delay, WINDOW, passes, group, events=traffic.events)


def as_delivered(runs: Runs, time: float) -> Runs:
    """A source of labels is known to have delivered only up to its latest row."""
    known = runs.between(time - DAYS_BEFORE - 2 * WINDOW - 3).as_of(time)
    [source] = known.arrivals
    if source.event is not None:
        return known
    latest = np.max(known.start + source.delay, where=np.isfinite(source.delay), initial=0)
    return replace(known, arrivals=(replace(source, age=np.maximum(latest - known.start, 0)),))


def hours_to_alarm(alert: Alert, traffic: Traffic, more_wrong: float = 0, more_missing: float = 0) -> list[int]:
    """For each history in which the alert fired."""
    chance, found = np.random.default_rng(2), []
    for _ in range(traffic.months):
        runs = history(traffic, chance, more_wrong, more_missing)
        hours = range(traffic.every, 24 * DAYS_WATCHED + 1, traffic.every)
        found.append(
            next((hour for hour in hours if alert(as_delivered(runs, FIRST_DAY + DAYS_BEFORE + hour / 24))), 0)
        )
    return list(filter(None, found))


def ever_called_noise(separation: float, chance: np.random.Generator) -> bool:
    """A judge is looked at after every fourth new label, up to 720 of them."""
    is_right = chance.random(24 * DAYS_WATCHED) > WRONG
    score = np.clip(np.round(chance.normal(2 + separation * is_right) / 5, 1), 0, 1)
    columns = (score, score >= 0.5, is_right, np.ones(len(score)), np.full(len(score), ALONE))
    return any(
        performance(Scored(*(column[:seen] for column in columns))).reading == "noise"
        for seen in range(4, len(score) + 1, 4)
    )


def row(name: str, title: str, traffic: Traffic) -> str:
    alert, rise = (
        (rise_in_missing_evidence, "more_missing") if name == "missing" else (rise_in_disagreement, "more_wrong")
    )
    false, true = hours_to_alarm(alert, traffic), hours_to_alarm(alert, traffic, **{rise: RISE})
    hours = f"{median(true):.0f}" if true else "-"
    return f"| {name} | {title} | {traffic.every} | {len(false)} of {traffic.months} | {len(true)} | {hours} |"


def main() -> None:
    print("| Alert | Traffic | Hours between looks | Steady months with an alarm | Rises found | Median hours |")
    print("|---|---|---:|---:|---:|---:|")
    rows = [
        (name, *kind) for name, kinds in {"disagreement": TRAFFIC, "missing": MISSING}.items() for kind in kinds.items()
    ]
    with ProcessPoolExecutor() as processes:
        for line in processes.map(row, *zip(*rows, strict=True)):
            print(line, flush=True)
    print("\n| Judge | Months in which it was called noise |\n|---|---|")
    for title, separation in {"AUROC about 0.76": 1.0, "AUROC about 0.70": 0.75, "random scores": 0.0}.items():
        chance = np.random.default_rng(0)
        print(
            f"| {title} | {sum(ever_called_noise(separation, chance) for _ in range(JUDGE_MONTHS))} of {JUDGE_MONTHS} |"
        )


if __name__ == "__main__":
    main()
