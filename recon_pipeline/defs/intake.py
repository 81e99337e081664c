"""Assets that take things in: contracts, runs, outcomes and reviews."""

import dagster as dg
from pydantic import Field

from recon_pipeline.defs.resources import LedgerResource
from recon_pipeline.defs.results import Result, loop_asset, materialized
from recon_pipeline.judging.pinning import pin_contracts
from recon_pipeline.outcomes.feedback import ingest_feedback
from recon_pipeline.outcomes.inbox import ingest_outcomes
from recon_pipeline.records import Problem
from recon_pipeline.review.annotation_queue import ingest_answers
from recon_pipeline.review.sheets import ingest_sheets
from recon_pipeline.times import parse_time
from recon_pipeline.traces.inbox import ingest_exports
from recon_pipeline.traces.pulling import pull_projects


class InboxConfig(dg.Config):
    quiet_for: float = Field(default=0, description="Leave files that changed within so many seconds for later.")


class RunsConfig(InboxConfig):
    since: str | None = Field(default=None, description="Backfill LangSmith runs that started at or after this time.")
    until: str | None = Field(default=None, description="Backfill LangSmith runs that started before this time.")


@loop_asset("intake")
def contract_snapshots(recon_ledger: LedgerResource) -> Result:
    """Each contract frozen with the source of its evaluators. An edit pins a new snapshot."""
    ledger = recon_ledger.open()
    return materialized(ledger, pin_contracts(ledger, recon_ledger.project.root, recon_ledger.settings()), "snapshots")


@loop_asset("intake")
def production_runs(config: RunsConfig, recon_ledger: LedgerResource) -> Result:
    """The ledger's own copy of every trace, from inbox/runs and from LangSmith projects."""
    ledger, settings = recon_ledger.open(), recon_ledger.settings()
    report = ingest_exports(ledger, recon_ledger.project.inbox, config.quiet_for)
    since, until = (parse_time(text) if text else None for text in (config.since, config.until))
    if settings.langsmith and settings.projects:
        report += pull_projects(ledger, settings.langsmith, since, until)
    elif since or until:
        report.problems.append(Problem("backfill", "recon.yaml names no LangSmith project to pull from"))
    return materialized(ledger, report, "spans", rows="(SELECT DISTINCT run_id FROM spans WHERE is_root)")


@loop_asset("intake")
def delayed_outcomes(config: InboxConfig, recon_ledger: LedgerResource) -> Result:
    """Late truth: every row of each source's files, and feedback that is declared as a source."""
    ledger, settings = recon_ledger.open(), recon_ledger.settings()
    report = ingest_outcomes(ledger, recon_ledger.project.inbox, settings.sources, config.quiet_for)
    report += ingest_feedback(ledger, settings.projects, settings.sources)
    return materialized(ledger, report, "outcome_rows")


@loop_asset("intake")
def review_labels(config: InboxConfig, recon_ledger: LedgerResource) -> Result:
    """What reviewers said, on sheets in inbox/review and in LangSmith annotation queues."""
    ledger, settings = recon_ledger.open(), recon_ledger.settings()
    report = ingest_sheets(ledger, recon_ledger.project.inbox, config.quiet_for)
    if settings.projects:
        report += ingest_answers(ledger, settings.projects)
    return materialized(ledger, report, "reviews", rows="current_reviews WHERE is_right IS NOT NULL")
