import time
from datetime import UTC, date, datetime

import pytest

from recon_pipeline.config.sources import Source
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.folders import Folders, write_file
from recon_pipeline.defs.steps import delayed_outcomes
from recon_pipeline.formats.tables.file_names import days_named
from recon_pipeline.outcomes.parts import parted_days

from ..workbench import EVENTS, LABELS, ago, day, expecting, trace

SOURCE = Source.model_validate(EVENTS)
DT = "dt=2026-12-09/"
HOURS = [f"{DT}hour={hour:02}/{name}" for hour in range(24) for name in ("part-00000.csv", "_SUCCESS")]


@pytest.mark.parametrize(
    ("name", "is_part"),
    [
        (DT + "part-0000.csv", True),
        ("x/2026-12-09/events.csv", True),
        ("ds=20261209/a.csv.gz", True),
        ("year=2026/month=12/day=9/a.csv", True),
        ("2026/12/09/05/a.csv", True),
        (DT + "part-00000-2026-12-10.csv", True),
        (DT + "export_2026-12-10_part1.csv", True),
        (DT + "hour=05/events_2026-12-09.csv", True),
        ("2026-12-10/events_2026-12-09_part1.csv", True),
        ("events_2026-12-09-00000-of-00003.csv", True),
        ("events_2026-12-09-000000000001.csv", True),
        ("received=2026-12-10/events_2026-12-09.csv", False),
        ("counterpart2_2026-12-09_000000.csv", False),
        ("20261210T000000000001_2026-12-09_x00000000.json", False),
    ],
)
def test_the_day_that_a_path_names(name, is_part):
    named = days_named(name, SOURCE)
    assert (named.days, named.is_part) == ((date(2026, 12, 9),) * 2, is_part)


@pytest.mark.parametrize(
    "name",
    ["dt=2026-12-09-05/a.csv", "export_2026-12-09/a.csv", "2026/12/a.csv", "2026/02/30/a.csv", f"2026-12-10/{DT}a.csv"],
)
def test_a_path_that_names_no_one_day(name):
    with pytest.raises(ReconError, match="name"):
        days_named(name, SOURCE)


def under(folder, names):
    return [folder + name for name in names.split()]


@pytest.mark.parametrize(
    ("names", "lack"),
    [
        (under(DT, "part-00000-ab.csv part-00001-ab.csv _SUCCESS"), None),
        (under(DT, "part1.csv part2.csv _SUCCESS"), None),
        (under(DT, "a.csv hour=05/b.csv _SUCCESS"), None),
        (under(DT, "x-00000-of-00002.csv x-00001-of-00002.csv"), None),
        (under("e_2026-12-09_", "part1of2.csv part2of2.csv"), None),
        (under("e_2026-12-09_", "part1.csv part2.csv SUCCESS"), None),
        (HOURS, None),
        (HOURS[2:], "nothing says"),
        (under(DT, "hour=05/x-00000-of-00001.csv"), "nothing says"),
        (under(DT, "part-00000.csv"), "nothing says"),
        ([DT + "part-00000.csv", "_SUCCESS"], "nothing says"),
        (["e_2026-12-09_part1.csv", "_SUCCESS"], "nothing says"),
        (under(DT, "_SUCCESS _temporary/0/part-00000.csv"), "no part"),
        (under(DT, "part-00001.csv _SUCCESS"), "part 0 has not"),
        (under(DT, "part-00000.csv part-00002.csv _SUCCESS"), "part 1 has not"),
        (under(DT, "x-00000-of-00003.csv x-00001-of-00003.csv _SUCCESS"), "part 2 has not"),
        (under("e_2026-12-09_", "1-of-3.csv 2-of-3.csv"), "part 3 has not"),
        (under("", f"eu/{DT}a.csv eu/{DT}_SUCCESS us/{DT}a.csv"), "nothing says"),
        (under("", f"r=eu/{DT}a.csv r=eu/{DT}_SUCCESS r=us/dt=2026-12-08/a.csv"), "r=us/"),
    ],
)
def test_what_a_day_lacks(tmp_path, names, lack):
    for name in names:
        write_file(tmp_path / name, b"")
    listing = Folders().listing(tmp_path)
    found = parted_days(listing.files, listing.markers, SOURCE)[-1].lack()
    assert lack in found if lack else found is None


def covered_days(bench):
    return [row["name"] for row in bench.query("FROM current_files WHERE covers_until NOTNULL AND is_part ISNULL")]


def deliver(bench, age, *names):
    for name in names:
        bench.write(f"inbox/desk/dt={day(age)}/{name}", "")


@pytest.mark.slow
def test_a_day_is_covered_while_all_its_parts_count(bench):
    bench.set_up(expecting("desk", within="1d"), desk=EVENTS)
    bench.runs(trace("a", age=6), trace("b", age=6))
    deliver(bench, 6, "part-0000.csv", "_SUCCESS")
    folder = f"desk/dt={day(5)}/"
    bench.rows(folder + "part-0000.csv", "id,at", ("a", ago(5.5)))

    def then(state, warning=None, problems=False):
        warnings = [one.cause for one in bench.run(problems).warnings if "not covered" in one.cause]
        assert bench.states("a", "b") == ["DISAGREED", state]
        assert [warning in one for one in warnings] == [True] * bool(warning)

    then("MISSING_EVIDENCE", "add an empty file _SUCCESS")
    deliver(bench, 5, "part-0002.csv", "_SUCCESS")
    then("MISSING_EVIDENCE", "part 1 has not come")
    before = datetime.now(UTC)
    bench.rows(folder + "part-0001.csv", "id,at", ("x", ago(5)))
    then("MISSING_EVIDENCE", "more may follow")
    deliver(bench, 5, "_SUCCESS")
    then("CONFIRMED")
    confirmed, batches = datetime.now(UTC), bench.batches()
    then("CONFIRMED")
    assert bench.batches() == batches

    bench.rows(folder + "part-0003.csv", "id,at", ("y", "never"))
    then("MISSING_EVIDENCE", "rejected row")
    (bench.root / "inbox" / folder / "part-0003.csv").unlink()
    then("MISSING_EVIDENCE", "rejected row")
    bench.rows(folder + "part-0003.csv", "id,at", ("y", ago(5)))
    deliver(bench, 5, "_SUCCESS")
    then("CONFIRMED")
    bench.rows(folder + "part-0003.csv", "other,columns")
    then("MISSING_EVIDENCE", "could not be read", problems=True)
    bench.rows(folder + "part-0003.csv", "id,at", ("y", ago(5)))
    deliver(bench, 5, "_SUCCESS")
    then("CONFIRMED")

    told = bench.recon("retract", f"inbox/{folder}part-0001.csv", "--yes").stdout
    assert "1 from CONFIRMED to MISSING_EVIDENCE" in told
    assert bench.states("b") == ["MISSING_EVIDENCE"]
    then("MISSING_EVIDENCE", "retracted")
    bench.recon("retract", f"inbox/{folder}part-0001.csv", "--yes", "--undo")
    assert bench.states("b") == ["CONFIRMED"]

    (bench.root / "inbox/desk/old").mkdir()
    (bench.root / "inbox" / folder).rename(bench.root / f"inbox/desk/old/{day(5)}")
    for name in ("part-0000.csv", "_SUCCESS"):
        (bench.root / f"inbox/desk/old/{day(5)}/{name}").unlink()
    then("CONFIRMED")
    assert bench.states("b", as_of=before) + bench.states("b", as_of=confirmed) == ["MISSING_EVIDENCE", "CONFIRMED"]
    bench.recon("verify")

    # Its events are read as labels now, so their absence says nothing.
    bench.set_up(expecting("desk", within="1d"), desk=LABELS | {"label": {"column": "id", "wrong": ["a"]}})
    bench.run()
    assert covered_days(bench) == []


@pytest.mark.slow
def test_the_daemon_waits_for_parts_that_grow_or_follow_their_marker(bench, monkeypatch):
    bench.settings(sources={"desk": EVENTS})
    deliver(bench, 6, "part-0000.csv", "_SUCCESS")
    deliver(bench, 5, "_SUCCESS")
    time.sleep(0.02)  # the file system's clock is coarse
    deliver(bench, 5, "part-0000.csv")
    start = datetime.now(UTC).timestamp()
    for seconds, days in ((0, []), (60, [day(6)]), (700, [day(6), day(5)])):
        monkeypatch.setattr("recon_pipeline.core.folders.time.time", lambda seconds=seconds: start + seconds)
        delayed_outcomes(bench.job(quiet_for=30))
        assert sorted(covered_days(bench)) == days


@pytest.mark.slow
def test_a_label_so_far_holds_once_the_days_after_it_are_whole(bench):
    source = LABELS | {"label": {"column": "ok", "so_far": "right"}, "covers": "days_in_name"}
    bench.set_up(expecting("desk", within="1d"), desk=source)
    bench.runs(trace("a", age=6))
    bench.rows(f"desk/dt={day(6)}/part-0000.csv", "id,at,ok", ("a", ago(5.99999), "yes"))
    deliver(bench, 6, "_SUCCESS")
    deliver(bench, 5, "part-0000.csv")
    bench.run()
    assert bench.states("a") == ["MISSING_EVIDENCE"]
    deliver(bench, 5, "_SUCCESS")
    bench.run()
    assert bench.states("a") == ["CONFIRMED"]
