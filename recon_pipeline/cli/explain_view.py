"""`recon explain` for people."""

import shlex
from collections.abc import Sequence

from recon_pipeline.cli.printing import STATE_STYLES, plain, show
from recon_pipeline.core.records import Json, JsonObject, is_blank, short_hash
from recon_pipeline.engine.exchanges import turn_lines
from recon_pipeline.stats.estimates import percent

MAX_SHOWN = 1_500


def brief(value: Json, length: int = MAX_SHOWN) -> str:
    text = plain(value)
    return text if len(text) <= length else f"{text[:length]}… ({len(text):,} characters in all)"


def show_explanation(explanation: JsonObject, options: Sequence[str] = ()) -> None:
    """`options` are repeated in the commands that it gives."""
    if (partial := explanation["partial"]) and explanation["runs"]:
        show("No run has exactly this id or key. One has it as a part:", "yellow")
    elif partial:
        _show_matches(partial, options)
    for run in explanation["runs"]:
        if run["contract"]:
            _show_run(run)
        else:
            show(f"Run {run['run_id']} is in the ledger, but no contract has selected it.")
        show()
    if earlier := explanation["earlier_runs"]:
        show(f"{len(earlier):,} earlier runs have this key; `--json` lists their ids.")
    if rows := explanation["outcomes_without_run"]:
        show("No run has this key, but these outcome rows do:")
        _show_outcomes(rows)


def _show_matches(partial: JsonObject, options: Sequence[str]) -> None:
    runs, total = partial["runs"], partial["total"]
    show(f"{total:,} runs have this in their id or key{f'. The latest {len(runs)}' if total > len(runs) else ''}:")
    for run in runs:
        facts = [brief("; ".join(run["keys"]), 80), run["contract"], run["state"], plain(run["started_at"])]
        facts += ["gate case" * run["is_gate_case"], "erased" * run["is_erased"]]
        show("  ".join(filter(None, facts)), STATE_STYLES.get(run["state"], ""), indent=1)
        show(shlex.join(["recon", "explain", run["run_id"], *options]), indent=2)
    if total > len(runs):
        show("Give more of it, or list them with `recon export runs --search TEXT`.")


def _show_run(run: JsonObject) -> None:
    subject = "Conversation" if run["turn_ids"] else "Run"
    show(f"{subject} {run['run_id']}, contract {run['contract']} ({short_hash(run['contract_hash'])})", "bold")
    for last in run["states"][-1:]:
        show(f"{last['state']}: {last['reason']}", STATE_STYLES[last["state"]])
    if run["erased"]:
        show("Its content was erased.")
    if run["answer_changed"]:
        show("Its answer is not shown: this release reads another one from the run than was judged.", "yellow")
    facts = {"Started": run["started_at"], "Release": run["release"], "Case": run["case"]}
    facts |= {f"Key for {source}": ", ".join(key or ["(blank)"]) for source, key in (run["keys"] or {}).items()}
    shown = ("context",) if run["turns"] else ("question", "context", "answer", "error")
    facts |= {name.capitalize(): run[name] for name in shown}
    for name, value in facts.items():
        if not is_blank(value):
            show(f"{name}: {brief(value)}", indent=1)
    for turn in run["turns"] or ():
        show(f"Turn {turn['turn']}, run {turn['run_id']}", "bold", indent=1)
        for line in turn_lines(turn):
            show(brief(line), indent=2)

    for judgement in run["judgements"]:
        when, snapshot = plain(judgement["recorded_at"]), short_hash(judgement["contract_hash"])
        turns = f" with {count} turn{'s' * (count > 1)}" if (count := judgement["turn_count"]) else ""
        show(f"Judged {when}{turns} under {snapshot}: {judgement['verdict']}", "bold")
        for score in judgement["scores"]:
            show_score(score)
    if run["risk"]:
        show(f"Risk: {percent(run['risk']['risk'])} likely to be wrong; predicted, not verified", "bold")
        _show_reasons(run["risk"]["reasons"])
    if run["outcomes"]:
        show("Outcomes with its key", "bold")
        _show_outcomes(run["outcomes"])
    for comparison in run["comparisons"]:
        show(f"Compared {plain(comparison['recorded_at'])}", "bold")
        show_score(comparison | {"check": "compare"})
    for review in run["reviews"]:
        said = {True: "right", False: "wrong", None: "withdrawn"}[review["is_right"]]
        said += ", since retracted" if review.get("retracted") else ""
        if review.get("run_id") in run["turn_ids"] and review.get("is_of_turn"):
            said += f", in turn {run['turn_ids'].index(review['run_id']) + 1}"
        who = f"{review.get('reviewer', '(erased)')}, in {review['origin']}"
        show(f"Reviewed {plain(review['observed_at'])} by {who}: {said}", "bold")
        if review["is_right"] is False and not is_blank(review.get("correction")):
            show(f"Correction: {brief(review['correction'])}", indent=1)
    show("History", "bold")
    for state in run["states"]:
        row = f" ({state['file']}, line {state['line']})" if state["file"] else ""
        show(f"{plain(state['recorded_at'])}  {state['state']}: {state['reason']}{row}", indent=1)
    for example in run["examples"]:
        place = f"split {example['split']}" if example["live"] else "retired"
        show(f"Example in {example['dataset']} ({place}); its reference is the {example['origin'].replace('_', ' ')}.")


def _show_reasons(reasons: list[JsonObject]) -> None:
    for reason in reasons:
        show(f"{brief(reason['because'], 200)}: odds ×{reason['odds']:g}", indent=1)


def show_riskiest(runs: list[JsonObject], options: Sequence[str] = ()) -> None:
    show("The pending runs that are most likely wrong; predicted, not verified." if runs else "No run is pending.")
    for run in runs:
        show(f"{percent(run['risk'])}  {brief('; '.join(run['keys']), 80)}  {plain(run['started_at'])}", "bold")
        _show_reasons(run["reasons"])
        show(shlex.join(["recon", "explain", run["run_id"], *options]), "dim", indent=1)


def _show_outcomes(rows: list[JsonObject]) -> None:
    for row in rows:
        why = f" ({row['reason']})" if row["reason"] else ""
        show(f"{row['source']}: {row['file']}, line {row['line']}: {row['status']}{why}", indent=1)
        show(brief(row["cells"] or "(erased)"), indent=2)


def show_score(score: JsonObject) -> None:
    if score["score"] is None:
        result = f"no score: {score['reason']}"
    else:
        threshold = f", passes at {score['min']:g}" if "min" in score else ""
        result = f"{'pass' if score['passed'] else 'fail'} ({score['score']:.3g}{threshold})"
    show(f"{score['check']}: {result}", indent=1)
    if score["comment"]:
        show(score["comment"], indent=2)
    for call in score["calls"]:
        tokens = f"{call['input_tokens']:,} tokens in, {call['output_tokens']:,} out"
        show(
            f"Asked {call['request']['model']}, answered by {call['reported_model'] or 'no model'}; {tokens}",
            "bold",
            2,
        )
        for message in call["request"]["messages"]:
            show(f"{message['role']}: {message['content']}", indent=3)
        show(f"reply: {call['text']}", indent=3)


def show_samples(samples: list[JsonObject]) -> None:
    for sample in samples:
        show(f"Run {sample['run_id']}, contract {sample['contract']}", "bold")
        for name, value in sample["given"].items():
            show(f"{name}: {brief(value)}", indent=1)
        show_score(sample)
        show()
