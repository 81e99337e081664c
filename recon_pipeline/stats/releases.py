"""When each release ran, and how it did against those that ran beside it or before it."""

from dataclasses import dataclass

import numpy as np

from recon_pipeline.stats.contrast import MIN_RUNS, Contrast, Trend, contrast
from recon_pipeline.stats.dating import lifetime
from recon_pipeline.stats.estimates import percent
from recon_pipeline.stats.rises import BASELINE_DAYS
from recon_pipeline.stats.runs import NO_RELEASE, PASSING, Array, Runs, places_by

MISSED_RUNS = 8
"""A release is replaced once so many more of its runs should have come."""
LATEST_RUNS = 50
_NAMES_SHOWN = 3
HOW_OFTEN = {"worse": "wrong more often than", "better": "wrong less often than", "steady": "wrong about as often as"}


@dataclass(frozen=True)
class Release:
    code: int
    name: str | None
    places: Array
    began: float
    ended: float
    is_live: bool


@dataclass(frozen=True)
class Comparison:
    release: str
    others: list[str]
    side_by_side: bool
    trend: Trend
    headline: str
    evidence: str
    standard_errors: float = 0
    """By which it is worse."""


def releases_of(runs: Runs) -> list[Release]:
    """In the order in which they began. Runs with no release are one too, with no name."""
    found = []
    for code, places in places_by(runs.release):
        began, ended = lifetime(runs.start[places])
        latest = places[runs.start[places] <= ended][-LATEST_RUNS:]
        share = len(latest) / (latest[-1] - latest[0] + 1)
        is_live = (len(runs) - np.searchsorted(runs.start, ended, "right")) * share < MISSED_RUNS
        name = None if code == NO_RELEASE else runs.releases[code]
        found.append(Release(code, name, places, began, ended, bool(is_live)))
    return sorted(found, key=lambda release: (release.began, release.name or ""))


def compare_release(runs: Runs, release: Release) -> Comparison | None:
    """With the releases that shared its traffic, which rules out a change in that; else with the one it replaced."""
    beside, before = _side_by_side(runs, release), _with_predecessor(runs, release)
    return before if not beside or (beside.trend == "too_early" and before and before.trend != "too_early") else beside


def _side_by_side(runs: Runs, release: Release) -> Comparison | None:
    during = runs.between(release.began, np.nextafter(release.ended, np.inf))
    own, others = during[during.release == release.code], during[~np.isin(during.release, (release.code, NO_RELEASE))]
    if len(others) < MIN_RUNS:
        return None
    # Another release that came and went in between did not run beside this one.
    tenths = [part for part in np.array_split(own.start, 10) if len(part)]
    shared = [
        np.searchsorted(others.start, part[-1], "right") > np.searchsorted(others.start, part[0]) for part in tenths
    ]
    if sum(shared) < len(tenths) / 2:
        return None
    return _compared(own.between(others.start[0], np.nextafter(others.start[-1], np.inf)), others, release, True)


def _with_predecessor(runs: Runs, release: Release) -> Comparison | None:
    before = runs.between(-np.inf, release.began)
    before = before[before.release != release.code]
    if not len(before) or (code := np.bincount(before.release[-4 * LATEST_RUNS :] + 1).argmax() - 1) == NO_RELEASE:
        return None
    others = before[before.release == code]
    own = runs[release.places].between(release.began, release.began + BASELINE_DAYS)
    return _compared(own, others.between(others.start[-1] - BASELINE_DAYS), release, False)


def _compared(own: Runs, others: Runs, release: Release, side_by_side: bool) -> Comparison:
    names = [others.releases[code] for code in np.unique(others.release)]
    them = listed(names) + (", which ran beside it" if side_by_side else "")
    subject, found = f"Release {release.name}", _under_one_snapshot(own, others)
    is_blamed = found is not None
    if not (found := found or contrast(own, others)) or found.trend == "too_early":
        said = f"{found.against(listed(names))}." if found else "Too little of their truth has come."
        headline = f"It is too early to tell how release {release.name} does against {them}."
        return Comparison(str(release.name), names, side_by_side, "too_early", headline, said)
    passed, others_passed = (float(np.mean(side.stratum == PASSING)) for side in (own, others))
    is_missed = found.trend == "worse" and others_passed - passed < found.change / 4
    headline = (
        f"{subject} is {HOW_OFTEN[found.trend]} {them}{', and the online checks missed it' if is_missed else ''}."
    )
    is_edited = is_blamed and len(np.union1d(own.snapshot, others.snapshot)) > 1
    evidence = found.against(listed(names)) + (", under the same snapshot. " if is_edited else ". ")
    evidence += f"The checks passed {percent(passed)} and {percent(others_passed)}."
    if not is_blamed and found.trend != "steady":
        headline = f"Accuracy {'fell' if found.trend == 'worse' else 'rose'} with release {release.name}."
        evidence += " The contract changed too; `recon compare` tells the two causes apart."
    return Comparison(str(release.name), names, side_by_side, found.trend, headline, evidence, float(found.z))


def _under_one_snapshot(own: Runs, others: Runs) -> Contrast | None:
    """There no edit of the contract can be the cause. The snapshot that says most is taken."""
    shared = np.intersect1d(own.snapshot, others.snapshot)
    found = (contrast(own[own.snapshot == code], others[others.snapshot == code]) for code in shared)
    return min(filter(None, found), key=lambda one: one.error, default=None)


def listed(names: list[str]) -> str:
    if len(names) > _NAMES_SHOWN:
        return f"{len(names)} other releases"
    return f"release {names[0]}" if len(names) == 1 else f"releases {', '.join(names[:-1])} and {names[-1]}"
