"""How often the gate decides wrongly, at once and afterwards: python benchmarks/gate_error_rates.py [PART...]"""

import csv
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations

import numpy as np
from labelled_runs import DATA, read_cases

from recon_pipeline.gate.decision import decide
from recon_pipeline.stats.late_cases import hold_pass, regression_in
from recon_pipeline.stats.paired import paired_difference
from recon_pipeline.stats.paired_cases import PairedCases

MARGIN = 0.02
TRIALS, GROUPED_TRIALS, LATE_TRIALS = 20_000, 2_000, 1_000
SIZES = (20, 50, 200, 500, 2_000)
CHURNS = (0, 0.01, 0.05, 0.15)
"""The share of cases that a change mends, and the share that it breaks on top of any true loss."""
SAME, LOST, GAINED = ("right", "right"), ("wrong", "right"), ("right", "wrong")
NONE = PairedCases(Counter())
Draws = tuple[tuple[tuple[int, int], int], ...]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---:|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def weights(churn: float, loss: float) -> list[float]:
    return [1 - 2 * churn - loss, churn + loss, churn]


@cache
def outcome(same: int, lost: int, gained: int) -> str:
    return decide(PairedCases(+Counter({(SAME,): same, (LOST,): lost, (GAINED,): gained})), MARGIN, None).outcome


def single(chance: np.random.Generator) -> None:
    columns = {
        "Worse by the margin, passed": (MARGIN, "pass"),
        "Equal, called a regression": (0, "regression"),
        "Equal, passed": (0, "pass"),
        "Worse by 10 points, caught": (0.1, "regression"),
    }

    def cell(cases: int, loss: float, counted: str) -> str:
        trials = (chance.multinomial(cases, weights(churn, loss), TRIALS).tolist() for churn in CHURNS)
        shares = [sum(outcome(*trial) == counted for trial in some) / TRIALS for some in trials]
        return f"{min(shares):.1%} to {max(shares):.1%}"

    table(["Cases", *columns], ([f"{n:,}", *(cell(n, *column) for column in columns.values())] for n in SIZES))


@cache
def ruling(draws: Draws) -> str:
    """The gate's rule against a baseline, without its search for how many more cases would do."""
    difference = paired_difference(dict(draws))
    return "pass" if difference.low > -MARGIN else "regression" if difference.high < 0 else "undecided"


def both_rulings(sizes: Sequence[int], lost: Sequence[int], gained: Sequence[int]) -> tuple[str, str]:
    """Counting cases, and counting groups."""
    cases = {(1, -1): sum(lost), (1, 1): sum(gained), (1, 0): sum(sizes) - sum(lost) - sum(gained)}
    groups = Counter((size, up - down) for size, down, up in zip(sizes, lost, gained, strict=True))
    return ruling(tuple((+Counter(cases)).items())), ruling(tuple(sorted(groups.items())))


def swe_bench() -> list[dict[str, str]]:
    with (DATA / "swebench_paired/resolved.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def shapes() -> dict[str, list[int]]:
    return {
        "10 groups of 50": [50] * 10,
        "40 groups of 25": [25] * 40,
        "400 groups of 5": [5] * 400,
        "300 groups, of 1 to 200": [max(1, 200 // rank) for rank in range(1, 301)],
        "One of 100 and 900 of 1": [100] + [1] * 900,
        "swebench_paired, 12 repositories": list(Counter(row["repo"] for row in swe_bench()).values()),
        "rct_extraction, 66 documents": list(Counter(case.group for case in read_cases("rct_extraction")).values()),
    }


def grouped(chance: np.random.Generator) -> None:
    def rates(sizes: list[int], churn: float, loss: float, counted: str, *, whole: bool) -> np.ndarray:
        shape = (GROUPED_TRIALS, len(sizes))
        drawn = chance.multinomial(1 if whole else sizes, weights(churn, loss), shape)
        drawn *= np.array(sizes)[:, None] if whole else 1
        found = [both_rulings(sizes, one[:, 1].tolist(), one[:, 2].tolist()) for one in drawn]
        return np.mean(np.array(found) == counted, axis=0)

    def row(name: str, sizes: list[int]) -> list[str]:
        cells = [
            np.max([rates(sizes, churn, loss, counted, whole=whole) for churn, whole in changes], axis=0)
            for loss, counted, changes in (
                (MARGIN, "pass", ((0, True), (0.05, True), (0.15, True), (0.05, False))),
                (0, "regression", ((0.05, True), (0.15, True), (0.05, False))),
                (0.1, "regression", ((0.01, False),)),
            )
        ]
        return [name, *(f"{cases:.1%} → {groups:.1%}" for cases, groups in cells)]

    header = ["Dataset", "Worse by the margin, passed", "Equal, called a regression", "Worse by 10 points, caught"]
    table(header, (row(name, sizes) for name, sizes in shapes().items()))

    rows = swe_bench()
    found = []
    for first, second in combinations(list(rows[0])[2:], 2):
        repos: dict[str, Counter[int]] = defaultdict(Counter)
        for one in rows:
            repos[one["repo"]][int(one[first]) - int(one[second])] += 1
        for _ in range(GROUPED_TRIALS // 50):
            signs = list(zip(repos.values(), chance.choice([-1, 1], len(repos)).tolist(), strict=True))
            sizes = [repo.total() for repo in repos.values()]
            found.append(both_rulings(sizes, [one[-sign] for one, sign in signs], [one[sign] for one, sign in signs]))
    cases, groups = np.mean(np.array(found) == "regression", axis=0)
    print(f"\nReal systems, swapped at random in each repository, called a regression: {cases:.1%} → {groups:.1%}")


def looks(
    chance: np.random.Generator, churn: float, loss: float, size: int, accuracy: float | None
) -> Iterator[PairedCases]:
    """Truth for 2,000 cases comes in random order, and is looked at whenever there is 5% more of it."""
    if accuracy is None:
        pairs, shares = [SAME, LOST, GAINED], weights(churn, loss)
    else:
        pairs, shares = [("right", None), ("wrong", None)], [accuracy, 1 - accuracy]  # type: ignore[list-item]
    kinds, seen, due = chance.choice(len(pairs), 2_000 // size, p=shares), np.zeros(2_000 // size, int), 1.0
    for count, group in enumerate((chance.permutation(2_000) // size).tolist(), start=1):
        seen[group] += 1
        if count >= due or count == 2_000:
            due = count * 1.05
            codes, counts = np.unique((seen * 3 + kinds)[seen > 0], return_counts=True)
            yield PairedCases(
                Counter({(pairs[c % 3],) * (c // 3): n for c, n in zip(codes.tolist(), counts.tolist(), strict=True)})
            )


def late(chance: np.random.Generator) -> None:
    def row(name: str, churn: float = 0, loss: float = 0, size: int = 1, floor: float | None = None) -> list[str]:
        accuracy = None if floor is None else floor - loss
        firsts, held = [], 0
        for _ in range(LATE_TRIALS):
            seen = list(looks(chance, churn, loss, size, accuracy))
            firsts += [next((one.pairs.total() for one in seen if regression_in(one, MARGIN, floor)), 0)]
            held += hold_pass(seen[-1], NONE, 0, MARGIN, floor, passed=True).outcome == "held"
        found = list(filter(None, firsts))
        after = f"{np.median(found):,.0f}" if len(found) > LATE_TRIALS / 2 else "–"
        return [name, f"{len(found) / LATE_TRIALS:.1%}", after, f"{held / LATE_TRIALS:.1%}"]

    scenarios: dict[str, dict[str, float]] = {
        "Equal, churn 1%": {"churn": 0.01},
        "Equal, churn 15%": {"churn": 0.15},
        "Equal, churn 15% of whole groups of 10": {"churn": 0.15, "size": 10},
        "Just at a floor of 80%": {"floor": 0.8},
        "Just at a floor of 99%": {"floor": 0.99},
        "Worse by the margin, churn 5%": {"churn": 0.05, "loss": MARGIN},
        "Worse by 10 points, churn 5%": {"churn": 0.05, "loss": 0.1},
        "10 points under a floor of 90%": {"floor": 0.9, "loss": 0.1},
    }
    header = ["The change", "Ever overturned", "Median cases until then", "Held in the end"]
    table(header, (row(name, **settings) for name, settings in scenarios.items()))  # type: ignore[arg-type]


PARTS: dict[str, Callable[[np.random.Generator], None]] = {"single": single, "grouped": grouped, "late": late}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part](np.random.default_rng(1))
