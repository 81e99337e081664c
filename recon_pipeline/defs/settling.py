"""Assets that judge runs and settle them."""

import dagster as dg
from pydantic import Field

from recon_pipeline.defs.celery_shards import cluster_of
from recon_pipeline.defs.resources import LedgerResource
from recon_pipeline.defs.results import Result, as_markdown, loop_asset, materialized
from recon_pipeline.judging.judge import judge_runs
from recon_pipeline.reconciling.settling import reconcile
from recon_pipeline.records import State
from recon_pipeline.reporting.status import state_counts


class JudgingConfig(dg.Config):
    rejudge: list[str] = Field(default=[], description="Contracts whose runs move to today's snapshot.")


@loop_asset("settling", deps=["contract_snapshots", "production_runs"])
def judge_scores(context: dg.AssetExecutionContext, config: JudgingConfig, recon_ledger: LedgerResource) -> Result:
    """Reference-free checks on each run, under the snapshot in force when it started. A pass is not truth."""
    ledger, settings = recon_ledger.open(), recon_ledger.settings()
    cluster = cluster_of(recon_ledger.project, settings.workers, context.instance)
    return materialized(ledger, judge_runs(ledger, settings.judges, config.rejudge, cluster), "scores")


@loop_asset("settling", deps=["judge_scores", "delayed_outcomes", "review_labels"])
def reconciliations(context: dg.AssetExecutionContext, recon_ledger: LedgerResource) -> Result:
    """The state of each run under each contract, and its history. Only CONFIRMED means verified."""
    ledger, settings = recon_ledger.open(), recon_ledger.settings()
    report = reconcile(ledger, settings.judges, cluster_of(recon_ledger.project, settings.workers, context.instance))
    with ledger.read() as reader:
        counts = state_counts(reader)
    lines = [["Contract", *State], ["---"] * (len(State) + 1)]
    lines += [[as_markdown(contract), *map(str, states.values())] for contract, states in counts.items()]
    extra = {
        "states": dg.MetadataValue.md("\n".join(f"| {' | '.join(line)} |" for line in lines)),
        **{str(state): sum(states[state] for states in counts.values()) for state in State},
    }
    return materialized(ledger, report, "states", rows="states WHERE replaces IS NULL", extra=extra)
