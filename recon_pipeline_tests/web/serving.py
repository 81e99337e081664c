"""The explorer on a loopback port of this process, and other processes that want its ledger."""

import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from html import unescape

import httpx

from recon_pipeline.web.addresses import listening
from recon_pipeline.web.app import server_of
from recon_pipeline.web.site import Site
from recon_pipeline.web.tokens import kept_token


@contextmanager
def explorer(bench, *routes, url=None, patience=2):
    """A client that is signed in. It has the `token`, and the `url` at which the server listens."""
    with listening("127.0.0.1", 0) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = server_of(Site(bench.project, url or address, "127.0.0.1", 3000, patience), routes)
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        try:
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                client.url, client.token = address, kept_token(bench.project.home)
                client.get("/", params={"token": client.token})
                yield client
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


def words(response):
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", response.text)).split())


JOB = """
import sys
from pathlib import Path
from recon_pipeline.ledger import Ledger

print("ready", flush=True)
while sys.stdin.readline():
    with Ledger(Path(sys.argv[1]), patience=20).write("test") as batch:
        batch.append("finding_alerts", [{"finding": "job"}])
        print("holding", flush=True)
        sys.stdin.readline()
    print("done", flush=True)
"""


class OtherJob:
    """Writes to the ledger from a process of its own, when it is told to."""

    def __init__(self, process):
        self._process = process

    def _step(self, expected):
        print(file=self._process.stdin, flush=True)
        assert self._process.stdout.readline() == f"{expected}\n"

    @contextmanager
    def holding(self):
        self._step("holding")
        yield
        self._step("done")

    def write(self):
        with self.holding():
            pass


@contextmanager
def other_job(bench):
    command = [sys.executable, "-c", JOB, bench.ledger.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield OtherJob(process)
        finally:
            process.kill()
