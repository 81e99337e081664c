import pickle

import pytest
from filelock import FileLock

from recon_pipeline.demo.building import build_demo

from ..workbench import Bench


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
