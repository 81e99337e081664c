"""From each case's result on both sides to pass, regression or undecided."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from recon_pipeline.formats.receipts import Decision, Outcome, Result
from recon_pipeline.stats.estimates import Estimate
from recon_pipeline.stats.paired import more_cases_needed, paired_difference, share

Pair = tuple[Result, Result | None]
"""The candidate's result, and the baseline's if it has one."""
Conclusion = tuple[Outcome, str]
_WORST_FIRST = ("regression", "undecided", "pass")


@dataclass(frozen=True)
class Tally:
    """Cases by their pair of results."""

    pairs: Counter[Pair]

    def candidate(self, *results: Result) -> int:
        return sum(count for (result, _), count in self.pairs.items() if result in results)

    def baseline(self, *results: Result) -> int:
        return sum(count for (_, result), count in self.pairs.items() if result in results)

    @property
    def referenced(self) -> int:
        return self.candidate("right", "wrong", "unscored")

    @property
    def gained(self) -> int:
        return self.pairs["right", "wrong"]

    @property
    def lost(self) -> int:
        return self.pairs["wrong", "right"] + self.pairs["unscored", "right"]

    @property
    def doubtful(self) -> int:
        """The baseline is unscored and may have been right. These stop a pass, but prove no regression."""
        return self.pairs["wrong", "unscored"] + self.pairs["unscored", "unscored"]


def decide(pairs: Sequence[Pair], margin: float, floor: float | None, *, baseline_worked: bool = True) -> Decision:
    tally = Tally(Counter(pairs))
    cases, right = tally.referenced, tally.candidate("right")
    accuracy = share(right, cases) if cases else None
    difference = None
    conclusions = list(_lack_of_evidence(tally))
    if tally.baseline("right", "wrong", "unscored"):
        difference = paired_difference(tally.gained, tally.lost + tally.doubtful, cases)
        if not baseline_worked:
            conclusions.append(
                ("undecided", "The baseline gave no answer to any case, so it is nothing to compare with.")
            )
        conclusions.append(_against_baseline(tally, difference, margin))
    if accuracy and floor is not None and tally.candidate("right", "wrong"):
        conclusions.append(_against_floor(right, cases, margin, floor))
    conclusions += _checks_on_pending(tally, margin, floor)
    outcome = min((outcome for outcome, _ in conclusions), key=_WORST_FIRST.index)
    reasons = [reason for found, reason in conclusions if found == outcome]
    return Decision(
        outcome, " ".join(reasons if outcome == "pass" else reasons[:1]), margin, floor, accuracy, difference
    )


def _lack_of_evidence(tally: Tally) -> list[Conclusion]:
    if not tally.referenced:
        return [("undecided", "No case has a reference, so nothing could be verified.")]
    if tally.candidate("right"):
        return []
    if tally.candidate("wrong") >= tally.candidate("unscored"):
        return [("regression", "Nothing worked: the candidate got no case right.")]
    return [("undecided", f"Nothing was verified: {tally.candidate('unscored'):,} cases could not be scored.")]


def _against_baseline(tally: Tally, difference: Estimate, margin: float) -> Conclusion:
    cases, gained, lost = tally.referenced, tally.gained, tally.lost
    if difference.low > -margin:
        return "pass", f"The candidate is not worse than the baseline by the margin of {margin:.1%}."
    if paired_difference(gained, lost, cases).high < 0:
        return "regression", "The candidate is worse than the baseline."
    if difference.high < 0 or paired_difference(gained, lost, cases).low > -margin:
        return "undecided", f"{tally.doubtful:,} cases on which the baseline is unscored count against the candidate."

    def is_decided(times: float) -> bool:
        larger = paired_difference(gained * times, (lost + tally.doubtful) * times, cases * times)
        return larger.low > -margin or larger.high < 0

    return "undecided", f"No loss is shown, but one of {margin:.1%} is not ruled out. {_more(cases, is_decided)}"


def _against_floor(right: int, cases: int, margin: float, floor: float) -> Conclusion:
    def is_clear(times: float) -> bool:
        return share(right * times, cases * times).low > floor - margin

    if right / cases < floor:
        return "regression", f"Accuracy is below the floor of {floor:.1%}."
    if is_clear(1):
        return "pass", f"Accuracy meets the floor of {floor:.1%}."
    return "undecided", f"Accuracy meets the floor of {floor:.1%}, but that may be chance. {_more(cases, is_clear)}"


def _checks_on_pending(tally: Tally, margin: float, floor: float | None) -> list[Conclusion]:
    """Passing its checks does not make a case right, so cases with no reference can only count against a change."""
    cases = tally.candidate("pending", "failed")
    if not cases:
        return []
    paired = tally.baseline("pending", "failed")
    fixed, broken = tally.pairs["pending", "failed"], tally.pairs["failed", "pending"]
    if paired and paired_difference(fixed, broken, paired).high < 0:
        return [("regression", "On cases with no reference, the candidate fails more checks than the baseline.")]
    bar = floor or 0
    if paired < cases and tally.referenced:
        bar = max(bar, tally.baseline("right") / tally.referenced - margin)
    if share(tally.candidate("pending"), cases).high < bar:
        return [("regression", f"So many cases with no reference fail a check that under {bar:.1%} can be right.")]
    return []


def _more(cases: int, is_decided: Callable[[float], bool]) -> str:
    more = more_cases_needed(cases, is_decided)
    if more is None:
        return "At these rates no number of cases would decide it; widen --margin."
    return f"At these rates, about {more:,} more {'case' if more == 1 else 'cases'} would decide it."
