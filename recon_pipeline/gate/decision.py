"""From each case's result on both sides to pass, regression or undecided."""

from collections.abc import Callable

from recon_pipeline.formats.receipts import UNCOMPARED, Decision, Outcome
from recon_pipeline.stats.estimates import Estimate
from recon_pipeline.stats.paired import Draws, is_shown, more_cases_needed, paired_difference, scaled, share
from recon_pipeline.stats.paired_cases import COMPARED, PairedCases, cautious_change, is_right, proven_change

Conclusion = tuple[Outcome, str]
NO_REFERENCE = "No case has a reference, so nothing could be verified."
_WORST_FIRST = ("regression", "undecided", "pass")


def decide(
    cases: PairedCases,
    margin: float,
    floor: float | None,
    *,
    baseline_worked: bool = True,
    if_none_compared: str = NO_REFERENCE,
) -> Decision:
    rights = cases.draws(is_right)
    accuracy = share(rights) if rights else None
    difference = None
    conclusions: list[Conclusion] = _lack_of_evidence(cases) if rights else [("undecided", if_none_compared)]
    if rights and cases.baseline(*COMPARED):
        difference = paired_difference(cases.draws(cautious_change))
        if not baseline_worked:
            conclusions.append(
                ("undecided", "The baseline gave no answer to any case, so it is nothing to compare with.")
            )
        conclusions.append(_against_baseline(cases, difference, margin))
    if accuracy and floor is not None and cases.candidate("right", "wrong"):
        conclusions.append(_against_floor(rights, accuracy, margin, floor))
    conclusions += _checks_on_pending(cases, margin, floor)
    outcome = min((outcome for outcome, _ in conclusions), key=_WORST_FIRST.index)
    reasons = [reason for found, reason in conclusions if found == outcome]
    return Decision(
        outcome, " ".join(reasons if outcome == "pass" else reasons[:1]), margin, floor, accuracy, difference
    )


def _lack_of_evidence(cases: PairedCases) -> list[Conclusion]:
    if cases.candidate("right"):
        return []
    if cases.candidate("wrong") >= cases.candidate("unscored"):
        return [("regression", "Nothing worked: the candidate got no case right.")]
    return [("undecided", f"Nothing was verified: {cases.candidate('unscored'):,} cases could not be scored.")]


def _against_baseline(cases: PairedCases, difference: Estimate, margin: float) -> Conclusion:
    if difference.low > -margin:
        return "pass", f"The candidate is not worse than the baseline by the margin of {margin:.1%}."
    proven = paired_difference(cases.draws(proven_change))
    if proven.high < 0:
        return "regression", "The candidate is worse than the baseline."
    if difference.high < 0 or proven.low > -margin:
        doubtful = cases.pairs["wrong", "unscored"] + cases.pairs["unscored", "unscored"]
        return "undecided", f"{doubtful:,} cases on which the baseline is unscored count against the candidate."

    def is_decided(draws: Draws) -> bool:
        return is_shown(draws, -margin, end=-1) or is_shown(draws, 0, end=1)

    more = _more(cases.draws(cautious_change), is_decided)
    if proven.estimate <= -margin < 0:
        return "undecided", f"The candidate did worse than the baseline, but that may be chance. {more}"
    return "undecided", f"No loss is shown, but one of {margin:.1%} is not ruled out. {more}"


def _against_floor(rights: Draws, accuracy: Estimate, margin: float, floor: float) -> Conclusion:
    def is_clear(draws: Draws) -> bool:
        return floor < margin or is_shown(draws, floor - margin, end=0)

    if accuracy.estimate < floor:
        return "regression", f"Accuracy is below the floor of {floor:.1%}."
    if is_clear(rights):
        return "pass", f"Accuracy meets the floor of {floor:.1%}."
    return "undecided", f"Accuracy meets the floor of {floor:.1%}, but that may be chance. {_more(rights, is_clear)}"


def _checks_on_pending(cases: PairedCases, margin: float, floor: float | None) -> list[Conclusion]:
    """Passing its checks does not make a case right, so cases with no reference can only count against a change."""

    def change(candidate: str, baseline: str | None) -> int | None:
        is_paired = candidate in UNCOMPARED and baseline in UNCOMPARED
        return (candidate == "pending") - (baseline == "pending") if is_paired else None

    passes = cases.draws(lambda candidate, _: int(candidate == "pending") if candidate in UNCOMPARED else None)
    if not passes:
        return []
    if (changes := cases.draws(change)) and paired_difference(changes).high < 0:
        return [("regression", "On cases with no reference, the candidate fails more checks than the baseline.")]
    bar = floor or 0
    if cases.baseline(*UNCOMPARED) < cases.candidate(*UNCOMPARED) and (compared := cases.candidate(*COMPARED)):
        bar = max(bar, cases.baseline("right") / compared - margin)
    if share(passes).high < bar:
        return [("regression", f"So many cases with no reference fail a check that under {bar:.1%} can be right.")]
    return []


def _more(draws: Draws, is_decided: Callable[[Draws], bool]) -> str:
    cases, groups = int(sum(size * count for (size, _), count in draws.items())), sum(draws.values())
    more = more_cases_needed(cases, lambda times: is_decided(scaled(draws, times)))
    if more is None:
        return "At these rates no number of cases would decide it; widen --margin."
    where = " in new groups like these" if groups < cases else ""
    return f"At these rates, about {more:,} more {'case' if more == 1 else 'cases'}{where} would decide it."
