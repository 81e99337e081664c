"""Shards as the steps of a job that Dagster's Celery executor runs. Needs the `celery` extra."""

import os
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg

from recon_pipeline.config.settings import BROKER_URL, Project, WorkerSettings
from recon_pipeline.defs.celery.cluster import Cluster
from recon_pipeline.defs.celery.shards import Shard
from recon_pipeline.engine.on_ledger import WorkersDown

QUEUE = "recon"
JOB = "recon_shards"
UNCLAIMED_SECONDS = 30
"""With a shard on offer and none being worked on for so long, there is no worker."""
SILENT_SECONDS = 5
"""With every shard taken up and none being worked on for so long, a worker has died."""
NEVER_SECONDS = 365 * 86_400
"""By default, Redis hands out again what a worker has held for an hour. A lost shard is ours to offer again."""


class ShardConfig(dg.Config):
    folder: str


@dg.op(out=dg.Out(dg.Nothing), tags={"dagster-celery/queue": QUEUE})
def judge_shard(config: ShardConfig) -> None:
    """Runs pinned evaluators, or calls a judge model, for the rows of one shard."""
    Shard(Path(config.folder)).work()


def shards_job(count: int) -> dg.JobDefinition:
    from dagster_celery import celery_executor

    @dg.job(name=JOB, executor_def=celery_executor)
    def steps() -> None:
        for number in range(count):
            judge_shard.alias(f"shard_{number}")()

    return steps


def cluster_of(project: Project, workers: WorkerSettings | None, instance: dg.DagsterInstance) -> Cluster | None:
    return Cluster(project.shards_folder(workers), workers.shards, partial(_execute, instance)) if workers else None


def celery_app() -> Any:
    from dagster_celery.make_app import make_app

    app = make_app({"broker": os.environ[BROKER_URL], "backend": os.environ[BROKER_URL]})
    app.conf.broker_transport_options = {"visibility_timeout": NEVER_SECONDS}
    return app


def _execute(instance: dg.DagsterInstance, shards: Sequence[Shard]) -> None:
    from kombu.exceptions import OperationalError

    # By name, so that a password in the address stays out of the run's stored config.
    address = {"env": BROKER_URL}
    run_config = {
        "execution": {"config": {"broker": address, "backend": address}},
        "ops": {f"shard_{number}": {"config": {"folder": str(shard.folder)}} for number, shard in enumerate(shards)},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }
    with celery_app() as app:
        try:
            with app.connection() as connection:
                connection.ensure_connection(max_retries=1)
        except OperationalError:
            raise WorkersDown(f"the broker at {BROKER_URL} cannot be reached") from None
        job = dg.build_reconstructable_job(__name__, shards_job.__name__, (len(shards),))
        with _giving_up_on_lost_steps(app, shards), warnings.catch_warnings():
            # The executor defines its task again for each step.
            warnings.filterwarnings("ignore", "Task name 'execute_plan' is already registered")
            dg.execute_job(job, instance, run_config=run_config)


@contextmanager
def _giving_up_on_lost_steps(app: Any, shards: Sequence[Shard]) -> Iterator[None]:
    """The executor waits for ever for a step whose worker was killed, unless its task is marked as failed."""
    from celery.exceptions import WorkerLostError
    from celery.signals import after_task_publish

    task_ids: list[str] = []
    ended = threading.Event()

    def note(headers: dict[str, Any], **_: object) -> None:
        task_ids.append(headers["id"])

    def watch() -> None:
        last_busy = time.monotonic()
        while not ended.wait(0.5):
            if any(shard.is_being_worked_on for shard in shards):
                last_busy = time.monotonic()
            patience = SILENT_SECONDS if all(shard.was_started for shard in shards) else UNCLAIMED_SECONDS
            if time.monotonic() - last_busy > patience:
                with suppress(Exception):  # the executor meets a broker that is down by itself
                    for task_id in (one for one in task_ids if not app.AsyncResult(one).ready()):
                        app.backend.mark_as_failure(task_id, WorkerLostError("no worker is working on this shard"))

    after_task_publish.connect(note)
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
        after_task_publish.disconnect(note)
