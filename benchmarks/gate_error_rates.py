"""How often the gate decides wrongly, on synthetic paired results: python benchmarks/gate_error_rates.py"""

from collections import Counter
from functools import cache

import numpy as np

from recon_pipeline.gate.decision import Pair, decide

MARGIN = 0.02
TRIALS = 20_000
SIZES = (20, 50, 200, 500, 2_000)
CHURNS = (0, 0.01, 0.05, 0.15)
"""The share of cases that a change mends, and the share that it breaks on top of any true loss."""


@cache
def outcome(same: int, lost: int, gained: int) -> str:
    both: list[Pair] = [("right", "right")]
    return decide(both * same + [("wrong", "right")] * lost + [("right", "wrong")] * gained, MARGIN, None).outcome


def rates(chance: np.random.Generator, cases: int, churn: float, loss: float) -> Counter[str]:
    trials = chance.multinomial(cases, [1 - 2 * churn - loss, churn + loss, churn], TRIALS)
    return Counter(outcome(*trial) for trial in trials.tolist())


def main() -> None:
    chance = np.random.default_rng(1)
    columns = {
        "Worse by the margin, passed": (MARGIN, "pass"),
        "Equal, called a regression": (0, "regression"),
        "Equal, passed": (0, "pass"),
        "Worse by 10 points, caught": (0.1, "regression"),
    }
    print(f"| Cases | {' | '.join(columns)} |\n|{'---:|' * (len(columns) + 1)}")
    for cases in SIZES:
        cells = []
        for loss, counted in columns.values():
            shares = [rates(chance, cases, churn, loss)[counted] / TRIALS for churn in CHURNS]
            cells.append(f"{min(shares):.1%} to {max(shares):.1%}")
        print(f"| {cases:,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
