import os
import sys

import pytest

from recon_pipeline.langsmith import pacing

from .standin import StandIn


@pytest.fixture
def langsmith(monkeypatch):
    """A running stand-in, with the environment pointing at it and at nothing else."""
    standin = StandIn()
    monkeypatch.setattr(pacing, "clock", standin.clock)
    for name in list(os.environ):
        if name.startswith(("LANGSMITH_", "LANGCHAIN_")):
            monkeypatch.delenv(name)
    for name, value in standin.env.items():
        monkeypatch.setenv(name, value)
    _forget_sdk_settings()
    yield standin
    _forget_sdk_settings()
    standin.stop()
    fail_on_violations(standin)


def fail_on_violations(standin):
    if standin.violations:
        pytest.fail("\n".join(["Traffic that LangSmith would not accept or send:", *standin.violations[:10]]))


def _forget_sdk_settings():
    """The SDK keeps its environment and a default client for the life of the process."""
    if utils := sys.modules.get("langsmith.utils"):
        utils.get_env_var.cache_clear()
        utils.get_tracer_project.cache_clear()
    if run_trees := sys.modules.get("langsmith.run_trees"):
        run_trees.configure(client=None)
