import csv
import io
import re
from html import unescape

import pytest

from recon_pipeline.reporting.html.writing import refresh_report
from recon_pipeline.reporting.tables import run_pieces

from ..workbench import VALUES, ago, expecting, run_id, trace
from .serving import explorer, words

MARKUP = '=1+1"><img src=x>'
pytestmark = pytest.mark.slow


def links(response):
    return [(unescape(url), text) for url, text in re.findall(r'<a[^>]* href="([^"]*)"[^>]*>([^<]*)', response.text)]


def listed(response):
    return [url.rpartition("/")[2] for url, _ in links(response) if url.startswith("/run/")]


def test_a_list_is_paged_searched_and_downloaded(bench, monkeypatch):
    monkeypatch.setattr(run_pieces, "PIECE_ROWS", 25)
    bench.set_up(expecting("books", map={"release": "metadata.v"}), books=VALUES)
    odd = trace("odd", {"total": MARKUP}, age=2, key=MARKUP, metadata={"v": MARKUP}, inputs={"question": MARKUP})
    bench.runs(odd, *(trace(f"INV-{n}", {"total": n}, age=3 + n / 100) for n in range(60)))
    bench.rows("books/1.csv", "id,at,amount", ("INV-7", ago(1), 8))
    bench.run()
    newest_first = [run_id("odd"), *(run_id(f"INV-{n}") for n in range(60))]
    with explorer(bench) as client:
        first = client.get("/runs?contract=app&state=")
        second = client.get(next(url for url, text in links(first) if text == "Older"))
        assert listed(first) + listed(second) == newest_first and "51 to 61 of 61" in words(second)
        assert MARKUP in words(first) and "<img" not in first.text + client.get("/runs", params={MARKUP: MARKUP}).text
        assert listed(client.get("/runs?q=v-7")) == listed(client.get("/runs?field=total")) == [run_id("INV-7")]
        assert listed(client.get("/runs", params={"release": MARKUP})) == [run_id("odd")]

        plain, full = (client.get(url).text for url, _ in links(second) if url.startswith("/runs.csv"))
        assert plain == bench.recon("export", "runs", "--format=csv", "--contract=app").stdout
        rows = list(csv.DictReader(io.StringIO(full)))
        assert [row["run_id"] for row in rows] == newest_first[::-1] and rows[-1]["release"] == f"'{MARKUP}"
        assert rows[-9]["answer"] == "7"

        mistyped = client.get("/runs?day=yesterday&contract=app")
        assert mistyped.status_code == 400 and "is not a day" in mistyped.text and 'value="yesterday"' in mistyped.text
        for query in (
            "after=x",
            "after=9" + "9" * 30 + "/a/b",
            "contract=ap",
            "spot=0",
            "counted=1",
            "self=1",
            "path=1",
            "text=1",
        ):
            assert {client.get(f"/runs{end}?{query}").status_code for end in ("", ".csv")} == {400}, query


def test_an_overview_is_not_shown_under_a_newer_mask(bench):
    bench.contract({"runs": {"name": "app"}})
    bench.runs(trace("a"))
    bench.run()
    with explorer(bench) as client:
        assert "next job writes" in client.get("/").text
        refresh_report(bench.ledger, bench.root)
        assert "Was it right?" in client.get("/").text
        bench.contract({"runs": {"name": "app"}, "mask": {"fields": ["question"]}})
        assert "next job writes" in client.get("/").text


def test_every_count_in_the_demos_overview_leads_to_that_many_runs(demo):
    with explorer(demo) as client:
        found = {url: text for url, text in links(client.get("/")) if url.startswith(("/runs?", "/run/"))}
        counted = set()
        for url, text in found.items():
            page = client.get(url)
            assert page.status_code == 200, url
            if url.startswith("/runs?") and (count := re.fullmatch(r"([\d,]+)( runs| conversations)?", text)):
                assert re.search(r"<h1>(\S+)", page.text)[1] == count[1], url
                counted.update(re.findall(r"(\w+)=", url))
    assert counted >= {"state", "release", "day", "check", "field", "finding", "spot", "truth"}
