"""A contract's accuracy with all that must be said beside it: overall, by release and over time."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

from recon_pipeline.stats.accuracy import (
    MIN_LABELS,
    PASSING,
    Cell,
    Sample,
    count,
    forecast,
    grouped,
    strata_with_review_sample,
)
from recon_pipeline.stats.dating import in_order
from recon_pipeline.stats.estimates import Estimate, percent

FAR_APART = 0.2
MAX_PERIODS = 45
MIN_FALL = 0.03
GRAINS: dict[str, Callable[[date], date]] = {
    "day": lambda day: day,
    "week": lambda day: day - timedelta(days=day.weekday()),
    "month": lambda day: day.replace(day=1),
}


@dataclass(frozen=True)
class Figures:
    """Of any set of runs. `runs` counts those with a closed window, which are all that the estimate rests on."""

    accuracy: Estimate | None
    reason: str | None
    runs: int
    labels: int
    evidence_share: float | None
    worst_case: float | None
    best_case: float | None
    pass_rate: float | None
    """Of the same runs; of the waiting ones as long as no window has closed."""
    replaced: int
    open: int
    uncovered: int


@dataclass(frozen=True)
class Fall:
    """A release that is significantly less often right than the one before it."""

    release: str
    headline: str
    evidence: str


@dataclass(frozen=True)
class Summary:
    overall: Figures
    caution: str | None
    forecast: Estimate | None
    releases: dict[str | None, Figures]
    grain: str
    periods: dict[date, Figures]
    fall: Fall | None

    def sentences(self) -> list[str]:
        """The answer in words, with any caution first."""
        overall = self.overall
        said = [self.caution] if self.caution else []
        if overall.accuracy:
            said.append(f"Accuracy is {overall.accuracy}; the checks passed {percent(overall.pass_rate or 0)}.")
        else:
            said.append(f"No estimate: {overall.reason}.")
        return [*said, self.fall.headline, self.fall.evidence] if self.fall else said


def summarise(cells: Sequence[Cell]) -> Summary:
    """`cells` are one contract's, oldest first."""
    by_review = strata_with_review_sample(cells)
    releases, sample = in_order(cells, lambda cell: cell.release), Sample(cells, by_review)
    dated = [cell for cell in cells if not cell.is_misdated]
    grain = grain_for({cell.day for cell in dated if cell.phase == "closed"}, most=sample.labels // MIN_LABELS)
    periods = grouped(dated, lambda cell: GRAINS[grain](cell.day))
    return Summary(
        overall=figures(cells, by_review),
        caution=_caution(sample),
        forecast=_forecast(sample, releases, by_review),
        releases={release: figures(group, by_review) for release, group in releases.items()},
        grain=grain,
        periods={start: figures(periods[start], by_review) for start in sorted(periods)},
        fall=_latest_fall(releases, by_review),
    )


def grain_for(days: Collection[date], most: int = MAX_PERIODS) -> str:
    """The finest grain that gives at most so many periods."""
    fitting = (name for name, start in GRAINS.items() if len(set(map(start, days))) <= min(most, MAX_PERIODS))
    return next(fitting, "month")


def figures(cells: Sequence[Cell], by_review: Collection[str]) -> Figures:
    sample, phases = Sample(cells, by_review), grouped(cells, lambda cell: str(cell.phase))
    judged = phases.get("closed") or [cell for cell in cells if cell.phase != "replaced"]
    reason = sample.obstacle
    if not sample.runs and "uncovered" in phases:
        reason = (
            "no closed window is covered by its event source; that takes files for every day, and a row that matches"
        )
    return Figures(
        accuracy=sample.accuracy,
        reason=reason,
        runs=sample.runs,
        labels=sample.labels,
        evidence_share=sample.labels / sample.runs if sample.runs else None,
        worst_case=sample.right / sample.runs if sample.runs else None,
        best_case=(sample.right + sample.unknown) / sample.runs if sample.runs else None,
        pass_rate=count(cell for cell in judged if cell.stratum == PASSING) / count(judged) if judged else None,
        replaced=count(phases.get("replaced", ())),
        open=count(phases.get("open", ())),
        uncovered=count(phases.get("uncovered", ())),
    )


def _caution(sample: Sample) -> str | None:
    if not sample.runs or sample.unknown <= FAR_APART * sample.runs:
        return None
    worst, best = sample.right / sample.runs, (sample.right + sample.unknown) / sample.runs
    gap = f"{sample.unknown:,} of {sample.runs:,} runs have no truth"
    if not sample.accuracy:
        return f"{gap}. Answer the random review sample (`recon review`) to earn an estimate."
    reviewed = sum(s.unknown for s in sample.strata.values() if s.by_review and s.rate)
    advice = (
        "The estimate rests on the random review sample, so keep answering all of it (`recon review`)."
        if sample.unknown - reviewed <= FAR_APART * sample.runs
        else "The estimate assumes that they are; answer the random review sample (`recon review`) to find out."
    )
    return (
        f"{gap}. Unless they are like the labelled runs, accuracy may be anywhere from "
        f"{percent(worst)} to {percent(best)}. {advice}"
    )


def _forecast(whole: Sample, releases: dict[str | None, list[Cell]], by_review: Collection[str]) -> Estimate | None:
    """A release goes by its own record once it has one."""
    with_record, without = [], []
    for cells in releases.values():
        if waiting := [cell for cell in cells if cell.phase in ("open", "uncovered")]:
            own = Sample(cells, by_review)
            if own.accuracy:
                with_record.append((own, waiting))
            else:
                without += waiting
    return forecast([*with_record, (whole, without)]) if whole.accuracy and (with_record or without) else None


def _latest_fall(releases: dict[str | None, list[Cell]], by_review: Collection[str]) -> Fall | None:
    """Among the last few releases that have an estimate."""
    measured = [(name, cells) for name, cells in releases.items() if name and Sample(cells, by_review).accuracy]
    for (previous, old), (release, new) in reversed(list(pairwise(measured[-4:]))):
        if fall := _fall(previous, old, release, new, by_review):
            return fall
    return None


def _fall(
    previous: str, old: Sequence[Cell], release: str, new: Sequence[Cell], by_review: Collection[str]
) -> Fall | None:
    """The release is blamed only on runs under one snapshot, where no edit of the contract can be the cause."""
    alike = _under_one_snapshot(old, new, by_review)
    before, now = alike or (figures(old, by_review), figures(new, by_review))
    if not (now.accuracy and before.accuracy) or now.accuracy.high >= before.accuracy.low:
        return None
    lost, passed, passed_before = (
        before.accuracy.estimate - now.accuracy.estimate,
        now.pass_rate or 0,
        before.pass_rate or 0,
    )
    if lost < MIN_FALL:
        return None
    missed = ", and the online checks missed it" if passed_before - passed < lost / 4 else ""
    rates = (
        f"{percent(now.accuracy.estimate)} of its runs are right, against {percent(before.accuracy.estimate)} "
        f"of release {previous}. The checks passed {percent(passed)} and {percent(passed_before)}."
    )
    if alike:
        return Fall(release, f"Release {release} is worse{missed}.", f"Under the same snapshot, {rates}")
    doubt = "The contract changed too; `recon compare` tells the two causes apart."
    return Fall(release, f"Accuracy fell with release {release}{missed}.", f"{rates} {doubt}")


def _under_one_snapshot(
    old: Sequence[Cell], new: Sequence[Cell], by_review: Collection[str]
) -> tuple[Figures, Figures] | None:
    for snapshot, cells in reversed(in_order(new, lambda cell: cell.contract_hash).items()):
        before = figures([cell for cell in old if cell.contract_hash == snapshot], by_review)
        now = figures(cells, by_review)
        if before.accuracy and now.accuracy:
            return before, now
    return None
