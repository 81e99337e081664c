"""Runs for the statistics, from counts and without a ledger."""

from typing import NamedTuple

import numpy as np

from recon_pipeline.stats.runs import ALONE, PHASES, STRATA, UNKNOWN, WRONG, Arrivals, Runs

TODAY = 20_500.0


class Alike(NamedTuple):
    stratum: str
    is_right: bool | None
    runs: int
    represents: float = 0
    phase: str = "closed"
    age: float = 20
    release: str | None = None
    snapshot: str = ""
    group: int = ALONE


def counted(*kinds, representative=False):
    rows = sorted((kind for kind in kinds for _ in range(kind.runs)), key=lambda kind: -kind.age)
    releases, snapshots = (
        tuple(sorted({getattr(k, name) for k in kinds} - {None})) for name in ("release", "snapshot")
    )

    def each(value, dtype=int):
        return np.array([value(row) for row in rows], dtype)

    truth, age = each(lambda row: UNKNOWN if row.is_right is None else row.is_right), each(lambda row: row.age, float)
    return Runs(
        start=TODAY - age,
        window=np.full(len(rows), 14.0),
        stratum=each(lambda row: STRATA.index(row.stratum)),
        phase=each(lambda row: PHASES.index(row.phase)),
        truth=truth,
        group=each(lambda row: row.group),
        release=each(lambda row: releases.index(row.release) if row.release else -1),
        snapshot=each(lambda row: snapshots.index(row.snapshot)),
        represents=each(lambda row: row.represents, float),
        is_representative=each(lambda row: representative and not row.represents, bool),
        missed_deadline=truth == UNKNOWN,
        position=np.arange(len(rows)),
        arrivals=(Arrivals("qa", None, truth, np.where(truth == UNKNOWN, np.inf, 0.1), np.maximum(age, 0)),),
        releases=releases,
        snapshots=snapshots,
        now=TODAY,
    )


def traffic(wrong=lambda age: 0.15, medians=(2, 2), days=45, a_day=400, release=None, pace=None, events=False, seed=0):
    """All that will be known of seeded runs; `as_of(TODAY)` is what is known now. The functions take ages in days."""
    chance = np.random.default_rng(seed)
    age = np.sort(chance.uniform(0, days, days * a_day))[::-1]
    is_right = chance.random(len(age)) > wrong(age)
    delay = np.minimum(np.where(is_right, *medians) * chance.lognormal(0, 0.8, len(age)), 13.9) / (
        pace(age) if pace else 1
    )
    has_row = ~is_right if events else np.full(len(age), True)
    source = Arrivals(
        "qa",
        WRONG if events else None,
        np.where(has_row, is_right, UNKNOWN),
        np.where(has_row, delay, np.inf),
        age + 99,
    )
    names, codes = np.unique(release(age), return_inverse=True) if release else ((), np.full(len(age), -1))
    zeros = np.zeros(len(age), int)
    return Runs(
        *(TODAY - age, zeros + 14.0, zeros, zeros, is_right.astype(int), zeros + ALONE, codes, zeros, zeros * 0.0),
        *(zeros > 0, zeros > 0, np.arange(len(age)), (source,), tuple(map(str, names)), ("",), np.inf),
    )
