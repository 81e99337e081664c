import gc
import os
import pickle
import shutil

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from recon_pipeline.demo.building import build_demo
from recon_pipeline.ledger import database

from .langsmith_standin.fixture import langsmith as langsmith
from .model_standin import model as model
from .webhook_standin import webhook as webhook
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
# Nothing here speaks TLS, and each HTTP client would otherwise load every certificate of the system.
os.environ.pop("SSL_CERT_FILE", None)
os.environ["SSL_CERT_DIR"] = os.devnull
# For the processes that run the tests. DuckDB spends a sixth of a small query in malloc.
os.environ["GLIBC_TUNABLES"] = "glibc.malloc.tcache_count=4096:glibc.malloc.top_pad=67108864"
os.environ["OPENBLAS_NUM_THREADS"] = "1"
gc.set_threshold(50_000, 20, 100)  # with Dagster loaded, a full collection is long
database.SETTINGS["threads"] = 1  # pytest has a process on each core already
# Every commit of DuckDB and SQLite waits for the disk. A container may have too little memory there.
if os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 2**32:
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", "/dev/shm")


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path / "project")


@pytest.fixture(scope="session")
def demo(tmp_path_factory, worker_id):
    """The demo project, built once for all of pytest's processes, to be read and never changed."""
    folder = tmp_path_factory.getbasetemp() / ("." if worker_id == "master" else "..")
    with FileLock(folder / "demo.lock"):
        if not (saved := folder / "demo.pickle").exists():
            bench = Bench(folder.resolve() / "demo")
            bench.project.settings_file.unlink()
            bench.report = build_demo(bench.project)
            saved.write_bytes(pickle.dumps(bench))
    return pickle.loads(saved.read_bytes())


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs `chromium` on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
