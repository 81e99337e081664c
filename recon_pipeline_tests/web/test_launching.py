import os
import re
import signal
import subprocess
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest

from recon_pipeline.core.explorer_links import ExplorerAddress
from recon_pipeline.web.addresses import listening

from ..servers import free_port, wait_until
from ..workbench import RECON, run_id, trace

pytestmark = pytest.mark.slow

LINK = """{assetNodeOrError(assetKey: {path: ["review_queue"]}) {
    ... on AssetNode {metadataEntries {... on UrlMetadataEntry {url}}}
}}"""


@contextmanager
def ui(bench, *options):
    """Once Dagster has loaded the assets: the process, what it printed, and what an asset links to."""
    port, log = free_port(), bench.root / "ui.log"
    command = [RECON, "ui", "--port", str(port), *map(str, options)]
    with log.open("w") as file:
        process = subprocess.Popen(command, cwd=bench.root, stdout=file, stderr=file, start_new_session=True)

    def asset():
        assert process.poll() is None, log.read_text()
        with suppress(httpx.TransportError):
            reply = httpx.post(f"http://127.0.0.1:{port}/graphql", json={"query": LINK}, trust_env=False, timeout=60)
            return reply.json()["data"]["assetNodeOrError"]

    try:
        links = [entry["url"] for entry in wait_until(asset, 300)["metadataEntries"] if entry]
        yield process, log, links
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_the_explorer_is_served_beside_dagster_and_ends_when_that_is_killed(bench):
    bench.contract({"runs": {"name": "app"}})
    bench.runs(trace("a"))
    bench.run()
    with ui(bench, "--host", "localhost") as (process, log, links):
        url, token = re.search(r"(http://127.0.0.1:\d+)/\?token=(\S+)", log.read_text()).groups()
        assert links == [f"{url}/review"] and ExplorerAddress.of(bench.project.home).link() == url
        with httpx.Client(follow_redirects=True, trust_env=False, timeout=60) as client:
            assert "answer a" in client.get(f"{url}/run/app/{run_id('a')}?token={token}").text
        dagster = psutil.Process(process.pid)
        [explorer] = [child for child in dagster.children() if "recon_pipeline.web.process" in child.cmdline()]
        assert log.read_text().count(token) == 1 and token not in f"{explorer.cmdline()}{dagster.environ()}"
        process.kill()
        wait_until(lambda: not explorer.is_running() or explorer.status() == psutil.STATUS_ZOMBIE, 30)


def test_dagster_runs_without_an_explorer_whose_port_is_taken(bench):
    (address := ExplorerAddress.of(bench.project.home)).record("http://127.0.0.1:1")
    with listening("127.0.0.1", 0) as taken, ui(bench, "--explorer-port", taken.getsockname()[1]) as (_, log, links):
        assert "without the explorer" in log.read_text() and "token" not in log.read_text()
        assert (links, address.link()) == ([], None)
