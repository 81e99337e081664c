"""Whether a gate's pass held on the truth that came after it."""

from dataclasses import dataclass
from typing import Literal

from recon_pipeline.stats.estimates import Estimate
from recon_pipeline.stats.paired import Draws, odds_of_less, paired_difference, share
from recon_pipeline.stats.paired_cases import COMPARED, PairedCases, cautious_change

ODDS = 20
"""The question is asked again after every job, and chance may overturn one harmless pass in this many."""
MASKED = "masked"
"""The result of a candidate whose answer cannot be restored. It stops a pass from holding, and overturns none."""
Standing = Literal["held", "overturned", "undecided"]
Bar = Literal["baseline", "floor"]


@dataclass(frozen=True)
class Late:
    outcome: Standing | None
    """None unless the gate passed."""
    reason: str
    fell_below: Bar | None
    is_revised: bool
    """What overturned it is new values for the gate's own cases."""
    cases: int
    groups: int
    without_truth: int
    right: int
    paired: int
    """The cases that the baseline answered too. The rest of the figures are of these."""
    baseline_right: int
    gained: int
    lost: int
    difference: Estimate | None


def hold_pass(
    late: PairedCases, revised: PairedCases, without_truth: int, margin: float, floor: float | None, *, passed: bool
) -> Late:
    """`revised` are all the cases that had a reference, as they stand now that some have a new value."""
    changes = late.draws(_change_at_worst)
    difference = paired_difference(changes) if changes else None
    fell_below = regression_in(late, margin, floor) if passed else None
    outcome: Standing | None
    is_revised = False
    if not passed:
        outcome, reason = None, "There is no pass to hold."
    elif fell_below:
        outcome, reason = "overturned", f"On the late cases, {_worse(fell_below, floor)}."
    elif fell_below := regression_in(revised, margin, floor):
        is_revised = True
        outcome, reason = "overturned", f"With the references that have changed since, {_worse(fell_below, floor)}."
    else:
        outcome, reason = _short_of_regression(late, difference, without_truth, margin, floor)
    return Late(
        outcome=outcome,
        reason=reason,
        fell_below=fell_below,
        is_revised=is_revised,
        cases=late.pairs.total(),
        groups=late.groups.total(),
        without_truth=without_truth,
        right=late.candidate("right"),
        paired=late.baseline(*COMPARED),
        baseline_right=late.baseline("right"),
        gained=late.pairs["right", "wrong"],
        lost=late.pairs["wrong", "right"] + late.pairs["unscored", "right"],
        difference=difference,
    )


def regression_in(cases: PairedCases, margin: float, floor: float | None) -> Bar | None:
    """By the gate's rule, on evidence that looking again and again would not have found by chance."""
    changes = cases.draws(_change)
    rights: Draws = {} if floor is None else cases.draws(lambda candidate, _: int(candidate != "wrong"))
    odds = ODDS * (bool(changes) + bool(rights))
    if changes and odds_of_less(changes, 0) >= odds:
        difference = paired_difference(changes)
        if difference.high < 0 and difference.low <= -margin:
            return "baseline"
    if floor is not None and rights and odds_of_less(rights, floor) >= odds and share(rights).estimate < floor:
        return "floor"
    return None


def _short_of_regression(
    late: PairedCases, difference: Estimate | None, without_truth: int, margin: float, floor: float | None
) -> tuple[Standing, str]:
    if not late.groups:
        return "undecided", "No late case has truth yet." if without_truth else "It had no pending cases."
    reasons = []
    if difference:
        if difference.low <= -margin:
            return "undecided", f"The late cases neither prove a regression nor rule out a loss of {margin:.1%}."
        reasons.append(f"the target is not worse than the baseline by the margin of {margin:.1%}")
    if floor is not None:
        accuracy = share(late.draws(lambda candidate, _: int(candidate == "right")))
        if accuracy.estimate < floor or accuracy.low <= floor - margin:
            return "undecided", f"The late cases do not yet show whether accuracy meets the floor of {floor:.1%}."
        reasons.append(f"accuracy meets the floor of {floor:.1%}")
    if not reasons:
        return "undecided", "The baseline has no result on the late cases, and there is no floor."
    return "held", f"On the late cases, {' and '.join(reasons)}."


def _worse(bar: Bar, floor: float | None) -> str:
    return (
        "the target is worse than the baseline" if bar == "baseline" else f"accuracy is below the floor of {floor:.1%}"
    )


def _change(candidate: str, baseline: str | None) -> int | None:
    """Unscored is alike on both sides, or two equal versions would drift apart."""
    return None if baseline is None or candidate == MASKED else (candidate == "right") - (baseline == "right")


def _change_at_worst(candidate: str, baseline: str | None) -> int | None:
    if baseline is None or candidate == baseline == "unscored":  # such as a value with an empty cell
        return None
    return cautious_change("unscored" if candidate == MASKED else candidate, baseline)
