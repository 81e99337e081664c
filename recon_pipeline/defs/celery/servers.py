"""The broker and the PostgreSQL database that workers need, and the worker itself."""

import logging
import os
import re
from importlib.util import find_spec

from recon_pipeline.config.settings import BROKER_URL, POSTGRES_URL
from recon_pipeline.core.errors import ReconError

IN_POSTGRES = f"""
storage:
  postgres:
    postgres_url:
      env: {POSTGRES_URL}
"""


def require_cluster() -> None:
    if not find_spec("dagster_celery") or not find_spec("dagster_postgres"):
        raise ReconError("workers need recon to be installed with its `celery` extra")
    for variable in (BROKER_URL, POSTGRES_URL):
        if not os.environ.get(variable):
            raise ReconError(f"workers need {variable} to be set")
    # SQLAlchemy takes a bare scheme to mean a driver that Dagster does not install.
    os.environ[POSTGRES_URL] = re.sub(r"^postgres(ql)?://", "postgresql+psycopg2://", os.environ[POSTGRES_URL])


def require_postgres() -> None:
    """Dagster would retry for a while, and then print the address with its password."""
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.exc import SQLAlchemyError

    try:
        create_engine(
            os.environ[POSTGRES_URL], poolclass=NullPool, connect_args={"connect_timeout": 10}
        ).connect().close()
    except (SQLAlchemyError, ValueError):
        raise ReconError(f"cannot connect to the database at {POSTGRES_URL}") from None


def serve_shards() -> None:
    """Be a Celery worker. It takes one shard at a time, since a shard uses every core."""
    require_cluster()
    from dagster_celery.tasks import create_task

    from recon_pipeline.defs.celery.job import QUEUE, celery_app

    app = celery_app()
    # Acknowledging late keeps a busy worker from reserving the next shard, which would die with it.
    app.conf.update(task_acks_late=True, worker_prefetch_multiplier=1, worker_redirect_stdouts=False)
    create_task(app)
    logging.getLogger("celery.app.trace").setLevel(logging.WARNING)  # it would print each step's events
    alone = ["--without-mingle", "--without-gossip", "--without-heartbeat"]
    app.worker_main(
        ["worker", "--pool=solo", "--loglevel=INFO", f"--queues={QUEUE}", f"--hostname=recon-{os.getpid()}@%h", *alone]
    )
