"""`recon try` for people."""

from shlex import quote
from textwrap import shorten

from recon_pipeline.cli.printing import console, show
from recon_pipeline.cli.status_view import new_table
from recon_pipeline.risk.trying.measuring import Figures, Measured
from recon_pipeline.risk.trying.paying import Calls
from recon_pipeline.risk.trying.trial import Trial, TriedCheck
from recon_pipeline.stats.check_quality import MIN_OF_EACH
from recon_pipeline.stats.estimates import Estimate
from recon_pipeline.stats.paired_checks import Difference

_LEFT_OUT = {
    "erased": "erased",
    "ongoing": "in conversations that may go on",
    "grouped_otherwise": "judged with another `conversation` setting",
    "incomplete": "that fail `completed`",
    "not_selected": "that the file no longer selects",
}
_CHANGES = {"min": "has a new `min`", "map": "is given other evidence by `map`"}
_EXAMPLES = {
    "false_passes": "Wrong runs that it passes",
    "false_alarms": "Right runs that it fails",
    "newly_wrong": "Mistakes that are not made today",
    "newly_right": "Today's mistakes that it avoids",
}
_RATES = {"false_pass": "false passes", "false_alarm": "false alarms"}


def show_trial(trial: Trial, has_paid: bool) -> None:
    if trial.obstacle:
        show(f"{trial.contract}: nothing was tried: {trial.obstacle}.")
    else:
        show(f"{trial.contract}: tried on {trial.runs:,} of {trial.runs_with_truth:,} runs with truth.", "bold")
        show(
            "They are weighed as in the estimate of accuracy. Intervals are 95%."
            if trial.is_weighed
            else "There is no estimate of accuracy, so the figures are those of the labelled runs alone."
        )
    if trial.left_out:
        show(f"Left out: {', '.join(f'{runs:,} {_LEFT_OUT[why]}' for why, runs in trial.left_out.items())}.")
    if trial.obstacle:
        return
    is_edited = any(one.is_tried or one.change == "removed" for one in trial.checks)
    for one in sorted(trial.checks, key=lambda one: not one.is_tried):
        _show_check(one, in_depth=one.is_tried or not is_edited)
    if trial.verdict and trial.verdict.difference:
        show()
        show("The verdict of all checks together", "bold")
        _show_figures(trial.verdict, "the verdict in force")
    if trial.model_calls:
        _show_calls(trial.model_calls, has_paid)
    pin = f"`recon run` pins the file for new runs, and `recon rejudge {quote(trial.contract)}` for these too."
    show()
    show(f"Nothing was pinned. {pin if is_edited else 'Edit or add a check in the file, and try again.'}", "dim")


def _show_check(one: TriedCheck, in_depth: bool) -> None:
    found, change = one.measured, _CHANGES.get(one.change, f"is {one.change}")
    if one.counterpart not in (None, one.check):
        change = f"{'was named' if one.change == 'renamed' else 'takes the place of'} `{one.counterpart}`"
    show()
    show(f"`{one.check}` {change} (min {one.min:g})", "bold")
    _show_figures(found, "the check in force" if one.counterpart else "the verdict in force")
    if one.is_tried and found.figures and not found.in_force:
        show("It is not compared: too few of these runs have a score of what is in force.", indent=1)
    if adds := found.adds:
        others = ", ".join(f"`{name}`" for name in found.adds_to)
        says = "It adds" if adds.gain.low > 0 else "It is not shown to add"
        ends = f"{adds.without.estimate:.2f} without it, {adds.with_it.estimate:.2f} with it"
        show(f"{says} to {others}: held-out AUROC {ends}, {_gap(adds.gain, 1, 3)}.", indent=1)
    if not in_depth:
        return
    if best := found.best_threshold:
        rates = f"{best.false_pass} false passes and {best.false_alarm} false alarms on held-out groups"
        says = "better" if best.is_better else "not clearly better"
        show(f"Best threshold: `min: {best.min}`, {says} than {one.min:g}: {rates}.", indent=1)
    commented = set()
    for kind, examples in found.examples.items():
        if examples:
            show(f"{_EXAMPLES[kind]}:", indent=1)
        for run in examples:
            before = "" if run.score_in_force is None else f", in force {run.score_in_force:.2f}"
            truth = "right" if run.is_right else "wrong"
            show(f"recon explain {quote(run.run_id)}  # {truth}, scored {run.score:.2f}{before}", indent=2)
            if run.comment and run.run_id not in commented:
                commented.add(run.run_id)
                show(shorten(run.comment, 150, placeholder=" ..."), "dim", indent=3)


def _show_figures(found: Measured, baseline: str) -> None:
    runs = f"{found.right:,} right and {found.wrong:,} wrong runs"
    if found.obstacle == "needs_calls":
        show("No figures yet: it needs model calls.", indent=1)
    elif not found.figures:
        show(f"No figures: it has scored {runs}, and it takes {MIN_OF_EACH} of each.", indent=1)
    else:
        table = new_table(f"  {runs}, {found.groups:,} groups", "AUROC", "False passes", "False alarms", "Unscored")
        if found.in_force:
            table.add_row(f"  {baseline.capitalize()}", *_cells(found.in_force))
        table.add_row("  In the file" if found.in_force else "", *_cells(found.figures))
        if gap := found.difference:
            table.add_row("  Difference", _gap(gap.auroc, 1, 3), _gap(gap.false_pass), _gap(gap.false_alarm))
        console().print(table)
        if gap:
            show(_in_words(gap, baseline), "bold", indent=1)
        if found.not_known:
            show(f"Left out, since a score would take a model call: {found.not_known:,} runs.", indent=1)
    _show_unscored(found)


def _show_unscored(found: Measured) -> None:
    if not found.unscored:
        return
    said = [f"It cannot score: {'; '.join(f'{runs:,} runs ({why})' for why, runs in found.unscored.items())}."]
    if found.scored_by_neither:
        said.append(f"{found.scored_by_neither:,} are left out.")
    if found.figures and found.figures.unscored:
        said.append(f"{found.figures.unscored:,} are scored today, so they count as its mistakes.")
    if found.auroc_where_scored:
        said.append(f"On the rest alone, its AUROC is {_area(found.auroc_where_scored)}.")
    show(" ".join(said), "yellow", indent=1)


def _in_words(gap: Difference, baseline: str) -> str:
    if gap.finding == "same":
        return f"The same as {baseline} on these runs."
    by = "telling right from wrong" if gap.decided_by == "auroc" else "the sum of false passes and false alarms"
    said = f"{gap.finding.capitalize()} than {baseline}, by {by}."
    if gap.finding == "cannot_tell":
        said = f"Cannot tell whether it is better or worse than {baseline}, by {by}."
    clear = [
        f"{'more' if rate.low > 0 else 'fewer'} {name}"
        for field, name in _RATES.items()
        if not (rate := getattr(gap, field)).low <= 0 <= rate.high
    ]
    return f"{said} As it is set, it gives {' and '.join(clear)}." if clear else said


def _show_calls(calls: Calls, has_paid: bool) -> None:
    show()
    if not calls.needed:
        show(f"No model call is needed: {calls.cached:,} replies are cached.")
    elif has_paid:
        show(f"{calls.made:,} model calls were paid for.")
        if calls.runs_waiting:
            show(f"{calls.runs_waiting:,} runs still need calls. The same command again extends the random sample.")
        if calls.runs_waiting and calls.made >= calls.left_today:
            show("The daily cap is reached (`judges` in recon.yaml).")
    else:
        show(f"{calls} None was made: --ask-model pays for them.")
    for check in calls.uncounted if calls.needed else ():
        show(f"`{check}` calls a model by itself: a run counts as one call, outside the daily cap, and is not cached.")


def _cells(figures: Figures) -> list[str]:
    return [_area(figures.auroc), str(figures.false_pass), str(figures.false_alarm), f"{figures.unscored:,}"]


def _area(auroc: Estimate | None) -> str:
    return f"{auroc.estimate:.2f} ({auroc.low:.2f} to {auroc.high:.2f})" if auroc else ""


def _gap(gap: Estimate, scale: int = 100, digits: int = 1) -> str:
    estimate, low, high = (f"{scale * value:+.{digits}f}" for value in (gap.estimate, gap.low, gap.high))
    return f"{estimate} ({low} to {high})"
