"""The name under which dagster.yaml turns compute logs off. Users keep that file, and Dagster may move the class."""

from dagster._core.storage.noop_compute_log_manager import NoOpComputeLogManager

__all__ = ["NoOpComputeLogManager"]
