"""How a contract is doing now, and its accuracy overall, by release and over time."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from recon_pipeline.stats.accuracy import MAX_OPEN, MIN_LABELS, Sample, Weighed
from recon_pipeline.stats.dating import period_of, well_dated
from recon_pipeline.stats.estimates import Estimate, percent
from recon_pipeline.stats.forecast import Forecast, Forecaster, shown, together
from recon_pipeline.stats.now import Now, how_it_is_doing
from recon_pipeline.stats.releases import Comparison, compare_release, releases_of
from recon_pipeline.stats.rises import Rise, rise_in_disagreement
from recon_pipeline.stats.runs import OPEN, PASSING, REPLACED, UNCOVERED, Runs, as_date, places_by

MAX_PERIODS = 45
MAX_COMPARED = 20
"""The releases that ran last. Earlier ones have only their figures."""
GRAINS: dict[str, Callable[[date], date]] = {
    "day": lambda day: day,
    "week": lambda day: day - timedelta(days=day.weekday()),
    "month": lambda day: day.replace(day=1),
}


@dataclass(frozen=True)
class Figures:
    """Of any set of runs. `runs` counts those that the estimate is about."""

    accuracy: Estimate | None
    reason: str | None
    period: str | None
    runs: int
    labels: int
    groups: int
    """Among the labelled runs."""
    evidence_share: float | None
    right_among_labelled: float | None
    worst_case: float | None
    best_case: float | None
    pass_rate: float | None
    replaced: int
    open: int
    uncovered: int
    counted_before: tuple[int, int]
    """Of the open and of the uncovered runs, those count that started before these Unix times."""


@dataclass(frozen=True)
class ReleaseFigures:
    figures: Figures
    is_live: bool
    forecast: Estimate | None
    comparison: Comparison | None


@dataclass(frozen=True)
class Summary:
    now: Now
    overall: Figures
    caution: str | None
    forecast: Estimate | None
    forecast_period: str | None
    releases: dict[str | None, ReleaseFigures]
    grain: str
    periods: dict[date, Figures]
    fall: Comparison | None
    """Of a release that still runs."""
    rise: Rise | None

    def sentences(self) -> list[str]:
        overall, said = self.overall, [self.now.headline, self.now.evidence]
        if overall.accuracy:
            passed = percent(overall.pass_rate or 0)
            said.append(f"Accuracy of {overall.period} is {overall.accuracy}; the checks passed {passed}.")
        else:
            said.append(f"No estimate: {overall.reason}.")
        return list(filter(None, [*said, self.caution]))


def summarise(runs: Runs, last_rise: Rise | None = None) -> Summary:
    """`last_rise` is the latest alert about wrong answers."""
    weighed = Weighed.of(runs)
    sample, dated = Sample(weighed), weighed[well_dated(runs.start, runs.now)]
    traffic = dated.runs[dated.runs.phase != REPLACED]
    releases = releases_of(traffic)
    latest = sorted(releases, key=lambda release: release.ended)[-MAX_COMPARED:]
    comparisons = {release.code: compare_release(traffic, release) for release in latest if release.name}
    forecast, forecasts = _forecasts(dated, [release.code for release in latest])
    # A release whose runs are all misdated has no place in time, and comes first.
    order, live = {one.code: place for place, one in enumerate(releases)}, {one.code for one in releases if one.is_live}
    by_release = {
        runs.releases[code] if code >= 0 else None: ReleaseFigures(
            figures(weighed[places]), code in live, shown(forecasts.get(code)), comparisons.get(code)
        )
        for code, places in sorted(places_by(runs.release), key=lambda pair: order.get(pair[0], -1))
    }
    rise = rise_in_disagreement(traffic, last_rise, [release.began for release in releases[1:][-3:]])
    grain, periods = _periods(dated, most=sample.labels // MIN_LABELS)
    falls = [one for code in order if code in live and (one := comparisons.get(code)) and one.trend == "worse"]
    return Summary(
        now=how_it_is_doing(traffic, releases, comparisons, rise),
        overall=figures(weighed, sample),
        caution=_caution(weighed, sample),
        forecast=shown(forecast),
        forecast_period=period_of(traffic[traffic.is_waiting]),
        releases=by_release,
        grain=grain,
        periods=periods,
        fall=max(falls, key=lambda one: one.standard_errors, default=None),
        rise=rise,
    )


def figures(weighed: Weighed, sample: Sample | None = None) -> Figures:
    sample = sample or Sample(weighed)
    phases = np.bincount(weighed.runs.phase, minlength=REPLACED + 1).tolist()

    def share(count: float, of: int = sample.size) -> float | None:
        return float(count / of) if of else None

    return Figures(
        accuracy=sample.accuracy,
        reason=sample.obstacle,
        period=period_of(sample.runs[well_dated(sample.runs.start, sample.runs.now)]),
        runs=sample.size,
        labels=sample.labels,
        groups=sample.groups,
        evidence_share=share(sample.labels),
        right_among_labelled=share(sample.right, sample.labels),
        worst_case=share(sample.right),
        best_case=share(sample.right + sample.is_unknown.sum()),
        pass_rate=share(np.sum(sample.runs.stratum == PASSING)),
        replaced=phases[REPLACED],
        open=phases[OPEN],
        uncovered=phases[UNCOVERED],
        counted_before=(_after_last(sample.runs, OPEN), _after_last(sample.runs, UNCOVERED)),
    )


def _after_last(runs: Runs, phase: int) -> int:
    starts = runs.start[runs.phase == phase]
    return int(round(starts[-1] * 86_400, 5) // 1) + 1 if len(starts) else 0


def grain_for(days: Collection[date], most: int = MAX_PERIODS) -> str:
    """The finest grain that gives at most so many periods."""
    fitting = (name for name, start in GRAINS.items() if len(set(map(start, days))) <= min(most, MAX_PERIODS))
    return next(fitting, "month")


def _periods(dated: Weighed, most: int) -> tuple[str, dict[date, Figures]]:
    days, firsts = np.unique(np.floor(dated.runs.start), return_index=True)
    grain = grain_for([as_date(day) for day in np.unique(np.floor(dated.runs.start[dated.counts]))], most)
    cuts: dict[date, int] = {}
    for day, first in zip(days, firsts.tolist(), strict=True):
        cuts.setdefault(GRAINS[grain](as_date(day)), first)
    ends = [*cuts.values(), len(dated.runs)][1:]
    return grain, {start: figures(dated[first:end]) for (start, first), end in zip(cuts.items(), ends, strict=True)}


def _forecasts(dated: Weighed, codes: list[int]) -> tuple[Forecast | None, dict[int, Forecast]]:
    """For all waiting runs, and for those of some releases. Each release goes by its own early truth."""
    forecaster, waiting = Forecaster(dated), dated.runs[dated.runs.is_waiting]
    by_release = {code: one for code in codes if (one := forecaster.forecast(waiting[waiting.release == code]))}
    parts = list(filter(None, [*by_release.values(), forecaster.forecast(waiting[~np.isin(waiting.release, codes)])]))
    return together(parts) if parts else None, by_release


def _caution(weighed: Weighed, sample: Sample) -> str | None:
    """What an estimate rests on, where that is mostly not the runs' own truth."""
    if not sample.accuracy or (unknown := sample.is_unknown.sum()) <= MAX_OPEN * sample.size:
        return None
    gap = f"{unknown:,} of {sample.size:,} runs have no truth"
    if weighed.is_contradicted:
        return f"{gap}. The random reviews contradict a source's `representative: true`, so the estimate rests on them."
    if weighed.by_review >= sample.rates.keys():
        return f"{gap}. The estimate rests on the random review sample, so keep answering all of it (`recon review`)."
    return f"{gap}. The estimate rests on `representative: true`. Random reviews (`recon review`) would test that."
