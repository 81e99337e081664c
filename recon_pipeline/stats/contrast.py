"""Whether some runs are wrong more often than others, like against like: truth so far against truth at the same age."""

from dataclasses import dataclass, replace
from math import copysign, exp, inf, log, sqrt
from typing import Literal

import numpy as np

from recon_pipeline.stats.dating import earliest_delays
from recon_pipeline.stats.delays import (
    at_same_progress,
    bin_of,
    by_bin,
    exposure_of,
    longest_seen,
    most_due,
    pace_of_events,
)
from recon_pipeline.stats.estimates import design_effect, effective_size, percent
from recon_pipeline.stats.runs import INCOMPLETE, PASSING, REVIEWS, RIGHT, UNKNOWN, WRONG, Array, Arrivals, Runs

Trend = Literal["worse", "better", "steady", "too_early"]

MIN_RUNS = 20
MOST_OTHERS = 100_000
"""More would take longer, and add nothing beside DAILY_WOBBLE."""
CLEAR = 3.0
"""Standard errors. More than usual, since the question is asked again every hour."""
UNCLEAR = 2.0
MIN_SHIFT = log(1.2)
"""In the odds of a wrong answer. With enough traffic, any smaller change would be significant."""
DAILY_WOBBLE = 0.08
"""The standard deviation of a steady day's log odds: one point, at 15% wrong."""
STEADY_MARGIN = 0.05


@dataclass(frozen=True)
class Contrast:
    z: float
    """Positive if the runs are worse than the others."""
    shift: float
    """In the log odds that a run turns out wrong."""
    error: float
    """Of `shift`."""
    change: float
    margin: float
    """The same in the share of runs that turn out wrong, and its 95% margin of error."""
    figures: str
    """A clause, with `{others}` for what the runs are held against."""
    pace: float = 1
    """How many times as fast their truth would have to be, for just so much of it to have come."""

    @property
    def trend(self) -> Trend:
        is_large = abs(self.shift) >= MIN_SHIFT
        if abs(self.z) >= CLEAR and is_large:
            return "worse" if self.z > 0 else "better"
        return "steady" if self.margin <= STEADY_MARGIN and (abs(self.z) < UNCLEAR or not is_large) else "too_early"

    def against(self, others: str) -> str:
        return self.figures.replace("{others}", others)


def contrast(runs: Runs, others: Runs, *, fit_pace: bool = False) -> Contrast | None:
    """By the source that says most clearly that they are worse, or else by the one that knows most.

    Events may be more only because they come sooner, so any pace that their delays allow is held to explain them.
    With `fit_pace` only a clear one is, which gives the likeliest shift where the other gives the proven one.
    """
    if min(len(runs), len(others)) < MIN_RUNS:
        return None
    others = others[:: len(others) // MOST_OTHERS + 1]
    sides = [(own.even, other.even) for own, other in zip(runs.arrivals, others.arrivals, strict=True)]
    by_source = [
        _events(runs, others, own, other, fit_pace) if _is_one_sided(other) else _stated(runs, others, own, other)
        for own, other in sides
    ]
    found = [one for one in by_source if one]
    silent, was_silent = ((side.stratum == INCOMPLETE) & (side.truth != RIGHT) for side in (runs, others))
    unanswered = plain_contrast(runs, others, silent, was_silent, "gave no answer") if silent.any() else None
    # One that is not clear yet counts too, or a calm source would call them steady, and end another's alert.
    if worse := [one for one in (*found, unanswered) if one and one.z >= UNCLEAR and one.shift >= MIN_SHIFT]:
        return max(worse, key=lambda one: one.z)
    return min(found, key=lambda one: one.error, default=None)


def plain_contrast(runs: Runs, others: Runs, hits: Array, other_hits: Array, what: str) -> Contrast | None:
    """For what is known of every run."""
    if min(len(runs), len(others)) < MIN_RUNS:
        return None
    expected = float(other_hits.mean())
    figures = f"{percent(hits.mean())} of {len(hits):,} runs {what}, against {percent(expected)} of {{others}}"
    effect = _design_effect(hits - expected, other_hits - expected, runs.group, others.group)
    return _tested(hits.sum(), len(hits), expected, len(other_hits), effect, runs, expected, figures)


def _is_one_sided(source: Arrivals) -> bool:
    """Labels that are nothing but complaints are events in all but name."""
    right, wrong = (int(np.count_nonzero(source.says == side)) for side in (RIGHT, WRONG))
    return source.event is not None or (source.source != REVIEWS and wrong >= MIN_RUNS and right < wrong / 100)


def _stated(runs: Runs, others: Runs, own: Arrivals, other: Arrivals) -> Contrast | None:
    """Of the outcomes that have come, the share that say wrong. More or fewer outcomes do not change it."""
    has_come, had_come = own.says != UNKNOWN, other.says != UNKNOWN
    wrong, was_wrong = own.says[has_come] == WRONG, other.says[had_come] == WRONG
    is_fair = own.source == REVIEWS or others.is_representative[had_come].any() or len(was_wrong) > len(others) / 2
    # Labels that are nothing but praise would say the same however bad the other runs were.
    if min(len(wrong), len(was_wrong)) < MIN_RUNS or not (wrong.any() or was_wrong.any() or is_fair):
        return None
    bins, exposure = bin_of(other.delay[had_come]), exposure_of(own.age)
    at_risk = np.maximum(exposure_of(other.age), np.maximum(by_bin(bins), 1))
    # How often each earlier outcome should have come again by now.
    weights = (exposure / at_risk)[bins]
    if_only_faster, pace = at_same_progress(
        len(wrong), exposure, by_bin(bins) / at_risk, by_bin(bins, was_wrong) / at_risk
    )
    unknown_order: list[float] = []
    if weights.sum() < len(wrong) / 2 and np.median(earliest_delays(others.start, other.delay)[had_come]) == 0:
        # A history that came in one piece does not say which news comes first, so all that is due may be of one kind.
        progress = min(1.0, has_come.mean() / had_come.mean())
        unknown_order = [max(0, 1 - (1 - was_wrong.mean()) / progress), min(1, was_wrong.mean() / progress)]
        weights, pace = np.ones(len(was_wrong)), 1
    if not weights.any():
        return None
    at_same_age = float(weights @ was_wrong / weights.sum())
    innocent = [
        at_same_age,
        if_only_faster,
        _with_same_verdicts(runs, others, has_come, had_come, weights, was_wrong),
        *unknown_order,
    ]
    # Only what none of them explains is a change.
    expected = min(max(float(wrong.mean()), min(innocent)), max(innocent))
    residuals = (wrong - expected, (was_wrong - at_same_age) * weights / weights.mean())
    effect = _design_effect(*residuals, runs.group[has_come], others.group[had_come])
    what = {REVIEWS: "reviews", "outcomes": "outcomes"}.get(own.source, f"outcomes from {own.source}")
    figures = (
        f"{percent(wrong.mean())} of {len(wrong):,} {what} say wrong, "
        f"against {percent(at_same_age)} for {{others}}{'' if unknown_order else ' at the same age'}"
    )
    behind = effective_size(weights)
    found = _tested(wrong.sum(), len(wrong), expected, behind, effect, runs, float(was_wrong.mean()), figures)
    return replace(found, pace=pace, margin=max(found.margin, float(np.ptp(unknown_order or 0))))


def _with_same_verdicts(
    runs: Runs, others: Runs, has_come: Array, had_come: Array, weights: Array, was_wrong: Array
) -> float:
    """The share of wrong outcomes if people merely label more or fewer of the flagged runs than they did."""
    passed, other_passed = runs.stratum == PASSING, others.stratum == PASSING
    wrong = outcomes = 0.0
    for own, other in ((passed, other_passed), (~passed, ~other_passed)):
        alike = weights * other[had_come]
        alike = alike if alike.any() else weights
        # More flagged runs in the traffic itself are a change, and are not explained away.
        count = np.count_nonzero(own & has_come) * (other.mean() + 1e-9) / (own.mean() + 1e-9)
        wrong, outcomes = wrong + count * (alike @ was_wrong) / alike.sum(), outcomes + count
    return wrong / outcomes


def _events(runs: Runs, others: Runs, own: Arrivals, other: Arrivals, fit_pace: bool) -> Contrast | None:
    """The events that have come, against those that the other runs had at the same ages."""
    ages, other_ages = np.minimum(own.age, runs.window), np.minimum(other.age, others.window)
    watched, was_watched = ages > 0, other_ages > 0
    if min(watched.sum(), was_watched.sum()) < MIN_RUNS:
        return None
    exposure, other_exposure = exposure_of(ages), exposure_of(other_ages)
    reach = longest_seen(other_exposure)
    earliest, other_earliest = earliest_delays(runs.start, own.delay), earliest_delays(others.start, other.delay)
    says = RIGHT if own.event == RIGHT else WRONG
    hits = ((own.says == says) & (own.delay <= own.age) & (earliest <= np.minimum(ages, reach)))[watched]
    had_event = was_watched & (other.says == says) & (other.delay <= other.age) & (other_earliest <= other_ages)
    other_hits = had_event[was_watched]

    def going_by(delays: Array) -> tuple[float, float, float]:
        """The share of the runs that should have one by now, how many runs that rests on, and the share in the end."""
        counts = by_bin(bin_of(delays[had_event]))
        at_risk = np.maximum(other_exposure, np.maximum(counts, 1))
        expected, variance = (float(counts @ (exposure / at_risk) ** power) for power in (1, 2))
        behind = min(expected * len(hits) / variance if variance else inf, len(other_hits))
        return min(1.0, expected / len(hits)), behind, min(1.0, float(np.sum(counts / at_risk)))

    # Only what no time of the earlier events explains is a change.
    (least, *_), (most, behind, eventual) = going_by(np.minimum(other.delay, other_ages)), going_by(other_earliest)
    arrived = by_bin(bin_of(own.delay[watched][hits]))

    def at_pace_of(latest: slice) -> tuple[Array, Array, Array, float]:
        earlier = by_bin(bin_of(other.delay[latest][had_event[latest]]))
        at_risk = np.maximum(exposure_of(other_ages[latest]), np.maximum(earlier, 1))
        return arrived, exposure, earlier / at_risk, earlier.sum()

    pace, innocent = 1.0, [least, most]
    if not fit_pace:
        # The pace may have changed among the others too, so their latest are asked apart.
        for latest in (slice(None), slice(-2 * len(runs), None)):
            innocent.append(max(least, min(1.0, most_due(*at_pace_of(latest)) / len(hits))))
    elif most - least < 0.01:  # the times are exact enough to show a pace
        pace, due = pace_of_events(*at_pace_of(slice(None)))
        innocent += [] if pace == 1 else [min(1.0, due / len(hits))]
    share, at_same_pace = (float(np.clip(hits.mean(), min(one), max(one))) for one in (innocent, (least, most)))
    residuals = (hits - share, other_hits - other_hits.mean())
    effect = _design_effect(*residuals, runs.group[watched], others.group[was_watched])
    about = " to ".join(map(percent, (least, most) if most - least > 0.01 else (least,)))
    figures = (
        f"{percent(hits.mean())} of {len(hits):,} runs have an event from {own.source}, "
        f"against {about} of {{others}} at the same age"
    )
    found, as_counted = (
        _tested(hits.sum(), len(hits), expected, behind, effect, runs, eventual, figures, is_count=True)
        for expected in (share, at_same_pace)
    )
    # What another pace may explain is not proven, and not ruled out either.
    found = replace(found, pace=pace, margin=max(found.margin, most - least, abs(as_counted.change - found.change)))
    return found if own.event != RIGHT else replace(found, z=-found.z, shift=-found.shift, change=-found.change)


def _tested(
    hits: float,
    size: float,
    expected: float,
    behind: float,
    effect: float,
    runs: Runs,
    eventual: float,
    figures: str,
    is_count: bool = False,
) -> Contrast:
    """A likelihood ratio test against the share `expected`, which rests on `behind` observations.

    `eventual` is the share of the others once all their truth has come. A count that is so many times as high as
    expected so far will end so many times as high, whereas a share keeps its odds.
    """
    table = np.array([[hits, size - hits], [expected * behind, (1 - expected) * behind]]) / effect
    chance = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    seen = table > 0
    z = copysign(sqrt(max(0, 2 * table[seen] @ np.log(table[seen] / chance[seen]))), hits / size - expected)
    # One run's worth of the common share keeps the odds finite, without pulling them apart.
    common = (table[:, 0].sum() + 0.5) / (table.sum() + 1)
    smooth = table + np.array([common, 1 - common]) * table.sum(axis=1, keepdims=True) / table.sum(axis=1).min()
    shift = float(log(smooth[0, 0] / smooth[0, 1]) - log(smooth[1, 0] / smooth[1, 1]))
    error = sqrt((1 / table.sum(axis=1)).sum() / (common * (1 - common)))
    eventual = min(max(eventual, common / 2 if eventual == 0 else 1e-3), 1 - 1e-3)
    if is_count:
        ends_at = min(eventual * (smooth[0, 0] / smooth[0].sum()) / (smooth[1, 0] / smooth[1].sum()), 1 - 1e-3)
        shift, error = logit(ends_at) - logit(eventual), error * (1 - common) / (1 - eventual)
    wobble = DAILY_WOBBLE / sqrt(max(1, runs.start[-1] - runs.start[0]))
    total = sqrt(error**2 + wobble**2)
    change = 1 / (1 + exp(-logit(eventual) - shift)) - eventual
    return Contrast(z * error / total, shift, total, change, 1.96 * total * eventual * (1 - eventual), figures)


def logit(share: float) -> float:
    return log(share / (1 - share))


def _design_effect(own: Array, other: Array, groups: Array, other_groups: Array) -> float:
    if groups.max() < 0 and other_groups.max() < 0:
        return 1.0
    residuals = np.concatenate([own / len(own), -other / len(other)])
    return design_effect(residuals, np.concatenate([groups, other_groups]))
