"""How the application is doing now, in a sentence: by its new release if it has one, else by its latest days."""

from dataclasses import dataclass

import numpy as np

from recon_pipeline.stats.contrast import Trend, contrast
from recon_pipeline.stats.dating import period_of
from recon_pipeline.stats.releases import HOW_OFTEN, Comparison, Release, listed
from recon_pipeline.stats.rises import BASELINE_DAYS, Rise
from recon_pipeline.stats.runs import Runs

NOW_DAYS, NOW_RUNS = 7, 200
"""The latest runs are those of so many days, or of more where traffic is thin."""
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
    latest, own = runs.start[-1], runs[np.isin(runs.release, [release.code for release in live])]

    def said(trend: Trend, about: Runs, headline: str, evidence: str) -> Now:
        return Now(trend, period_of(about), names, f"{_TRENDS[trend]}: {headline[0].lower()}{headline[1:]}", evidence)

    # Releases that all began together are an experiment, and no change over time.
    new = [
        (one, comparisons.get(one.code))
        for one in live
        if one.began > max(latest - BASELINE_DAYS, releases[0].began + 1)
    ]
    judged = sorted(((one, found) for one, found in new if found), key=lambda pair: _WORST_FIRST.index(pair[1].trend))
    is_history = rise is not None and any(
        not one.is_live and one.ended > rise.since and (found := comparisons.get(one.code)) and found.trend == "worse"
        for one in releases
    )
    is_rising = rise is not None and not rise.is_over
    if judged and (not is_rising or judged[0][1].trend == "worse" or (is_history and judged[0][1].trend != "steady")):
        release, found = judged[0]
        headline = found.headline.removeprefix("It is too early to tell ")
        return said(found.trend, runs[release.places].between(release.began), headline, found.evidence)
    if rise and is_rising and (judged or not is_history):
        headline, _, evidence = rise.message.partition(". ")
        return said("worse", runs.between(rise.since), f"{headline}.", f"{evidence}.")
    since = max(latest - BASELINE_DAYS, min(latest - NOW_DAYS, own.start[-NOW_RUNS:][0]))
    recent, earlier = own.between(since), runs.between(since - BASELINE_DAYS, since)
    subject = f"the runs of {period_of(recent)}" + (f" ({listed(names)})" if names else "")
    if not (change := contrast(recent, earlier)):
        why = "there are no earlier runs to hold them against" if not len(earlier) else "too little truth has come"
        return said("too_early", recent, f"for {subject}, {why}.", "")
    # It is the alert that calls them worse, so that the two never disagree.
    trend: Trend = "too_early" if change.trend == "worse" else change.trend
    how = "may differ from" if trend == "too_early" else f"are {HOW_OFTEN[trend]}"
    return said(trend, recent, f"{subject} {how} earlier ones.", f"{change.against('earlier runs')}.")
