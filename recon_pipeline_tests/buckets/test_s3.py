import gzip
import json
import time
from datetime import timedelta

import dagster as dg
import pytest

from recon_pipeline import record_outcomes
from recon_pipeline.core import buckets
from recon_pipeline.core.folders import Folders, as_place
from recon_pipeline.definitions import build_definitions
from recon_pipeline.defs import sensors
from recon_pipeline.defs.steps import delayed_outcomes
from recon_pipeline.formats.tables import limits
from recon_pipeline.review.sheet_columns import CONTRACT, CORRECTION, REVIEWER, RUN, VERDICT

from ..workbench import EVENTS, LABELS, ago, day, expecting, trace

pytestmark = pytest.mark.slow


def labels(*rows):
    return "id,at,ok\n" + "".join(f"{key},{ago(1)},{said}\n" for key, said in rows)


def export(*names):
    return "".join(f"{json.dumps(run)}\n" for name in names for run in trace(name))


def test_a_job_lists_each_folder_once_and_downloads_only_what_is_new(bench, s3, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1_000)
    s3.as_inbox_of(bench)
    bench.set_up(expecting("qa"), qa=LABELS)
    good = {
        "in/runs/1.jsonl.gz": gzip.compress(export("a", "b", "c").encode()),
        "in/qa/x [1]/a *.csv": labels(("a", "yes")),
        "in/review/s.csv": f"{RUN},{CONTRACT},{VERDICT},{REVIEWER},{CORRECTION}\n",
    }
    bad = {"in/runs/bad.jsonl": "?", "in/qa/bad.csv": "other\n", "in/qa/bad.zip": "?", "in/review/bad.csv": "?"}
    unread = {"in/qa/large.csv": "x" * 1_001, "in/qa/": "", "in/qa/x [1]": "", "in/qa/x_$folder$": "", "in/qa2/a": "?"}
    for key, data in (good | bad | unread).items():
        s3.put(key, data)

    first = bench.run(problems=True)
    downloads, listings = s3.take_requests()
    assert sorted(downloads) == sorted(good | bad)
    assert len(listings) == len(set(listings)) == 4
    assert len(first.problems) == len(bad) + 1
    assert "inbox/qa2" in [one.place for one in first.warnings]
    assert bench.run(problems=True).problems == first.problems
    assert s3.take_requests()[0] == []

    s3.put("in/qa/x [1]/a *.csv", labels(("b", "no ")))
    bench.run(problems=True)
    assert s3.take_requests()[0] == ["in/qa/x [1]/a *.csv"]
    assert bench.states("a", "b", "c") == ["CONFIRMED", "DISAGREED", "PENDING"]
    assert not list((bench.project.home / "downloads").rglob("*.*"))


def test_a_listing_of_several_pages_is_whole_or_fails(bench, s3):
    for number in range(1_005):
        s3.put(f"qa/{number}.csv", "x")
    folder = as_place(s3.url("qa"), bench.root)
    assert list(Folders().listing(folder).files) == [f"{number}.csv" for number in range(1_005)]
    s3.fault = lambda request: "InternalError" if "continuation-token" in request else None
    with pytest.raises(buckets.Unreachable):
        Folders().listing(folder)


@pytest.mark.parametrize(
    ("fault", "where", "cause"),
    [
        ("InternalError", "list-type", "no usable answer"),
        ("AccessDenied", "list-type", "access is denied"),
        ("hang", "list-type", "Timeout"),
        ("InternalError", "part-0001", "no usable answer"),
        ("AccessDenied", "part-0001", "access is denied"),
        ("cut", "part-0001", "changed while it was read"),
    ],
)
def test_an_outage_confirms_nothing_and_the_next_job_catches_up(bench, s3, monkeypatch, fault, where, cause):
    bench.set_up(expecting("desk", "qa", within="1d"), desk=EVENTS | {"folder": s3.url("d")}, qa=LABELS)
    bench.runs(*(trace(name, age=6) for name in "abcd"))
    bench.rows("qa/1.csv", "id,at,ok", ("d", ago(1), "yes"))
    for age, name, key in ((6, "part-0000", "a"), (5, "part-0000", "x"), (5, "part-0001", "b")):
        s3.put(f"d/dt={day(age)}/{name}.csv", f"id,at\n{key},{ago(5.5)}\n")
        s3.put(f"d/dt={day(age)}/_SUCCESS")
    s3.fault = lambda request: fault if where in request else None
    with monkeypatch.context() as impatient:
        impatient.setattr(buckets, "SILENCE_SECONDS", 0.5 if fault == "hang" else 15)
        [problem] = bench.run(problems=True).problems
    assert cause in problem.cause
    assert "SECRET" not in problem.cause
    assert bench.states("b", "c", "d") == ["MISSING_EVIDENCE", "MISSING_EVIDENCE", "CONFIRMED"]
    s3.fault = lambda request: None
    bench.run()
    assert bench.states("a", "b", "c") == ["DISAGREED", "DISAGREED", "CONFIRMED"]


def test_a_folder_that_moves_or_is_out_of_reach_loses_nothing(bench, s3):
    bench.settings(sources={"qa": LABELS})
    bench.write("inbox/qa/1.csv", labels(("a", "yes")))
    delayed_outcomes(bench.job())
    s3.put("moved/1.csv", labels(("a", "yes")))
    batches = bench.batches()
    for folder, cause in ((s3.url("moved"), ""), ("s3://mistyped/moved", "no such bucket"), ("unmounted", "not exist")):
        bench.settings(sources={"qa": LABELS | {"folder": folder}})
        report = delayed_outcomes(bench.job())
        assert [cause in one.cause for one in report.problems] == [True] * bool(cause)
        assert "another `folder`" in report.warnings[0].cause

    bench.settings(sources={"renamed": LABELS | {"folder": s3.url("moved"), "timezone": "Europe/Berlin"}})
    s3.fault = lambda request: "AccessDenied"
    assert delayed_outcomes(bench.job()).problems
    assert bench.batches() == batches
    s3.fault = lambda request: None
    assert "qa is now renamed" in delayed_outcomes(bench.job()).notes[0]


def test_the_sensor_sees_every_new_object_and_downloads_none(bench, s3, monkeypatch):
    bench.settings(sources={"desk": EVENTS | {"folder": s3.url("d")}})
    resources, cursor, clock = build_definitions(str(bench.root)).resources, [None], [time.time()]
    monkeypatch.setattr("recon_pipeline.defs.sensors.time.time", lambda: clock[0])

    def fires(seconds_later=61):
        clock[0] += seconds_later
        context = dg.build_sensor_context(dg.DagsterInstance.ephemeral(), cursor=cursor[0], resources=resources)
        tick = sensors.recon_outcome_files.evaluate_tick(context)
        cursor[0] = tick.cursor
        return bool(tick.run_requests)

    assert not fires()
    s3.put("d/dt=2026-12-09/part-0000.csv", "a")
    s3.take_requests()
    assert not fires(5)
    assert not s3.requests
    assert [fires(), fires()] == [True, False]
    s3.put("d/dt=2026-12-09/part-0000.csv", "b")
    assert [fires(), fires()] == [True, False]
    s3.put("d/dt=2026-12-09/part-0001.csv").last_modified -= timedelta(days=1)
    assert [fires(), fires()] == [True, False]
    s3.put("d/dt=2026-12-09/_SUCCESS").last_modified -= timedelta(seconds=30)
    assert [fires(), fires(0), fires(600), fires()] == [True, False, True, False]
    s3.fault = lambda request: "AccessDenied"
    assert not fires()
    s3.fault = lambda request: None
    assert fires()
    assert s3.take_requests()[0] == []


def test_the_commands_on_an_inbox_in_a_bucket(bench, s3, monkeypatch):
    bench.project.settings_file.unlink()
    monkeypatch.setenv("RECON_INBOX", s3.url("in"))
    keys = [f"T-{number}" for number in range(20)]
    bench.write("runs.jsonl", export(*keys))
    bench.write("qa.csv.gz", gzip.compress(labels(*((key, "yes") for key in keys[:10])).encode()))
    bench.recon("init", "--runs", "runs.jsonl", "--outcomes", "qa.csv.gz", code=None)
    assert list(bench.project.load_settings().sources) == ["qa"]
    bench.set_up(expecting("qa"), qa=LABELS)
    assert "no rows" not in bench.recon("check").stdout
    url = record_outcomes("qa", {"id": "T-15", "at": ago(1), "ok": False}, project=bench.root)
    bench.recon("run")
    assert bench.states("T-0", "T-15") == ["CONFIRMED", "DISAGREED"]
    bench.recon("retract", url, "--yes")
    assert bench.states("T-15") == ["PENDING"]
    assert "SECRET" not in bench.recon("retract", f"{url}?Signature=SECRET", code=None).stderr
    assert s3.url("in/qa/qa.csv.gz") in bench.recon("erase", "T-0", "--yes").stdout
    assert not (bench.root / "inbox").exists()
