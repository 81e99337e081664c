"""A message to the webhook for each failed job, sent again until it is accepted."""

import time
from contextlib import suppress
from datetime import UTC, datetime

import dagster as dg

from recon_pipeline.core.errors import ReconError
from recon_pipeline.defs.erasure import recon_erasure
from recon_pipeline.defs.jobs import recon_loop, recon_outcomes
from recon_pipeline.defs.killed_runs import KILLED
from recon_pipeline.defs.steps import LOOP
from recon_pipeline.findings.webhook import MAX_MESSAGES, post, webhook_url

ALERTED = "recon/alerted"
"""The tag of a run whose message the webhook has accepted."""
LOOK_BACK_SECONDS = 300
"""For a run that failed just before the first tick, or was recorded late."""


# Dagster's own failure sensor moves on from a run even if its message was lost.
@dg.sensor(
    description="Tells RECON_WEBHOOK_URL, if it is set, that a job failed. The error itself stays in Dagster.",
    minimum_interval_seconds=15,
    default_status=dg.DefaultSensorStatus.RUNNING,
)
def recon_failures(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    began = since = time.time()
    with suppress(ValueError):
        since = float(context.cursor or "")
    context.update_cursor(str(since))
    after = datetime.fromtimestamp(since - LOOK_BACK_SECONDS, UTC)
    failed = context.instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE], updated_after=after))
    due = [run for run in reversed(failed) if webhook_url() and _is_ours(run) and ALERTED not in run.tags]
    for run in due[:MAX_MESSAGES]:
        try:
            post(_message(context.instance, run))
        except ReconError as error:
            raise dg.Failure(f"{error}; the message for run {run.run_id} is sent again at the next tick") from None
        context.instance.add_run_tags(run.run_id, {ALERTED: "true"})
    if len(due) <= MAX_MESSAGES:
        context.update_cursor(str(began))
    if not webhook_url():
        return dg.SkipReason("RECON_WEBHOOK_URL is not set.")
    return dg.SkipReason(f"Told the webhook of {len(due[:MAX_MESSAGES])} failed jobs." if due else "No job has failed.")


def _is_ours(run: dg.DagsterRun) -> bool:
    assets = {dg.AssetKey(step.__name__) for step in LOOP}
    is_our_job = run.job_name in (recon_loop.name, recon_outcomes.name, recon_erasure.name)
    return is_our_job or not assets.isdisjoint(run.asset_selection or ())


def _message(instance: dg.DagsterInstance, run: dg.DagsterRun) -> str:
    failures = instance.get_records_for_run(run.run_id, of_type=dg.DagsterEventType.STEP_FAILURE).records
    steps = ", ".join(sorted({str(record.event_log_entry.step_key) for record in failures}))
    how = ", as its process was killed" if KILLED in run.tags else f" in {steps}" if steps else ""
    return f"recon: the job {run.job_name} failed{how}. See Dagster run {run.run_id}."
