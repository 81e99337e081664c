from datetime import timedelta

import pytest

from recon_pipeline.defs.steps import erase_content
from recon_pipeline.upkeep.verify import verify

from ..workbench import EVENTS, VALUES, ago, day, expecting, run_id, trace

UNDATED = {name: setting for name, setting in VALUES.items() if name != "observed_at"}


def job(bench, **options):
    return bench.run(**options) + erase_content(bench.job())


def erased(bench):
    return {row["run_id"] for row in bench.query("FROM erasures")}


@pytest.mark.slow
def test_a_job_a_year_ahead_erases_nothing_is_named_and_is_got_over(bench):
    bench.contract(expecting("books", "desk"))
    bench.settings(sources={"books": UNDATED, "desk": EVENTS}, retention="30d")
    bench.runs(*(trace(name, {"total": 1}) for name in ("a", "reopened", "open")))
    assert job(bench).warnings == []

    bench.wait(days=365)
    bench.contract(expecting("books", "desk", within="8d"))
    bench.rows("books/1.csv", "id,amount", ("a", 9))
    bench.rows(f"desk/{day(5)}_{day(-30)}.csv", "id,at", ("reopened", ago(1)))
    assert "365 days after the last job" in str(job(bench).warnings)
    bench.wait(days=700)
    job(bench)
    assert erased(bench) == set()

    bench.wait(days=-1065)
    assert "days ahead" in str(job(bench).warnings)
    assert bench.states("open") == ["PENDING"]
    bench.wait(hours=2)
    bench.runs(trace("new", {"total": 1}, start=bench.now().isoformat()))
    bench.rows("books/2.csv", "id,amount", ("a", 1))
    assert job(bench).warnings == []
    assert bench.states("a", "new") == bench.states("a", "new", as_of=bench.now()) == ["CONFIRMED", "PENDING"]
    assert bench.row("new")["contract_hash"] != bench.row("a")["contract_hash"]

    bench.wait(days=9)
    job(bench)
    assert bench.states("open") == ["MISSING_EVIDENCE"]  # the file was read before that window had closed
    assert (erased(bench), verify(bench.ledger).faults) == (set(), [])


@pytest.mark.slow
def test_a_clock_that_is_ahead_from_the_first_job_on_erases_nothing_while_runs_say_otherwise(bench):
    bench.contract(expecting("books"))
    bench.settings(sources={"books": VALUES}, retention="30d")
    for number, days in enumerate((365, 6, 6)):
        bench.wait(days=days)
        bench.runs(trace(str(number), start=(bench.now() - timedelta(days=365)).isoformat()))
        assert "`retention` does not count them yet" in str(job(bench).warnings)
    bench.wait(days=-365)
    job(bench)
    assert (erased(bench), bench.states("2")) == (set(), ["PENDING"])


@pytest.mark.slow
def test_retention_catches_up_after_a_real_pause_and_goes_by_arrival_for_impossible_starts(bench):
    bench.contract(expecting())
    bench.settings(retention="30d")
    bench.runs(trace("a"), trace("epoch", start="1970-01-21T00:00:00Z"), trace("typo", start="2062-01-01T00:00:00Z"))
    job(bench)
    bench.wait(days=60)
    for _ in range(5):
        erase_content(bench.job())
        assert erased(bench) == set()
        bench.wait(days=1.9)
    bench.runs(trace("fresh", start=bench.now().isoformat()))
    assert job(bench).warnings == []
    assert erased(bench) == set(map(run_id, ("a", "epoch", "typo")))


def test_a_slow_clock_is_named_and_neither_reopens_windows_nor_rejects_rows(bench):
    bench.set_up(expecting("books"), books=VALUES)
    bench.runs(trace("a", {"total": 1}), trace("closed", age=10), *(trace(str(n), age=400) for n in range(3)))
    bench.run()
    bench.wait(days=-365)
    bench.rows("books/1.csv", "id,at,amount", ("a", ago(1), 1))
    assert "Set it right" in str(bench.run(problems=True).warnings)
    assert bench.states("closed") == ["MISSING_EVIDENCE"]
    bench.wait(days=365)
    assert (bench.run().warnings, bench.states("a")) == ([], ["CONFIRMED"])


def test_files_that_a_first_job_read_under_a_slow_clock_are_read_again(bench):
    bench.set_up(expecting("books"), books=VALUES)
    bench.runs(trace("a", {"total": 1}))
    bench.rows("books/1.csv", "id,at,amount", ("a", ago(1), 1))
    bench.wait(days=-365)
    bench.run()
    bench.wait(days=365)
    assert [bench.run().counts["files"] for _ in range(2)] == [1, 0]
    assert bench.states("a") == ["CONFIRMED"]
