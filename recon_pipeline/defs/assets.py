"""An asset for each step of the loop: its config, and the table that it fills."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import dagster as dg
from pydantic import Field

from recon_pipeline.config.settings import Writable
from recon_pipeline.core.times import parse_time
from recon_pipeline.defs import shown, steps
from recon_pipeline.defs.resources import LedgerResource
from recon_pipeline.defs.results import ALL_PROCESSED, Result, loop_asset, materialized, performed
from recon_pipeline.defs.steps import Job, Step

Context = dg.AssetExecutionContext


class InboxConfig(dg.Config):
    quiet_for: float = Field(default=0, description="Leave files that changed within so many seconds for later.")


class RunsConfig(InboxConfig):
    since: str | None = Field(default=None, description="Backfill LangSmith runs that started at or after this time.")
    until: str | None = Field(default=None, description="Backfill LangSmith runs that started before this time.")


class JudgingConfig(dg.Config):
    rejudge: list[str] = Field(default=[], description="Contracts whose runs move to the current snapshot.")


@loop_asset("intake")
def contract_snapshots(recon_ledger: LedgerResource) -> Result:
    return _run(steps.contract_snapshots, recon_ledger.job(), "snapshots")


@loop_asset("intake")
def production_runs(config: RunsConfig, recon_ledger: LedgerResource) -> Result:
    since, until = (parse_time(text) if text else None for text in (config.since, config.until))
    return _run(
        steps.production_runs,
        replace(recon_ledger.job(), quiet_for=config.quiet_for, since=since, until=until),
        "spans",
        "(SELECT DISTINCT run_id FROM spans WHERE is_root)",
    )


@loop_asset("intake")
def delayed_outcomes(config: InboxConfig, recon_ledger: LedgerResource) -> Result:
    return _run(
        steps.delayed_outcomes,
        replace(recon_ledger.job(), quiet_for=config.quiet_for),
        "outcome_rows",
        "delivered_rows",
    )


@loop_asset("intake")
def review_labels(config: InboxConfig, recon_ledger: LedgerResource) -> Result:
    return _run(
        steps.review_labels,
        replace(recon_ledger.job(), quiet_for=config.quiet_for),
        "reviews",
        "current_reviews",
    )


@loop_asset("settling")
def judge_scores(context: Context, config: JudgingConfig, recon_ledger: LedgerResource) -> Result:
    return _run(steps.judge_scores, replace(recon_ledger.job(context.instance), rejudge=config.rejudge), "scores")


@loop_asset("settling")
def reconciliations(context: Context, recon_ledger: LedgerResource) -> Result:
    job = recon_ledger.job(context.instance)
    return _run(steps.reconciliations, job, "states", "states WHERE replaces IS NULL", shown.states)


@loop_asset("review")
def review_queue(recon_ledger: LedgerResource) -> Result:
    return _run(steps.review_queue, recon_ledger.job(), "review_picks", first=partial(shown.outbox, channel="queue"))


@loop_asset("quality")
def investigations(recon_ledger: LedgerResource) -> Result:
    return _run(
        steps.investigations,
        recon_ledger.job(),
        "investigations",
        "current_investigations WHERE status = 'open'",
        shown.findings,
    )


@loop_asset("quality")
def risk_model(recon_ledger: LedgerResource) -> Result:
    return _run(steps.risk_model, recon_ledger.job(), "risk_models")


@loop_asset("quality")
def quality_report(recon_ledger: LedgerResource) -> Result:
    report = performed(steps.quality_report, job := recon_ledger.job())
    return materialized(steps.quality_report, job, report, shown.answers(job))


@loop_asset("publishing")
def dataset_examples(recon_ledger: LedgerResource) -> Result:
    return _run(steps.dataset_examples, recon_ledger.job(), "examples", "current_examples WHERE live")


@loop_asset("publishing", optional=True)
def langsmith_feedback(context: Context, recon_ledger: LedgerResource) -> Iterator[Any]:
    return _delivered(context, recon_ledger.job(), "feedback", steps.langsmith_feedback)


@loop_asset("publishing", optional=True)
def langsmith_datasets(context: Context, recon_ledger: LedgerResource) -> Iterator[Any]:
    return _delivered(context, recon_ledger.job(), "datasets", steps.langsmith_datasets)


def _delivered(context: Context, job: Job, channel: Writable, step: Step) -> Iterator[Any]:
    if job.settings.may_write(channel):
        rows = f"current_deliveries WHERE channel = '{channel}' AND status = 'written'"
        yield _run(step, job, "deliveries", rows, partial(shown.outbox, channel=channel))
        return
    why = f"`langsmith.write` in recon.yaml does not name {channel}"
    context.log.info(f"Off: {why}.")
    yield dg.AssetObservation(context.asset_key, description=f"Off: {why}.", metadata={"off": why})
    yield dg.AssetCheckResult(check_name=ALL_PROCESSED, passed=True, description=f"Off: {why}.")


def _run(
    step: Step, job: Job, table: str, rows: str | None = None, first: Callable[[Job], shown.Metadata] | None = None
) -> Result:
    report = performed(step, job)
    return materialized(step, job, report, shown.table(job, table, rows, first(job) if first else {}))
