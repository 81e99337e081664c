"""How often histories of pure chance show a weak spot, and how often a planted one is found.

Run: python benchmarks/weak_spots.py
"""

from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
from labelled_runs import read_cases
from scipy import sparse

from recon_pipeline.contracts.snapshot import Terms
from recon_pipeline.reporting.breakdown.conditions import Conditions
from recon_pipeline.stats.weak_spots import Labelled, find_weak_spots

HISTORIES, LOOKS, CONDITIONS = 200, 10, 1_000


class Traffic(NamedTuple):
    runs: int = 3_000
    wrong: float = 0.2
    group_sizes: tuple[int, ...] = (1,)
    """The runs of a group share their conditions and, mostly, their fate."""
    is_grouping_known: bool = True
    bad_news_first: bool = False
    """The latest third of the runs still wait, have only some of their good news, and share a condition."""
    planted: tuple[float, ...] = ()
    """How common each of its conditions is."""
    wrong_there: float = 0


def history(traffic: Traffic, rng: np.random.Generator) -> Labelled:
    group = np.repeat(np.arange(traffic.runs), rng.choice(traffic.group_sizes, traffic.runs))[: traffic.runs]
    groups = group[-1] + 1
    shares = np.concatenate([traffic.planted, 0.5 / np.arange(1, CONDITIONS) ** 0.6])
    has = (rng.random((groups, len(shares))) < shares)[group]
    chance = np.full(traffic.runs, traffic.wrong)
    if traffic.planted:
        chance[has[:, : len(traffic.planted)].all(axis=1)] = traffic.wrong_there
    luck = np.where(rng.random(traffic.runs) < 0.8, rng.random(groups)[group], rng.random(traffic.runs))
    day = np.arange(traffic.runs) * 21 // traffic.runs
    waits = (day >= 14) & traffic.bad_news_first
    has[:, -1] = waits
    known = group if traffic.is_grouping_known else np.arange(traffic.runs)
    runs = Labelled(
        luck < chance, day * waits, rng.integers(2**62, size=traffic.runs)[known], sparse.csr_array(has * 1.0)
    )
    return runs[runs.is_wrong | ~waits | (rng.random(traffic.runs) < (21 - day) / 10)]


def ever_shown(traffic: Traffic, seed: int) -> bool:
    runs = history(traffic, np.random.default_rng([seed, 11]))
    size = len(runs.is_wrong)
    return any(find_weak_spots(runs[np.arange(size * look // LOOKS)]) for look in range(1, LOOKS + 1))


def found(traffic: Traffic, seed: int) -> tuple[bool, bool]:
    """Whether the first spot is the planted one, and whether there is one that has nothing of it."""
    spots, planted = find_weak_spots(history(traffic, np.random.default_rng([seed, 12]))), range(len(traffic.planted))
    return spots[:1] == [tuple(planted)], any(set(spot).isdisjoint(planted) for spot in spots)


def shown_on_real_inputs(name: str) -> float:
    """With the set's own words, metadata and groups, and synthetic truth that is mostly alike within a group."""
    cases, conditions = read_cases(name), Conditions(Terms(1, name, {}, {}, {}, [], None, None, None), None)
    for case in cases:
        conditions.add(case.evidence, None, [])
    matrix, group = conditions.matrix()[1], np.unique([case.group for case in cases], return_inverse=True)[1]
    shown = 0
    for seed in range(HISTORIES):
        rng, size = np.random.default_rng([seed, 3]), len(cases)
        luck = np.where(rng.random(size) < 0.8, rng.random(size)[group], rng.random(size))
        runs = Labelled(luck < 0.3, np.zeros(size, int), rng.integers(2**62, size=size)[group], matrix)
        shown += any(find_weak_spots(runs[np.arange(size * look // LOOKS)]) for look in range(1, LOOKS + 1))
    return shown / HISTORIES


CHANCE = {
    "Independent runs, 20% wrong": Traffic(),
    "2% wrong": Traffic(wrong=0.02),
    "300 runs": Traffic(runs=300),
    "Groups of 6": Traffic(group_sizes=(6,)),
    "Groups of 1 to 100": Traffic(group_sizes=(1,) * 20 + (5,) * 5 + (100,)),
    "Bad news first": Traffic(bad_news_first=True),
    "Groups of 6 that recon is not told of": Traffic(group_sizes=(6,), is_grouping_known=False),
}
REAL = ("rct_extraction", "ragtruth")
PLANTED = {
    "10% of the runs, 70% wrong against 10%": Traffic(wrong=0.1, planted=(0.1,), wrong_there=0.7),
    "The same in 500 runs": Traffic(runs=500, wrong=0.1, planted=(0.1,), wrong_there=0.7),
    "The same in groups of 6": Traffic(wrong=0.1, planted=(0.1,), wrong_there=0.7, group_sizes=(6,)),
    "20% of the runs, 20% wrong against 10%": Traffic(wrong=0.1, planted=(0.2,), wrong_there=0.2),
    "2% of the runs, 70% wrong against 10%": Traffic(wrong=0.1, planted=(0.02,), wrong_there=0.7),
    "Two conditions of 25% each, 60% wrong against 10%": Traffic(wrong=0.1, planted=(0.25, 0.25), wrong_there=0.6),
}


def main() -> None:
    with ProcessPoolExecutor(2) as pool:
        print("| Pure chance | Histories that ever show a spot |\n|---|---|")
        for name, traffic in CHANCE.items():
            shown = list(pool.map(ever_shown, [traffic] * HISTORIES, range(HISTORIES)))
            print(f"| {name} | {np.mean(shown):.1%} |", flush=True)
        for name, share in zip(REAL, pool.map(shown_on_real_inputs, REAL), strict=True):
            print(f"| The inputs and groups of {name} | {share:.1%} |", flush=True)
        print("\n| Planted | Named exactly, and first | An unrelated spot too |\n|---|---|---|")
        for name, traffic in PLANTED.items():
            exact, unrelated = np.mean(list(pool.map(found, [traffic] * HISTORIES, range(HISTORIES))), axis=0)
            print(f"| {name} | {exact:.0%} | {unrelated:.1%} |", flush=True)


if __name__ == "__main__":
    main()
