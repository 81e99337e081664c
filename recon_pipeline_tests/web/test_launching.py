import re
import signal

import httpx
import psutil
import pytest

from recon_pipeline.core.explorer_links import ExplorerAddress
from recon_pipeline.web.addresses import listening

from ..service import serving
from ..workbench import run_id, trace

pytestmark = pytest.mark.slow


def test_the_explorer_is_served_beside_dagster_and_ends_when_that_is_killed(bench):
    bench.contract({"runs": {"name": "app"}})
    bench.runs(trace("a"))
    bench.run()
    with serving(bench, "--host", "localhost") as service:
        process, log, links = service.process, service.log, service.links("review_queue")
        url, token = re.search(r"(http://127.0.0.1:\d+)/\?token=(\S+)", log.read_text()).groups()
        assert links == [f"{url}/review"] and ExplorerAddress.of(bench.project.home).link() == url
        with httpx.Client(follow_redirects=True, trust_env=False, timeout=60) as client:
            assert "answer a" in client.get(f"{url}/run/app/{run_id('a')}?token={token}").text
        dagster = psutil.Process(process.pid)
        assert any("recon_pipeline.web.process" in child.cmdline() for child in dagster.children())
        assert log.read_text().count(token) == 1
        assert not any(token in f"{one.cmdline()}{one.environ()}" for one in dagster.children())
        service.end(signal.SIGKILL)


def test_dagster_runs_without_an_explorer_whose_port_is_taken(bench):
    (address := ExplorerAddress.of(bench.project.home)).record("http://127.0.0.1:1")
    with listening("127.0.0.1", 0) as taken, serving(bench, "--explorer-port", taken.getsockname()[1]) as service:
        log, links = service.log, service.links("review_queue")
        assert "without the explorer" in log.read_text() and "token" not in log.read_text()
        assert (links, address.link()) == ([], None)
