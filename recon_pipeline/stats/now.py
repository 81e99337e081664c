"""How the application is doing now, in a sentence: by its new release if it has one, else by its latest days."""

from dataclasses import dataclass

import numpy as np

from recon_pipeline.stats.contrast import MIN_RUNS, Trend, contrast
from recon_pipeline.stats.dating import period_of
from recon_pipeline.stats.releases import HOW_OFTEN, Comparison, Release, listed
from recon_pipeline.stats.rises import BASELINE_DAYS, Rise
from recon_pipeline.stats.runs import Runs

NOW_DAYS, NOW_RUNS = 7, 200
"""The latest runs are those of so many days, or of more where traffic is thin."""
FREQUENT_RELEASES = 3
"""With more in NOW_DAYS, the newest is never old enough to be judged."""
_TRENDS = {"worse": "Worse", "too_early": "Too early to tell", "steady": "Steady", "better": "Better"}
_WORST_FIRST = list(_TRENDS)


@dataclass(frozen=True)
class Now:
    trend: Trend
    period: str | None
    releases: list[str]
    headline: str
    evidence: str


def how_it_is_doing(
    runs: Runs, releases: list[Release], comparisons: dict[int, Comparison | None], rise: Rise | None
) -> Now:
    live = [release for release in releases if release.is_live]
    names = [release.name for release in live if release.name]
    if not live:
        return Now("too_early", None, [], "Too early to tell: there is no run yet.", "")
    latest = runs.start[-1]
    withdrawn = [
        one for one in releases if not one.is_live and (found := comparisons.get(one.code)) and found.trend == "worse"
    ]

    def said(trend: Trend, about: Runs, headline: str, evidence: str) -> Now:
        return Now(trend, period_of(about), names, f"{_TRENDS[trend]}: {headline[0].lower()}{headline[1:]}", evidence)

    judged = _new_releases(releases, comparisons, latest)
    is_rising = rise is not None and not rise.is_over
    if judged and (not is_rising or judged[0][1].trend == "worse"):
        release, found = judged[0]
        headline = found.headline.removeprefix("It is too early to tell ")
        return said(found.trend, runs[release.places].between(release.began), headline, found.evidence)
    if rise and is_rising:
        if (bad := max(withdrawn, key=lambda one: one.ended, default=None)) and bad.ended > rise.since:
            after = runs[runs.start > bad.ended]
            change = contrast(after, runs.between(rise.since - BASELINE_DAYS, rise.since))
            if not change or change.trend != "worse":
                headline = f"whether the rise in wrong answers is over, now that release {bad.name} is replaced."
                return said(
                    "too_early", after, headline, f"{change.against('the runs before the rise')}." if change else ""
                )
        headline, _, evidence = rise.message.partition(". ")
        return said("worse", runs.between(rise.since), f"{headline}.", f"{evidence}.")
    own = runs[~np.isin(runs.release, [one.code for one in withdrawn])]
    since = max(own.start[-1] - BASELINE_DAYS, min(latest - NOW_DAYS, own.start[-NOW_RUNS:][0]))
    recent, earlier = own.between(since), own.between(since - BASELINE_DAYS, since)
    is_one_release = len(names) == 1 and (recent.release == live[0].code).all()
    subject = f"the runs of {period_of(recent)}" + (f" ({listed(names)})" if is_one_release else "")
    if not (change := contrast(recent, earlier)):
        why = "there are no earlier runs to hold them against" if not len(earlier) else "too little truth has come"
        return said("too_early", recent, f"for {subject}, {why}.", "")
    evidence = f"{change.against('earlier runs')}."
    # It is the alert that calls them worse, so that the two never disagree.
    if change.trend in ("worse", "too_early"):
        return said("too_early", recent, f"whether {subject} differ from earlier ones.", evidence)
    return said(change.trend, recent, f"{subject} are {HOW_OFTEN[change.trend]} earlier ones.", evidence)


def _new_releases(
    releases: list[Release], comparisons: dict[int, Comparison | None], latest: float
) -> list[tuple[Release, Comparison]]:
    """Those that may be the headline, worst first."""
    are_frequent = sum(one.began > latest - NOW_DAYS for one in releases) > FREQUENT_RELEASES
    # Releases that all began together are an experiment, and no change over time.
    since, judged = max(latest - BASELINE_DAYS, releases[0].began + 1), []
    for one in releases:
        if one.is_live and one.began > since and (found := comparisons.get(one.code)):
            is_stray = len(one.places) < MIN_RUNS and one.began < latest - 1
            if found.trend != "too_early" or not (are_frequent or is_stray):
                judged.append((one, found))
    return sorted(judged, key=lambda pair: _WORST_FIRST.index(pair[1].trend))
