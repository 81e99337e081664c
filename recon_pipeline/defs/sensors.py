"""Sensors that start a job when a file changes. They only say when to look: the ledger says what is new."""

import json
import time
from collections.abc import Sequence
from typing import NamedTuple

import dagster as dg

from recon_pipeline.config.settings import Project
from recon_pipeline.core.records import digest
from recon_pipeline.defs.jobs import GROWING_SECONDS, leaving_growing_files, recon_loop, recon_outcomes
from recon_pipeline.defs.killed_runs import KILLED
from recon_pipeline.defs.resources import LedgerResource
from recon_pipeline.defs.watched import BEING_COPIED, Sight, Stamps, last_seen, look_at, watched_by

INTERVAL_SECONDS = 5
BUCKET_SECONDS = 60
"""Between two listings of a folder in a bucket, each of which is paid for."""
RETRY_SECONDS = 300
"""After this long a failed job is started again, and one that never ended is no longer waited for."""
FILES_NAMED = 5
Tick = dg.RunRequest | dg.SkipReason


class Look(NamedTuple):
    at: float
    found: str
    """A digest, so that files which a job fails on start no other at once."""
    problem: str | None


@dg.sensor(
    job=recon_outcomes,
    description="Settles runs when an outcome file or a review sheet has landed and stopped growing, or is removed.",
    minimum_interval_seconds=INTERVAL_SECONDS,
    default_status=dg.DefaultSensorStatus.RUNNING,
)
def recon_outcome_files(context: dg.SensorEvaluationContext, recon_ledger: LedgerResource) -> Tick:
    return _tick(context, recon_ledger.project, recon_outcomes.name, ("delayed_outcomes", "review_labels"))


@dg.sensor(
    job=recon_loop,
    description="Runs the whole loop when a run export, a contract, an evaluator or recon.yaml has changed.",
    minimum_interval_seconds=INTERVAL_SECONDS,
    default_status=dg.DefaultSensorStatus.RUNNING,
)
def recon_run_exports(context: dg.SensorEvaluationContext, recon_ledger: LedgerResource) -> Tick:
    return _tick(context, recon_ledger.project, recon_loop.name, ("contract_snapshots", "production_runs"))


def _tick(context: dg.SensorEvaluationContext, project: Project, job: str, steps: Sequence[str]) -> Tick:
    tags = {}
    for last in context.instance.get_run_records(dg.RunsFilter(job_name=job), limit=1):
        run, is_recent = last.dagster_run, time.time() - last.update_timestamp.timestamp() < RETRY_SECONDS
        if is_recent and not run.is_finished:
            return dg.SkipReason("The job is running.")
        if run.status == dg.DagsterRunStatus.FAILURE and (not is_recent or KILLED in run.tags):
            tags["recon/retry of"] = run.run_id
    cursor = json.loads(context.cursor or "{}")
    looks = {name: Look(*look) for name, look in cursor.items()} if isinstance(cursor, dict) else {}
    watched = [one for step in steps for one in watched_by(project, step)]
    looks = {one.name: looks[one.name] for one in watched if one.name in looks}
    resting = {name for name, look in looks.items() if abs(time.time() - look.at) < BUCKET_SECONDS}
    due = [one for one in watched if not (one.is_in_bucket and one.name in resting)]
    seen, news = {step: last_seen(project, step) for step in steps}, list[str]()
    for one, sight in zip(due, look_at(due, GROWING_SECONDS), strict=True):
        before = looks.get(one.name)
        looks[one.name] = look = Look(time.time(), digest([sight.stamps, sight.problem]), sight.problem)
        if not sight.problem and not (before and before.found == look.found):
            news += _changes(seen[one.step].get(one.name, {}), sight)
    context.update_cursor(json.dumps(looks))
    if news:
        more = f" and {len(news) - FILES_NAMED:,} more" * (len(news) > FILES_NAMED)
        tags["recon/files"] = ", ".join(news[:FILES_NAMED]) + more
    if tags:
        return dg.RunRequest(run_config=leaving_growing_files(job), tags=tags)
    return dg.SkipReason(next((look.problem for look in looks.values() if look.problem), "No file has changed."))


def _changes(seen: Stamps, now: Sight) -> list[str]:
    gone = seen.keys() - now.stamps.keys() - set(now.growing)
    return [name for name, stamp in now.stamps.items() if seen.get(name) != stamp] + [
        name if seen[name] == BEING_COPIED else f"{name} (removed)" for name in sorted(gone)
    ]
