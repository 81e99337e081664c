"""How often the alerts fire on steady synthetic traffic that is checked every hour, and how soon on a real rise.

Run: python benchmarks/false_alarms.py
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from statistics import median
from typing import NamedTuple

import numpy as np

from recon_pipeline.stats.accuracy import Cell
from recon_pipeline.stats.check_quality import Scored, performance
from recon_pipeline.stats.rises import rise_in_disagreement, rise_in_missing_evidence

HISTORIES = 100
DAYS_BEFORE, DAYS_WATCHED = 14, 30
FIRST_DAY = date(2026, 1, 1)
WRONG, RISE = 0.15, 0.15
FLAGS_WRONG, FLAGS_RIGHT = 0.65, 0.06
KINDS = [(verdict, is_right) for verdict in ("pass", "fail") for is_right in (True, False, None)]
Alert = Callable[[Sequence[Cell]], str | None]


class Traffic(NamedTuple):
    a_day: int
    labelled: float
    labelled_if_flagged: float
    wobble: float = 0
    """The standard deviation of each day's own error rate, and of its share of labels."""


TRAFFIC = {
    "50 runs a day, 90% labelled": Traffic(50, 0.9, 0.9),
    "1,000 a day, 90% labelled": Traffic(1_000, 0.9, 0.9),
    "1,000 a day, 20% labelled, flagged first": Traffic(1_000, 0.15, 0.5),
    "30,000 a day, days differ by 1 point": Traffic(30_000, 0.9, 0.9, wobble=0.01),
}


def shares(wrong: float, labelled: float, labelled_if_flagged: float) -> list[float]:
    """Of KINDS."""
    flagged = ((1 - wrong) * FLAGS_RIGHT, wrong * FLAGS_WRONG)
    passed = (1 - wrong - flagged[0], wrong - flagged[1])
    return [
        share
        for (right, mistaken), known in ((passed, labelled), (flagged, labelled_if_flagged))
        for share in (right * known, mistaken * known, (right + mistaken) * (1 - known))
    ]


def hourly_views(
    traffic: Traffic, chance: np.random.Generator, more_wrong: float = 0, more_missing: float = 0
) -> Iterator[list[Cell]]:
    """The closed windows as each hour of the watched days sees them. Any rise begins with the first of those."""
    past: list[Cell] = []
    for number in range(DAYS_BEFORE + DAYS_WATCHED):
        day, watched = FIRST_DAY + timedelta(days=number), number >= DAYS_BEFORE
        wrong, lost = chance.normal([WRONG + watched * more_wrong, watched * more_missing], traffic.wobble)
        mix = shares(wrong, max(0, traffic.labelled - lost), traffic.labelled_if_flagged - lost)
        for counts in chance.poisson(np.multiply(mix, traffic.a_day / 24), size=(24, len(KINDS))).cumsum(axis=0):
            today = [
                Cell(verdict, is_right, runs, day=day, missed_deadline=is_right is None)
                for (verdict, is_right), runs in zip(KINDS, counts.tolist(), strict=True)
                if runs
            ]
            if watched:
                yield past + today
        past += today


def hours_to_alarm(alert: Alert, traffic: Traffic, **rise: float) -> list[int]:
    """For each history in which the alert fired."""
    chance = np.random.default_rng(0)
    first = (
        next((hour for hour, cells in enumerate(hourly_views(traffic, chance, **rise), start=1) if alert(cells)), 0)
        for _ in range(HISTORIES)
    )
    return list(filter(None, first))


def ever_called_noise(separation: float, chance: np.random.Generator) -> bool:
    """A judge is looked at after each new label, up to 720 of them: one an hour for the watched days."""
    seen: Counter[tuple[float, bool]] = Counter()
    for is_right in (chance.random(24 * DAYS_WATCHED) > WRONG).tolist():
        seen[float(np.clip(round(chance.normal(2 + separation * is_right) / 5, 1), 0, 1)), is_right] += 1
        scored = [Scored(score, score >= 0.5, right, 1, runs) for (score, right), runs in seen.items()]
        if performance(scored).reading == "noise":
            return True
    return False


def main() -> None:
    print(f"| Alert | Traffic | Steady months with an alarm | Rises of {100 * RISE:.0f} points found | Median hours |")
    print("|---|---|---|---|---|")
    alerts = {
        "disagreement": (rise_in_disagreement, "more_wrong"),
        "missing": (rise_in_missing_evidence, "more_missing"),
    }
    for name, (alert, rise) in alerts.items():
        for title, traffic in TRAFFIC.items():
            false, true = hours_to_alarm(alert, traffic), hours_to_alarm(alert, traffic, **{rise: RISE})
            hours = f"{median(true):.0f}" if true else "-"
            print(
                f"| {name} | {title} | {len(false)} of {HISTORIES} | {len(true)} of {HISTORIES} | {hours} |", flush=True
            )
    print("\n| Judge | Months in which it was called noise |\n|---|---|")
    for title, separation in {"AUROC about 0.76": 1.0, "AUROC about 0.70": 0.75, "random scores": 0.0}.items():
        chance = np.random.default_rng(0)
        print(f"| {title} | {sum(ever_called_noise(separation, chance) for _ in range(HISTORIES))} of {HISTORIES} |")


if __name__ == "__main__":
    main()
