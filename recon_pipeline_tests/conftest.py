import os

import pytest
from hypothesis import HealthCheck, settings

from .langsmith_standin.fixture import langsmith as langsmith
from .model_standin import model as model
from .workbench import Bench

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Before any test module is imported, so that nothing can reach a real service or a real project.
for name in list(os.environ):
    if name.startswith(("LANGSMITH_", "LANGCHAIN_", "OPENAI_", "DAGSTER_", "RECON_")):
        del os.environ[name]
os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path / "project")
