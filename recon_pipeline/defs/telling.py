"""What a step did, in words for the run's log."""

import dagster as dg

from recon_pipeline.core.records import Report

MAX_MESSAGES = 50
_PHRASES = {
    "contract_snapshots": {"snapshots": "pinned {} snapshot(s)"},
    "production_runs": {
        "files": "read {} export(s)",
        "runs": "took in {} new run(s)",
        "receipts": "took in {} gate receipt(s)",
    },
    "delayed_outcomes": {"files": "read {} file(s)", "rows": "took in {} outcome row(s)"},
    "review_labels": {"reviews": "took in {} review(s)"},
    "judge_scores": {
        "gate cases": "judged {} gate case(s)",
        "probes": "probed {} judge(s)",
        "model calls": "made {} model call(s)",
    },
    "reconciliations": {"comparisons": "compared {} answer(s) with truth", "model calls": "made {} model call(s)"},
    "dataset_examples": {"changes": "added, changed or retired {} example(s)"},
    "risk_model": {"models": "fitted {} model(s)", "risks": "gave {} run(s) a risk"},
    "review_queue": {"picked": "picked {} run(s) for review", "queued": "queued {} in LangSmith"},
    "langsmith_feedback": {"written": "wrote {} feedback row(s)"},
    "langsmith_datasets": {"written": "wrote {} example(s)"},
    "investigations": {
        "opened": "opened {} investigation(s)",
        "resolved": "resolved {} investigation(s)",
        "alerts": "sent {} finding(s) to the webhook",
    },
    "quality_report": {"alerts": "sent {} alert(s) to the webhook"},
}


def sentence(step: str, report: Report) -> str:
    counted = [
        phrase.format(f"{count:,}").replace("(s)", "s" * (count != 1))
        for name, phrase in _PHRASES.get(step, {}).items()
        if (count := report.counts[name])
    ]
    said = "; ".join([*report.done, *counted]) or ("nothing else is new" if report.problems else "nothing new")
    return f"{said[0].upper()}{said[1:]}."


def tell(step: str, report: Report) -> None:
    log = dg.get_dagster_logger()
    for say, messages in ((log.error, report.problems), (log.warning, report.warnings)):
        for message in messages[:MAX_MESSAGES]:
            say(str(message))
        if len(messages) > MAX_MESSAGES:
            say(f"And {len(messages) - MAX_MESSAGES:,} more.")
    for words in (sentence(step, report), *report.notes[:MAX_MESSAGES]):
        log.info(words)
