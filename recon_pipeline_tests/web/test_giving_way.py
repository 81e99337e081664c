"""The other process fails if it waits for 20 seconds, and the explorer's work would never end by itself."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.responses import PlainTextResponse, StreamingResponse
from starlette.routing import Route

from recon_pipeline.ledger.giving_way import giving_way
from recon_pipeline.web.site import site_of

from ..workbench import Bench
from .serving import explorer, other_job

ENDLESS = "SELECT max(hash(range)) FROM range(1000000000000000)"
WRITTEN = "SELECT count(*) FROM finding_alerts WHERE finding = $by"


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("giving_way"))


@pytest.fixture(scope="module")
def job(bench):
    with other_job(bench) as job:
        yield job


@pytest.mark.parametrize("writes", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("stuck_in", ["a query", "Python"])
def test_a_job_gets_the_ledger_and_the_work_is_done_again_once(bench, job, writes, stuck_in):
    started, job_is_done, name = threading.Event(), threading.Event(), f"{writes} {stuck_in}"

    def work(ledger):
        with ledger.write("test") if writes else ledger.read() as opened:
            if writes:
                opened.append("finding_alerts", [{"finding": name}])
            if not started.is_set():
                started.set()
                opened.value(ENDLESS) if stuck_in == "a query" else job_is_done.wait(30)
            return opened.value(WRITTEN, by="job")

    with bench.ledger.read() as reader:
        before = reader.value(WRITTEN, by="job")
    with ThreadPoolExecutor() as pool:
        seen = pool.submit(giving_way, bench.ledger, work, 30)
        assert started.wait(30)
        job.write()
        job_is_done.set()
        assert seen.result() == before + 1
    with bench.ledger.read() as reader:
        assert reader.value(WRITTEN, by=name) == writes


@pytest.mark.slow
def test_a_page_reloads_a_post_is_kept_and_a_download_goes_on(bench, job):
    may_go_on = threading.Event()

    def count(request, patience=None):
        return f"{site_of(request).read(lambda reader: reader.value(WRITTEN, by='job'), patience)}\n"

    def pieces(request):
        yield count(request, 30)
        may_go_on.wait(30)
        yield count(request, 30)

    routes = [
        Route("/count", lambda request: PlainTextResponse(count(request)), methods=["GET", "POST"]),
        Route("/pieces", lambda request: StreamingResponse(pieces(request))),
    ]
    with explorer(bench, *routes, patience=0) as client, client.stream("GET", "/pieces") as download:
        lines = download.iter_lines()
        first = int(next(lines))
        with job.holding():
            may_go_on.set()
            page = client.get("/count")
            post = client.post("/count", data={"said": '"wrong"'}, headers={"origin": client.url})
        assert (page.status_code, page.headers["refresh"]) == (503, "2") and "A job has the ledger" in page.text
        assert "refresh" not in post.headers and 'name="said" value="&#34;wrong&#34;"' in post.text
        assert [int(line) for line in lines] == [int(client.get("/count").text)] == [first + 1]
