"""Assets that act on settled runs: review, examples, and what is written back to LangSmith."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from recon_pipeline.defs.resources import LedgerResource
from recon_pipeline.defs.results import Result, loop_asset, materialized, switched_off
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.outbox import outbox_counts
from recon_pipeline.publishing.datasets import write_datasets
from recon_pipeline.publishing.feedback import write_feedback
from recon_pipeline.publishing.promotion import promote
from recon_pipeline.records import Problem, Report
from recon_pipeline.review.annotation_queue import send_to_queues
from recon_pipeline.review.picking import pick_for_review


@loop_asset("review", deps=["reconciliations"])
def review_queue(recon_ledger: LedgerResource) -> Result:
    """Runs picked for people to review: failed ones, wrong ones with no correction, and a random sample."""
    ledger, settings = recon_ledger.open(), recon_ledger.settings()
    report = pick_for_review(ledger, settings.review.daily_budget)
    if settings.may_write("queue"):
        report += send_to_queues(ledger, settings.projects)
    return materialized(ledger, report, "review_picks", extra=_outbox(ledger, "queue", report))


@loop_asset("publishing", deps=["reconciliations"])
def dataset_examples(recon_ledger: LedgerResource) -> Result:
    """Settled runs that have a reference, as examples. Each dataset is also a JSONL file beside the ledger."""
    ledger = recon_ledger.open()
    report = promote(ledger, recon_ledger.project.datasets_folder)
    return materialized(ledger, report, "examples", rows="current_examples WHERE live")


@loop_asset("publishing", deps=["reconciliations"], optional=True)
def langsmith_feedback(context: dg.AssetExecutionContext, recon_ledger: LedgerResource) -> Iterator[Any]:
    """Scores, outcomes and states as feedback on the original runs. Off unless `langsmith.write` names feedback."""
    ledger, settings = recon_ledger.open(), recon_ledger.settings()
    if settings.langsmith and settings.may_write("feedback"):
        yield _delivered(ledger, "feedback", write_feedback(ledger, settings.langsmith))
    else:
        yield from switched_off(context, "`langsmith.write` in recon.yaml does not name feedback")


@loop_asset("publishing", deps=["dataset_examples"], optional=True)
def langsmith_datasets(context: dg.AssetExecutionContext, recon_ledger: LedgerResource) -> Iterator[Any]:
    """The examples in LangSmith datasets. Off unless `langsmith.write` names datasets."""
    ledger = recon_ledger.open()
    if recon_ledger.settings().may_write("datasets"):
        yield _delivered(ledger, "datasets", write_datasets(ledger))
    else:
        yield from switched_off(context, "`langsmith.write` in recon.yaml does not name datasets")


def _delivered(ledger: Ledger, channel: str, report: Report) -> Result:
    rows = f"current_deliveries WHERE channel = '{channel}' AND status = 'written'"
    return materialized(ledger, report, "deliveries", rows, _outbox(ledger, channel, report))


def _outbox(ledger: Ledger, channel: str, report: Report) -> dict[str, int]:
    with ledger.read() as reader:
        counts = outbox_counts(reader).get(channel, {})
    if counts.get("waiting") and not report.problems:
        cause = f"{counts['waiting']:,} items wait for the next job; see `recon export outbox`"
        report.warnings.append(Problem(f"LangSmith {channel}", cause))
    return {f"outbox {status}": count for status, count in counts.items()}
