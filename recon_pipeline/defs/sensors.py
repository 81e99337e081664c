"""Sensors that start a job when a file lands. They only say when to look: the ledger says what is new."""

import json
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import dagster as dg

from recon_pipeline.config.settings import REVIEW_FOLDER, RUNS_FOLDER
from recon_pipeline.config.sources import Source
from recon_pipeline.core.buckets import BucketPath, Unreachable
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.folders import Folders, Place
from recon_pipeline.core.records import digest
from recon_pipeline.defs.jobs import GROWING_SECONDS, leaving_growing_files, recon_loop, recon_outcomes
from recon_pipeline.defs.resources import LedgerResource
from recon_pipeline.outcomes.parts import parted_days

INTERVAL_SECONDS = 5
BUCKET_SECONDS = 60
"""Between two listings of a folder in a bucket, each of which is paid for."""
LISTING_SECONDS = 45
"""Dagster gives a tick a minute."""
RETRY_SECONDS = 300
"""After this long a failed job is started again, and one that never ended is no longer waited for."""


class Look(NamedTuple):
    at: float
    found: str | None
    """A digest of names and stamps, since an object may land with an older time than others. None for no file."""
    problem: str | None = None


@dg.sensor(
    job=recon_outcomes,
    minimum_interval_seconds=INTERVAL_SECONDS,
    default_status=dg.DefaultSensorStatus.RUNNING,
)
def recon_outcome_files(
    context: dg.SensorEvaluationContext, recon_ledger: LedgerResource
) -> dg.RunRequest | dg.SkipReason:
    """Settles runs when an outcome file or a review sheet has landed and stopped growing, or recon.yaml changed."""
    project = recon_ledger.project
    folders: dict[Place, Source | None] = {project.inbox / REVIEW_FOLDER: None}
    try:
        folders |= {project.folder_of(name, one): one for name, one in project.load_settings().sources.items()}
    except ReconError as error:
        return dg.SkipReason(str(error))
    return _request(context, recon_outcomes.name, folders, str(project.settings_file.stat().st_ctime_ns))


@dg.sensor(job=recon_loop, minimum_interval_seconds=INTERVAL_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING)
def recon_run_exports(
    context: dg.SensorEvaluationContext, recon_ledger: LedgerResource
) -> dg.RunRequest | dg.SkipReason:
    """Runs the whole loop when a run export has landed and stopped growing."""
    return _request(context, recon_loop.name, {recon_ledger.project.inbox / RUNS_FOLDER: None})


def _request(
    context: dg.SensorEvaluationContext, job: str, folders: Mapping[Place, Source | None], settings: str = ""
) -> dg.RunRequest | dg.SkipReason:
    is_due_again = False
    for last in context.instance.get_run_records(dg.RunsFilter(job_name=job), limit=1):
        is_recent = time.time() - last.update_timestamp.timestamp() < RETRY_SECONDS
        if is_recent and not last.dagster_run.is_finished:
            return dg.SkipReason("The job is running.")
        is_due_again = not is_recent and last.dagster_run.status == dg.DagsterRunStatus.FAILURE
    cursor = json.loads(context.cursor or "{}")
    cursor = cursor if isinstance(cursor, dict) else {}  # the first release kept a list
    before = {place: Look(*look) for place, look in cursor.get("folders", {}).items()}
    with ThreadPoolExecutor(len(folders)) as pool:  # or a bucket that hangs would hide the others
        looks = pool.map(lambda place: _look(place, folders[place], before.get(str(place))), folders)
        now = dict(zip(map(str, folders), looks, strict=True))
    context.update_cursor(json.dumps({"settings": settings, "folders": now}))
    is_due_again |= settings != cursor.get("settings")
    seen = {place: look.found for place, look in before.items()}
    if any(look.found and (is_due_again or look.found != seen.get(place)) for place, look in now.items()):
        return dg.RunRequest(run_config=leaving_growing_files(job))
    return dg.SkipReason(next((look.problem for look in now.values() if look.problem), "No new file."))


def _look(folder: Place, source: Source | None, before: Look | None) -> Look:
    if before and isinstance(folder, BucketPath) and abs(time.time() - before.at) < BUCKET_SECONDS:
        return before
    try:
        listing = Folders(listing_seconds=LISTING_SECONDS).listing(folder)
    except Unreachable as error:
        return Look(time.time(), None, str(error))  # so that its return is news
    stamps = [f"{name!a} {one.stamp}" for name, one in (listing.quiet(GROWING_SECONDS) | listing.markers).items()]
    days = parted_days(listing.files, listing.markers, source) if source else []
    waiting = [day.name for day in days if day.is_being_copied(listing)]
    return Look(time.time(), digest([stamps, waiting]) if stamps else None)
