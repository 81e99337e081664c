import pytest

from recon_pipeline.demo.building import build_demo

from ..workbench import Bench


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo project, to be read and never changed."""
    bench = Bench(tmp_path_factory.mktemp("demo"))
    bench.project.settings_file.unlink()
    bench.report = build_demo(bench.project)
    return bench
