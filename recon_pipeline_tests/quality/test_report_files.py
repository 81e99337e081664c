"""Looking back, and the files that the report leaves: where they go, and when they must not be shown."""

import re
from datetime import UTC, date, datetime
from html import unescape

import pytest

from recon_pipeline.core import times
from recon_pipeline.core.errors import ReconError
from recon_pipeline.reporting.html import overview
from recon_pipeline.reporting.html.links import as_link
from recon_pipeline.reporting.html.overview import kept_overview, overview_file
from recon_pipeline.reporting.html.writing import kept_report, refresh_report

from ..workbench import ago, day, expecting, run_id
from .projects import labelled, with_judge


@pytest.fixture
def noon(monkeypatch):
    monkeypatch.setattr(times, "utc_now", lambda: datetime(2026, 11, 5, 12, tzinfo=UTC))


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("2026-11-04", "2026-11-04T23:59:59.999999"),
        ("2026-11-05", "2026-11-05T12:00:00"),
        ("today", "2026-11-05T12:00:00"),
        ("2026-11-05T20:00+09:00", "2026-11-05T11:00:00"),
        (datetime.fromisoformat("2026-11-01T23:00-05:00"), "2026-11-02T04:00:00"),
    ],
)
def test_as_of_is_in_utc_and_never_later_than_now(noon, given, meant):
    assert times.parse_as_of(given).isoformat() == f"{meant}+00:00"


@pytest.mark.parametrize(
    ("given", "error"),
    [("2026-11-06", "future"), ("2026-11-05T08:00-05:00", "future"), ("0001-01-01T00:00+09:00", "not a time")],
)
def test_as_of_refuses(noon, given, error):
    with pytest.raises(ReconError, match=error):
        times.parse_as_of(given)


@pytest.mark.parametrize(
    ("text", "filters", "html"),
    [
        ("<1>", {"release": '"&', "day": None}, '<a href="/runs?contract=a%2Fb&amp;release=%22%26">&lt;1&gt;</a>'),
        (7, {"day": (date(2026, 1, 2),) * 2}, '<a href="/runs?contract=a%2Fb&amp;day=2026-01-02">7</a>'),
        (
            7,
            {"day": (date.min, date.min.replace(2))},
            '<a href="/runs?contract=a%2Fb&amp;day=0001-01-01..0002-01-01">7</a>',
        ),
        ("it", {"run": "x/../y"}, '<a href="/run/a%2Fb/x%2F..%2Fy">it</a>'),
        ("0", {"state": "FAIL"}, "0"),
    ],
)
def test_a_link_keeps_text_and_filters_in_their_places(text, filters, html):
    assert as_link(text, "a/b", **filters) == html


def secretive(bench):
    with_judge(bench)
    labelled(bench, "a", 1, right=False, outputs={"answer": "someone@example.com"}, release="1")
    labelled(bench, "b", 1, right=None, age=2)
    bench.run()


def test_the_overview_has_links_and_is_withheld_after_a_mask_or_an_upgrade(bench, monkeypatch):
    secretive(bench)
    assert kept_overview(bench.ledger, bench.root) is None
    refresh_report(bench.ledger, bench.root)
    body = kept_overview(bench.ledger, bench.root).body
    lists = set(re.findall(r'href="/runs\?contract=app&([^"]+)"', unescape(body)))
    assert {"state=PENDING", "release=%28none%29", "check=judge%3Apassed&truth=wrong"} < lists
    assert any(one.startswith("truth=wrong&release=1&counted=") for one in lists)
    assert f'href="/run/app/{run_id("a-0")}"' in body
    assert "someone@" in body and 'href="/' not in kept_report(bench.ledger).read_text()
    with monkeypatch.context() as upgraded:
        upgraded.setattr(overview, "version", lambda _: "99")
        assert kept_overview(bench.ledger, bench.root) is None
    with_judge(bench, expecting("qa", mask=["email"]))
    assert kept_overview(bench.ledger, bench.root) is None


@pytest.mark.slow
def test_looking_back_leaves_the_current_report_and_erasure_reaches_both(bench):
    secretive(bench)
    then = bench.now().isoformat()
    bench.recon("report")
    current = (bench.root / "report.html").read_text()
    early, late = (bench.root / bench.recon("report", "--as-of", time).stdout.strip() for time in (day(1), then))
    assert (bench.root / "report.html").read_text() == current and "Looking back" not in current
    assert early.name == f"report-as-of-{day(1)}.html" and "No contract had been read by then" in early.read_text()
    assert "future" in bench.recon("report", "--as-of", ago(-1), code=2).stderr
    refresh_report(bench.ledger, bench.root)
    files = (late, bench.root / "report.html", overview_file(bench.ledger))
    assert all("someone@" in file.read_text() for file in files)
    before = overview_file(bench.ledger).read_bytes()
    bench.recon("erase", "a-0", "--yes")
    assert not any("someone@" in file.read_text() for file in files)
    assert f"Looking back to {times.spelt_out(datetime.fromisoformat(then))}" in late.read_text()
    assert kept_overview(bench.ledger, bench.root)
    # As if the erasure had been killed before it reached the files.
    overview_file(bench.ledger).write_bytes(before)
    assert kept_overview(bench.ledger, bench.root) is None
