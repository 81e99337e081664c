"""Settle the runs of an LLM application against the truth that arrives days later."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from recon_pipeline.core.errors import ReconError

if TYPE_CHECKING:
    from recon_pipeline.api import read_table, record_outcomes

__all__ = ["ReconError", "read_table", "record_outcomes"]


def __getattr__(name: str) -> Any:
    # Every worker process imports this package, and must not pay for pandas.
    if name in __all__:
        return getattr(import_module("recon_pipeline.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
