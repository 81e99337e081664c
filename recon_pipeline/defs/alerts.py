"""A message to the webhook for each failed job."""

import dagster as dg

from recon_pipeline.defs.erasure import recon_erasure
from recon_pipeline.defs.jobs import recon_loop, recon_outcomes
from recon_pipeline.defs.steps import LOOP
from recon_pipeline.findings.webhook import post, webhook_url


# The jobs that `recon run` executes belong to no code location, and would otherwise go unseen.
@dg.run_failure_sensor(monitor_all_code_locations=True, default_status=dg.DefaultSensorStatus.RUNNING)
def recon_failures(context: dg.RunFailureSensorContext) -> None:
    """Tells RECON_WEBHOOK_URL, if it is set, that a job failed. The error itself stays in Dagster."""
    run = context.dagster_run
    ours = {dg.AssetKey(step.__name__) for step in LOOP}
    is_our_job = run.job_name in (recon_loop.name, recon_outcomes.name, recon_erasure.name)
    if not webhook_url() or not (is_our_job or ours.intersection(run.asset_selection or ())):
        return
    steps = ", ".join(sorted({str(event.step_key) for event in context.get_step_failure_events()}))
    post(f"recon: the job {run.job_name} failed{f' in {steps}' if steps else ''}. See Dagster run {run.run_id}.")
