"""What ties a run that a command executes to the code location of `recon ui`, so that the UI can list and repeat it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dagster import DagsterInstance

LOCATION = "recon_pipeline.definitions"


@contextmanager
def of_the_location(instance: "DagsterInstance", job_name: str) -> Iterator[None]:
    """`execute_in_process` takes no origin. The classes are private, so it is written as Dagster stores it."""
    from dagster import deserialize_value

    location = {"__class__": "RegisteredRepositoryLocationOrigin", "location_name": LOCATION}
    repository = {
        "__class__": "ExternalRepositoryOrigin",
        "repository_location_origin": location,
        "repository_name": "__repository__",
    }
    stored = {
        "__class__": "ExternalPipelineOrigin",
        "external_repository_origin": repository,
        "pipeline_name": job_name,
    }
    origin: Any = deserialize_value(json.dumps(stored))
    vars(instance)["create_run_for_job"] = partial(instance.create_run_for_job, remote_job_origin=origin)
    try:
        yield
    finally:
        del vars(instance)["create_run_for_job"]
