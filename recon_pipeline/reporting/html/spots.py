"""A contract's weak spots as one list, in which no spot and no run stands twice."""

from dataclasses import dataclass

from recon_pipeline.reporting.breakdown.records import ContractCauses, WeakSpot

SAME_RUNS = 0.9


@dataclass
class ShownSpot:
    spot: WeakSpot
    release: str | None
    """The worse release within which it was found."""
    examples: list[str]
    in_all_releases: WeakSpot | None = None
    """The same condition, where it is a weak spot of the whole contract too."""


def shown_spots(causes: ContractCauses) -> list[ShownSpot]:
    """Those of worse releases come first."""
    shown = [ShownSpot(spot, name, []) for name, own in causes.worse_releases.items() for spot in own.weak_spots]
    of_releases = list(shown)
    for spot in causes.overall.weak_spots:
        if any(len(set(spot.run_ids) & set(one.spot.run_ids)) >= SAME_RUNS * spot.runs for one in of_releases):
            continue
        if alike := next((one for one in of_releases if one.spot.where == spot.where), None):
            alike.in_all_releases = spot
        else:
            shown.append(ShownSpot(spot, None, []))
    seen: set[str] = set()
    for one in shown:
        # A spot whose every example has been shown still needs one.
        one.examples = [run_id for run_id in one.spot.examples if run_id not in seen] or one.spot.examples[:1]
        seen.update(one.examples)
    return shown
