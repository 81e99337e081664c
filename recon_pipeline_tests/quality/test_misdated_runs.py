from base64 import b64decode

import pytest

from recon_pipeline.reporting.html.gathering import gather
from recon_pipeline.reporting.html.page import draw_charts, render
from recon_pipeline.stats.dating import well_dated
from recon_pipeline.stats.releases import releases_of

from .counted import TODAY, Alike, counted
from .projects import figures, labelled, with_judge


def dated(*runs):
    """Each a release, an age in days and a number of runs."""
    return counted(*(Alike("pass", True, count, age=age, release=name) for name, age, count in runs))


def test_stray_runs_hide_no_bad_release_and_stretch_no_chart(bench):
    with_judge(bench)
    labelled(bench, "good", 40, right=True, age=12, release="1")
    labelled(bench, "bad", 40, right=False, age=10, release="2")
    labelled(bench, "early", 1, right=False, release="2", start="1970-01-01T00:00:00Z")
    labelled(bench, "late", 1, right=None, release="1", start="2062-01-01T00:00:00Z")
    bench.run(problems=None)
    found = figures(bench)
    assert ([one["release"] for one in found["releases"]], found["fall"]["release"]) == (["1", "2"], "2")
    assert len(found["periods"]) == 2
    with bench.ledger.read() as reader:
        quality = gather(reader, {})
    [contract] = quality.contracts
    assert contract.changes == [(max(contract.summary.periods), "release 2")]
    drawn = draw_charts(contract)
    assert b64decode(drawn["states"].partition(",")[2]).count(b'id="xtick_') == 3
    assert "in no chart: 1970-01-01" in render(quality, {"app": drawn})


@pytest.mark.parametrize(
    "runs",
    [
        [("old", 12, 3), ("new", 10, 2), ("new", 30, 1)],
        [("old", 12, 500), ("new", 10, 500), ("new", 13, 20)],
        [*(("old", age, 10) for age in range(100)), ("new", 97, 10)],
    ],
)
def test_a_release_begins_where_its_runs_do(runs):
    assert [release.name for release in releases_of(dated(*runs))] == ["old", "new"]


@pytest.mark.parametrize(
    ("runs", "stray"),
    [([(20_000, 50), (1, 50)], [20_000]), ([(365, 2), (1, 99), (-9, 1)], [365, -9]), ([(200, 99), (1, 1)], [])],
)
def test_a_pause_makes_no_day_stray(runs, stray):
    starts = dated(*(("a", age, count) for age, count in runs)).start
    assert set(starts) - set(starts[well_dated(starts, TODAY)]) == {TODAY - age for age in stray}
