"""An asset for each step of the loop: its config, and the table that it fills."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import dagster as dg
from pydantic import Field

from recon_pipeline.config.settings import Writable
from recon_pipeline.core.explorer_links import ExplorerAddress, runs_path
from recon_pipeline.core.records import Problem, Report, State
from recon_pipeline.core.times import parse_time
from recon_pipeline.defs import steps
from recon_pipeline.defs.resources import LedgerResource
from recon_pipeline.defs.results import (
    ALL_PROCESSED,
    Result,
    all_processed,
    as_markdown,
    explorer_link,
    loop_asset,
    materialized,
    report_metadata,
)
from recon_pipeline.defs.steps import Job, Step
from recon_pipeline.langsmith.outbox import outbox_counts
from recon_pipeline.reporting.conversations import conversation_counts
from recon_pipeline.reporting.html.writing import Headline, kept_headlines, kept_report
from recon_pipeline.reporting.replaced_runs import replaced_runs
from recon_pipeline.reporting.shown_states import REPLACED
from recon_pipeline.reporting.status import state_counts

Context = dg.AssetExecutionContext
MAX_CHARTED = 4
"""Contracts. The charts go into Dagster's event log with every job."""
_CHARTS = {"accuracy": "Accuracy over time", "releases": "Accuracy by release"}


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
    return _run(steps.delayed_outcomes, replace(recon_ledger.job(), quiet_for=config.quiet_for), "outcome_rows")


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
    report = steps.reconciliations(job)
    with job.ledger.read() as reader:
        counts, replaced, conversations = state_counts(reader), replaced_runs(reader), conversation_counts(reader)
    report.notes += [f"{contract}: {found.message}." for contract, found in conversations.items()]
    report.notes += [f"{contract}: {found.message}." for contract, found in replaced.items()]
    report.warnings += [Problem(contract, found.remedy) for contract, found in replaced.items() if found.remedy]
    columns = [*map(str, State), REPLACED]
    lines = [["Contract", *columns], ["---"] * (len(columns) + 1)]
    explorer = ExplorerAddress.of(job.project.home).link()

    def cell(contract: str, state: str) -> str:
        count = counts[contract][state]
        return f"[{count}]({explorer}{runs_path(contract=contract, state=state)})" if explorer and count else str(count)

    lines += [[as_markdown(contract), *(cell(contract, name) for name in columns)] for contract in counts]
    extra = {
        "states": dg.MetadataValue.md("\n".join(f"| {' | '.join(line)} |" for line in lines)),
        **{name: sum(states[name] for states in counts.values()) for name in columns},
        **explorer_link(explorer, steps.reconciliations),
    }
    return materialized(job, report, "states", "states WHERE replaces IS NULL", extra)


@loop_asset("review")
def review_queue(recon_ledger: LedgerResource) -> Result:
    job = recon_ledger.job()
    report = steps.review_queue(job)
    return materialized(
        job, report, "review_picks", extra=_outbox(job, "queue", report) | _link(job, steps.review_queue)
    )


@loop_asset("quality")
def investigations(recon_ledger: LedgerResource) -> Result:
    return _run(
        steps.investigations, recon_ledger.job(), "investigations", "current_investigations WHERE status = 'open'"
    )


@loop_asset("quality")
def risk_model(recon_ledger: LedgerResource) -> Result:
    return _run(steps.risk_model, recon_ledger.job(), "risk_models")


@loop_asset("quality")
def quality_report(recon_ledger: LedgerResource) -> Result:
    report = steps.quality_report(job := recon_ledger.job())
    headlines = kept_headlines(job.ledger, job.project.root)
    sections = [_section(headline, position < MAX_CHARTED) for position, headline in enumerate(headlines)]
    metadata: dict[str, Any] = {
        "report": dg.MetadataValue.path(kept_report(job.ledger)),
        "summary": dg.MetadataValue.md("\n\n".join(sections)),
        **{f"accuracy of {one.contract}": round(one.accuracy, 3) for one in headlines if one.accuracy is not None},
        **{f"{one.contract} in words": one.answer for one in headlines},
        **_link(job, steps.quality_report),
    }
    return dg.MaterializeResult(metadata=metadata | report_metadata(report), check_results=[all_processed(report)])


def _section(headline: Headline, with_charts: bool) -> str:
    images = [f"![{_CHARTS[name]}]({url})" for name, url in headline.charts.items() if with_charts]
    return f"### {as_markdown(headline.contract)}\n\n{as_markdown(headline.answer)}\n\n{' '.join(images)}"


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
        report, rows = step(job), f"current_deliveries WHERE channel = '{channel}' AND status = 'written'"
        yield materialized(job, report, "deliveries", rows, _outbox(job, channel, report))
        return
    why = f"`langsmith.write` in recon.yaml does not name {channel}"
    context.log.info(f"Off: {why}.")
    yield dg.AssetObservation(context.asset_key, description=f"Off: {why}.", metadata={"off": why})
    yield dg.AssetCheckResult(check_name=ALL_PROCESSED, passed=True, description=f"Off: {why}.")


def _outbox(job: Job, channel: str, report: Report) -> dict[str, int]:
    with job.ledger.read() as reader:
        counts = outbox_counts(reader).get(channel, {})
    if counts.get("waiting") and not report.problems:
        cause = f"{counts['waiting']:,} items wait for the next job; see `recon export outbox`"
        report.warnings.append(Problem(f"LangSmith {channel}", cause))
    return {f"outbox {status}": count for status, count in counts.items()}


def _run(step: Step, job: Job, table: str, rows: str | None = None) -> Result:
    return materialized(job, step(job), table, rows, _link(job, step))


def _link(job: Job, step: Step) -> dict[str, Any]:
    return explorer_link(ExplorerAddress.of(job.project.home).link(), step)
