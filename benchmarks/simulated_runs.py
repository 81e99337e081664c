"""Runs for the statistics, without a ledger."""

import numpy as np

from recon_pipeline.stats.runs import (
    ALONE,
    CLOSED,
    NO_RELEASE,
    PASSING,
    RIGHT,
    STRATA,
    UNKNOWN,
    WRONG,
    Arrivals,
    Runs,
    as_groups,
)

FIRST_DAY = 20_000


def settled(start, is_right, delay, window=14, passes=True, group=None, representative=False, events=False) -> Runs:
    """Runs whose windows have all closed; `as_of` gives an earlier view. An infinite delay is truth that never comes.

    With `events`, only wrong runs get a row.
    """
    order, size = np.argsort(start, kind="stable"), len(start)
    has_row = np.isfinite(delay) & (~is_right & (delay <= window) if events else True)
    says = np.where(has_row, is_right, UNKNOWN).astype(np.int8)
    source = Arrivals("qa", WRONG if events else None, says, np.where(has_row, delay, np.inf), np.full(size, np.inf))
    truth = np.where(has_row, says, RIGHT) if events else says
    return Runs(
        start=FIRST_DAY + start,
        window=np.full(size, float(window)),
        stratum=np.where(np.broadcast_to(passes, size), PASSING, STRATA.index("fail")),
        phase=np.full(size, CLOSED),
        truth=truth,
        group=np.full(size, ALONE) if group is None else as_groups(group + 1),
        release=np.full(size, NO_RELEASE),
        snapshot=np.zeros(size, int),
        represents=np.zeros(size),
        is_representative=np.full(size, representative),
        missed_deadline=(truth == UNKNOWN) | (has_row & (delay > window)),
        position=np.arange(size),
        arrivals=(source,),
        releases=(),
        snapshots=("",),
        now=np.inf,
    )[order]
