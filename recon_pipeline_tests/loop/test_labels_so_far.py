"""Exports of how things stand, in which a count of 0 may still rise."""

import re

import pytest

from ..workbench import ago, day, expecting, trace

DESK = {
    "key": ["id"],
    "observed_at": "updated",
    "label": {"column": "reopens", "wrong": {"above": 0}, "so_far": "right"},
}
HEADER = "id,updated,reopens"


def test_no_reopening_holds_only_in_an_export_made_after_the_window(bench):
    bench.set_up(expecting("desk", within="2d"), desk=DESK)
    bench.runs(*(trace(name, age=6) for name in ("quiet", "reopened", "late", "gone")), trace("new", age=1))
    first = [("quiet", ago(5.9), 0), ("reopened", ago(5.5), 2), ("late", ago(5.9), 0), ("gone", ago(5.9), 0)]
    bench.rows("desk/1.csv", HEADER, *first)
    bench.run()
    # It is read after the windows have closed, and was made before.
    assert bench.states("quiet", "reopened") == ["MISSING_EVIDENCE", "DISAGREED"]
    assert "right so far" in bench.row("quiet")["reason"]
    bench.rows("desk/2.csv", HEADER, *first[:2], ("late", ago(4.5), 1), ("new", ago(0.9), 0))
    bench.run()
    assert bench.states("quiet", "late", "gone", "new") == ["CONFIRMED", "DISAGREED", "MISSING_EVIDENCE", "PENDING"]
    assert bench.row("quiet")["observed_at"] == bench.row("quiet")["closes_at"]


@pytest.mark.slow
def test_daily_changes_confirm_a_ticket_once_every_day_of_its_window_has_come(bench):
    bench.set_up(expecting("desk", within="2d"), desk=DESK | {"covers": "days_in_name"})
    bench.runs(trace("quiet", age=6), trace("unlisted", age=6))
    bench.rows(f"desk/{day(6)}.csv", HEADER, ("quiet", ago(6), 0))
    for age in (4, 3):
        bench.rows(f"desk/{day(age)}.csv", HEADER, (f"other{age}", ago(age), 0))
    bench.run()
    assert bench.states("quiet") == ["MISSING_EVIDENCE"]
    bench.rows(f"desk/{day(5)}.csv", HEADER)
    bench.run()
    assert bench.states("quiet", "unlisted") == ["CONFIRMED", "MISSING_EVIDENCE"]
    bench.recon("retract", f"inbox/desk/{day(5)}.csv", "--yes")
    assert bench.states("quiet") == ["MISSING_EVIDENCE"]


@pytest.mark.slow
def test_not_merged_yet_is_no_failure_and_a_stale_export_bends_no_estimate(bench):
    label = {"column": "merged", "so_far": "wrong"}
    bench.set_up(expecting("desk", within="2d"), desk=DESK | {"label": label, "representative": True})
    bench.runs(*(trace(f"old{n}", age=9) for n in range(40)), *(trace(f"new{n}", age=3) for n in range(40)))
    rows = [(f"{kind}{n}", ago(age), n % 2 == 0) for kind, age in (("old", 8), ("new", 2.5)) for n in range(40)]
    bench.rows("desk/1.csv", "id,updated,merged", *rows)
    bench.run()
    assert bench.states("old0", "old1", "new0", "new1") == ["CONFIRMED", "DISAGREED", "CONFIRMED", "MISSING_EVIDENCE"]
    assert "Accuracy: 50.0%" in bench.recon("status").stdout


@pytest.mark.slow
def test_a_row_dated_ahead_or_rejected_confirms_nothing(bench):
    bench.set_up(expecting("desk", within="2d"), desk=DESK)
    bench.runs(trace("quiet", age=6), trace("unclear", age=6))
    rows = [("quiet", ago(5.9), 0), ("soon", ago(-0.3), 0), ("mistyped", ago(-3), 0)]
    bench.rows("desk/1.csv", HEADER, *rows)
    bench.rows("desk/ahead.csv", HEADER, ("unclear", ago(-0.2), 0))
    bench.run()
    assert bench.states("quiet", "unclear") == ["MISSING_EVIDENCE"] * 2
    bench.wait(days=4)
    bench.rows("desk/2.csv", HEADER, *rows, ("old", ago(5.8), 0))
    bench.run()
    assert bench.states("quiet") == ["MISSING_EVIDENCE"]
    rows += [("unclear", ago(-0.2), 0), ("new", ago(-3.5), 0)]
    bench.rows("desk/3.csv", HEADER, *rows, ("unclear", ago(-1), "once"))
    bench.run()
    assert bench.states("quiet", "unclear") == ["CONFIRMED", "MISSING_EVIDENCE"]
    bench.rows("desk/4.csv", HEADER, *rows)
    bench.run()
    assert bench.states("unclear") == ["CONFIRMED"]


@pytest.mark.slow
@pytest.mark.parametrize(("every", "trend", "forecast"), [(10, "Steady", 90), (2, "Worse", 68)])
def test_open_windows_are_not_judged_by_their_reopenings_alone(bench, every, trend, forecast):
    bench.set_up(expecting("desk"), desk=DESK)
    ages = [0.01 + n / 50 for n in range(1500)]
    bench.runs(*(trace(f"t{n}", age=age) for n, age in enumerate(ages)))
    delays = [0.1 + n % 13 / 10 for n in range(1500)]
    rows = [
        (f"t{n}", ago(age - delay), 1)
        if n % (every if age < 4 else 10) == 0 and delay < age
        else (f"t{n}", ago(age), 0)
        for n, (age, delay) in enumerate(zip(ages, delays, strict=True))
    ]
    bench.rows("desk/1.csv", HEADER, *rows)
    bench.run(problems=None)
    status = bench.recon("status", code=None).stdout
    assert f"{trend}:" in status
    assert float(re.search(r"Forecast, not measured: ([\d.]+)", status)[1]) == pytest.approx(forecast, abs=4)
