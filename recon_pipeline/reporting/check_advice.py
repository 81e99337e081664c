"""Whether to keep a check, in plain words and no further than its figures go."""

from shlex import quote
from typing import Literal, NamedTuple

from recon_pipeline.reporting.check_quality import Judge
from recon_pipeline.stats.check_quality import MIN_OF_EACH, WEAK_AUROC
from recon_pipeline.stats.estimates import percent

Action = Literal["keep", "weak", "retune", "rule", "drop", "wait", "sample"]
_TITLES: dict[Action, str] = {
    "keep": "Keep it",
    "weak": "Keep it, but do not rely on it",
    "retune": "Keep it, with another threshold",
    "rule": "Keep it if you need the rule",
    "drop": "Fix it or drop it",
    "wait": "Too early to say",
    "sample": "Not certain yet",
}


class Advice(NamedTuple):
    action: Action
    because: str

    @property
    def title(self) -> str:
        return _TITLES[self.action]


def advice_on(judge: Judge) -> Advice:
    advice = _by_figures(judge)
    if judge.is_weighed or advice.action in ("wait", "rule"):
        return advice
    caveat = "But that is on the runs that have truth, which may not be typical; decide once there is an estimate."
    return Advice("sample", f"{advice.because} {caveat}")


def _by_figures(judge: Judge) -> Advice:
    found = judge.performance
    try_another = f"Edit it or add another, and `recon try {quote(judge.contract)}` scores that before it is pinned."
    if not found.labels:
        look = f"`recon explain --sample {judge.check}` shows what it does."
        return Advice("wait", f"It has scored no run that has truth. {look}")
    if not (found.auroc and found.false_pass and found.false_alarm):
        return Advice("wait", f"It takes {MIN_OF_EACH} right and {MIN_OF_EACH} wrong runs with truth.")
    if found.reading == "undecided":
        return Advice("wait", "It may be useful, or no better than chance. More runs with truth will tell.")
    if found.reading == "rule":
        return Advice("rule", "It enforces a rule, but passing it is no sign of a right answer.")
    if found.reading == "noise":
        if found.auroc.high < 0.5:
            return Advice(
                "drop", f"It scores wrong runs higher than right ones. Is its scale upside down? {try_another}"
            )
        return Advice("drop", f"It is noise: it tells right from wrong no better than chance. {try_another}")
    if better := found.better:
        rates = f"{percent(better.false_pass)} false passes and {percent(better.false_alarm)} false alarms"
        return Advice("retune", f"On these runs, `min: {better.min:g}` would have given {rates}.")
    caught = 1 - found.false_pass.estimate
    if caught <= found.false_alarm.estimate + 1e-9:
        weak = "Its scores beat chance, but at this threshold it fails wrong runs no more than right."
        return Advice("weak", f"{weak} `recon try {quote(judge.contract)}` shows its best threshold.")
    fails = f"it fails {percent(caught)} of the wrong runs, and {percent(found.false_alarm.estimate)} of the right ones"
    if found.auroc.estimate < WEAK_AUROC:
        return Advice("weak", f"It beats chance by little: {fails}. {try_another}")
    return Advice("keep", f"It beats chance: {fails}.")
