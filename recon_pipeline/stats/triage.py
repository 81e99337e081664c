"""The risk up to which runs are right often enough, by learn-then-test (Angelopoulos and others, 2021).

Thresholds are tested in an order that truth has no say in, until the first that fails. So the chance of any false
promise is that of one test.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recon_pipeline.stats.estimates import Estimate, rate
from recon_pipeline.stats.runs import Array

SHARES = np.arange(1, 51) / 50
"""Thresholds are the risks that so many of the runs are at or below."""


class Risked(NamedTuple):
    """Runs with risks that no truth about their groups went into."""

    risk: Array
    is_right: Array
    weight: Array
    group: Array


@dataclass(frozen=True)
class Step:
    max_risk: float
    share: float
    """Of the latest runs."""
    precision: Estimate
    """Of the tested runs."""
    promise: float


def trade(tested: Risked, latest: Array) -> list[Step]:
    """The thresholds in the order of testing. `latest` are the risks of today's traffic.

    The lowest are left out: they hold too few runs to prove anything, and would end the sequence.
    """
    steps, hopes = [], []
    for max_risk in np.unique(np.quantile(tested.risk, SHARES, weights=tested.weight, method="inverted_cdf")).tolist():
        risk, is_right, weight, group = (column[tested.risk <= max_risk] for column in tested)
        precision, predicted, today = (
            rate(is_right, group, weight),
            rate(1 - risk, group, weight),
            latest[latest <= max_risk],
        )
        # After a bad release, more of the runs below a threshold are close to it than of the tested ones.
        shift = max(0.0, predicted.estimate - 1 + float(today.mean())) if len(today) else 0
        steps.append(Step(max_risk, len(today) / max(1, len(latest)), precision, precision.low - shift))
        hopes.append(predicted.low)
    return steps[int(np.argmax(hopes)) :]


def widest(steps: list[Step], precision: float) -> Step | None:
    passed = None
    for step in steps:
        if step.promise < precision:
            break
        passed = step
    return passed
