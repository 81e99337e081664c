"""Files that are moved, sources that are edited, and keys and dates that mislead."""

import json
import re

import pytest

from recon_pipeline.core.keys import is_blank_key, key_digests, loose_digest
from recon_pipeline.outcomes import folder, reading
from recon_pipeline.reporting.source_health import source_health

from ..workbench import EVENTS, LABELS, VALUES, ago, day, expecting, run_id, trace

REVIEW = "Run,Contract,Right or wrong,Corrected answer,Reviewer"
FORTNIGHT = f"{day(14)}_{day(1)}.csv"


def move(bench, name, new_name):
    (target := bench.project.inbox / new_name).parent.mkdir(exist_ok=True)
    (bench.project.inbox / name).rename(target)


def test_a_moved_file_or_sheet_is_no_new_delivery(bench):
    bench.set_up(expecting("books"), books=VALUES)
    bench.runs(*(trace(name, {"total": 1}) for name in "abr"))
    for number, amount, verdict in ((1, 9, "wrong"), (2, 1, "right")):
        bench.rows(f"books/{number}.csv", "id,at,amount", ("a", day(1), amount))
        bench.rows(f"review/{number}.csv", REVIEW, (run_id("r"), "app", verdict, "", "x"))
    bench.rows("review/unsigned.csv", REVIEW, (run_id("b"), "app", "wrong", "", ""))
    bench.run()
    for name in ("books/1.csv", "review/1.csv", "review/unsigned.csv"):
        move(bench, name, name.replace("/", "/old/"))
    bench.rows("books/1.csv", "id,at,amount", ("x", day(1), 1))
    assert bench.run().counts["files"] == 1
    assert [row["file"] for row in bench.table("outcomes")] == ["old/1.csv", "2.csv", "1.csv"]
    bench.rows("review/old/unsigned.csv", REVIEW, (run_id("b"), "app", "right", "", ""))
    bench.settings(sources={"books": VALUES | {"decimal": "."}})
    bench.run()
    assert bench.states("a", "b", "r") == ["CONFIRMED"] * 3


def test_an_empty_event_file_for_other_days_is_no_move(bench):
    bench.set_up(expecting("desk", within="2d"), desk=EVENTS)
    bench.runs(trace("a", age=12), trace("b", age=9), trace("c", age=5))
    bench.rows(f"desk/{day(14)}_{day(10)}.csv", "id,at", ("a", ago(11)))
    bench.rows(f"desk/{day(9)}_{day(6)}.csv", "id,at")
    bench.run()
    move(bench, f"desk/{day(9)}_{day(6)}.csv", f"desk/{day(5)}_{day(1)}.csv")
    bench.run()
    assert bench.states("a", "b", "c") == ["DISAGREED", "CONFIRMED", "CONFIRMED"]


@pytest.mark.slow
def test_deleted_files_keep_their_meaning_when_the_source_is_edited_or_renamed(bench):
    bench.set_up(expecting("desk", within="2d"), desk=EVENTS)
    bench.runs(trace("a", age=12), trace("b", age=12), trace("young", age=1))
    bench.rows(f"desk/{FORTNIGHT}", "id,at", ("a", ago(11)))
    bench.run()
    (bench.project.inbox / "desk" / FORTNIGHT).unlink()
    for source in (EVENTS | {"event": "right"}, LABELS):
        bench.settings(sources={"desk": source})
        bench.run()
        assert bench.states("a", "b") == ["DISAGREED", "CONFIRMED"]

    bench.set_up(expecting("helpdesk", within="2d"), helpdesk=LABELS)
    bench.rows("helpdesk/1.csv", "id,at,ok", ("young", ago(0), "yes"))
    assert "desk is now helpdesk" in str(bench.run().notes)
    assert bench.states("a", "b", "young") == ["DISAGREED", "CONFIRMED", "CONFIRMED"]
    bench.rows("helpdesk/2.csv", "id,at,ok", ("a", ago(0), "yes"))
    bench.run(rejudge=["app"])
    assert bench.states("a", "b", "young") == ["CONFIRMED"] * 3
    with bench.ledger.read() as reader:
        assert [(one.source, one.files) for one in source_health(reader)] == [("helpdesk", 3)]


def test_a_row_from_the_future_is_rejected_also_in_a_file_that_an_older_release_read(bench, monkeypatch):
    bench.set_up(expecting("books", "desk"), books=VALUES, desk=EVENTS)
    bench.runs(*(trace(name, {"total": 1}, age=12) for name in ("a", "b", "c", "zone")))
    bench.rows("books/gone.csv", "id,at,amount", ("a", "2062-12-24", 9))
    bench.rows("books/kept.csv", "id,at,amount", ("b", ago(-2), 9))
    bench.rows("books/right.csv", "id,at,amount", ("a", ago(1), 1), ("b", ago(1), 1), ("zone", day(-1), 1))
    bench.rows(f"desk/{FORTNIGHT}", "id,at", ("a", ago(11)), ("c", "2062-12-24"))
    with monkeypatch.context() as older:
        older.setattr(folder, "READER_VERSION", 0)
        older.setattr(reading, "rejecting_future", lambda rows, _: iter(rows))
        bench.run()
    assert bench.states("a", "b", "c", "zone") == ["CONFIRMED", "CONFIRMED", "MISSING_EVIDENCE", "CONFIRMED"]
    (bench.project.inbox / "books/gone.csv").unlink()
    report = bench.run()
    assert report.counts["files"] == 2 and "dated later than the file was read" in str(report.warnings)
    assert bench.statuses()[:2] == ["rejected", "superseded"] and bench.statuses().count("rejected") == 3
    batches = bench.batches()
    bench.run()
    assert bench.batches() == batches


def test_a_key_of_many_inputs_is_no_evidence_unless_the_source_says_so(bench):
    bench.set_up(expecting("books", dataset="d"), books=VALUES)
    bench.runs(*(trace(f"r{n}", {"total": 1}, key="0000") for n in range(10)), trace("blank", {"total": 1}, key="n/a"))
    bench.runs(*(trace(f"retry {n}", {"total": 1}, key="k", inputs={"question": "same"}) for n in range(12)))
    bench.rows("books/1.csv", "id,at,amount", ("0000", ago(1), 1), ("k", ago(1), 1))
    bench.run()
    assert bench.states("r0", "blank") == ["CONFIRMED", "PENDING"] and "no key" in bench.row("blank")["reason"]

    bench.runs(trace("one too many", {"total": 1}, key="0000"))
    bench.run()
    assert bench.states("r0", "retry 0") == ["PENDING", "CONFIRMED"]
    assert "many different inputs" in bench.row("r0")["reason"]
    assert (bench.statuses(), len(bench.table("examples"))) == (["unmatched", "matched"], 1)
    assert "11 runs have a key that many different inputs share" in " ".join(bench.recon("status").stdout.split())
    checked = bench.recon("check").stdout
    assert "match rate 50%" in checked and "0000 is the key of 11 different inputs" in checked

    bench.settings(sources={"books": VALUES | {"shared_key": True}})
    bench.run()
    assert bench.states("r0") == ["CONFIRMED"]


@pytest.mark.parametrize(
    "key", ["N/A", "n.a.", "#N/A", "NULL", "None", "unknown", "-", "—", "???", "NaN", "(blank)", "TBD"]
)
def test_placeholders_are_blank_keys(key):
    assert is_blank_key([key])


def test_real_keys_that_look_like_placeholders_are_not():
    assert not any(map(is_blank_key, (["NA", "17"], ["default", "17"], ["null-1"], ["0"], ["Nan Li"], ["#12"])))


def loose(key):
    return loose_digest([key]) or key_digests([key])[1]


def test_keys_that_differ_by_what_exports_add_or_lose_are_near():
    assert (
        len(set(map(loose, ["4711", "4711.0", "4711,00", "004711", "4,711", "4.711,00", "#4711", "+4711", "4711."])))
        == 1
    )
    assert len(set(map(loose, ["INV-7", "INV7", "inv_007", "INV 07", "INV\u20137"]))) == 1
    assert loose("12.10") == loose("12.1") != loose("121")
    assert loose(run_id("a")) == loose("{" + run_id("a").upper().replace("-", "") + "}")
    rows = [loose_digest([f"1234567890123{end}"], of_row=True) for end in ("456800", "456790")]
    assert rows == [loose("1234567890123456789"), None]
    assert len(set(map(loose, ["4711", "47110", "4711.5", "471", "4710"]))) == 5


def test_an_event_with_nearly_the_key_of_a_run_stops_silence_until_its_own_run_comes(bench):
    bench.set_up(expecting("desk"), desk=EVENTS)
    bench.runs(*(trace(key, age=12) for key in ("4711", "007", "12", "late", "5")))
    bench.rows(f"desk/{FORTNIGHT}", "id,at", ("12", ago(11)))
    bench.run()
    bench.rows(f"desk/more {FORTNIGHT}", "id,at", ("4711.0", ago(11)), ("7", ago(11)), ("05", ago(2)))
    bench.run()
    assert bench.states("4711", "007", "5") == ["MISSING_EVIDENCE", "MISSING_EVIDENCE", "CONFIRMED"]
    assert "nearly its key" in bench.row("4711")["reason"]
    bench.runs(trace("7", age=12))
    bench.run()
    assert bench.states("7", "007") == ["DISAGREED", "CONFIRMED"]


def test_a_correction_that_leaves_out_fields_is_named_and_makes_no_example(bench):
    bench.set_up(expecting(dataset="d"))
    answer = {"total": 1, "vendor": {"name": "n", "city": "c"}, "lines": [{"sku": 1, "count": 1}]}
    corrections = {
        "whole": answer | {"total": None, "lines": []},
        "top": {"total": 2},
        "nested": answer | {"vendor": {"name": "m"}},
        "item": answer | {"lines": [{"sku": 2}]},
    }
    bench.runs(*(trace(name, answer) for name in corrections))
    cells = {name: '"' + json.dumps(value).replace('"', '""') + '"' for name, value in corrections.items()}
    bench.rows("review/1.csv", REVIEW, *((run_id(name), "app", "wrong", cell, "x") for name, cell in cells.items()))
    assert [re.search(r"leaves out (\d)", one.cause)[1] for one in bench.run().warnings] == ["2", "1", "1"]
    assert bench.states(*corrections) == ["DISAGREED"] * 4
    assert [example["run_id"] for example in bench.table("examples")] == [run_id("whole")]


def test_doubt_about_one_source_stops_the_silence_of_every_source(bench):
    bench.set_up(expecting("desk", "refunds"), desk=EVENTS, refunds=EVENTS)
    bench.runs(*(trace(key, age=12) for key in ("4711", "garbled", "event", "silent")))
    bench.rows(f"desk/{FORTNIGHT}", "id,at", ("event", ago(11)), ("4711.0", ago(11)))
    bench.rows(f"desk/more {FORTNIGHT}", "id,at", ("garbled", "soon"))
    bench.rows(f"refunds/{FORTNIGHT}", "id,at", ("event", ago(11)))
    bench.run()
    assert bench.states("4711", "garbled", "silent") == ["MISSING_EVIDENCE", "MISSING_EVIDENCE", "CONFIRMED"]


def test_an_event_file_covers_less_once_it_is_renamed_to_fewer_days_or_overwritten_with_a_bad_row(bench):
    bench.set_up(expecting("desk", within="2d"), desk=EVENTS, other=EVENTS)
    bench.runs(trace("event", age=12), trace("early", age=12), trace("late", age=5))
    bench.rows(f"desk/{FORTNIGHT}", "id,at", ("event", ago(11)))
    bench.run()
    move(bench, f"desk/{FORTNIGHT}", fewer := f"desk/{day(14)}_{day(8)}.csv")
    bench.run()
    assert bench.states("early", "late") == ["CONFIRMED", "MISSING_EVIDENCE"]
    bench.rows(fewer, "id,at", ("", ago(11)), ("event", ago(11)))
    bench.run()
    assert bench.states("early") == ["MISSING_EVIDENCE"]
    move(bench, fewer, f"other/{FORTNIGHT}")
    assert f"recon retract inbox/{fewer}" in str(bench.run().warnings)


def test_adding_to_an_old_file_or_sheet_undoes_no_correction(bench):
    bench.set_up(expecting("books"), books=VALUES)
    bench.runs(*(trace(name, {"total": 1}) for name in "abr"))
    rows, reviews = [("a", day(1), 9)], [(run_id("r"), "app", "wrong", "", "x")]
    bench.rows("books/2.csv", "id,at,amount", ("a", day(1), 1))
    bench.rows("review/2.csv", REVIEW, (run_id("r"), "app", "right", "", "x"))
    for _ in range(2):
        rows.append(("x", day(1), 1))
        reviews.append((run_id("b"), "app", "right", "", "y"))
        bench.rows("books/1.csv", "id,at,amount", *rows)
        bench.rows("review/1.csv", REVIEW, *reviews)
        bench.run()
        assert bench.states("a", "r") == ["CONFIRMED", "CONFIRMED"]


def test_a_source_inherits_only_from_one_that_goes_as_it_comes_and_an_old_name_can_be_used_again(bench):
    bench.set_up(expecting("qa"), qa=LABELS, removed=LABELS | {"dates": "dmy"})
    bench.runs(trace("a"))
    bench.rows("qa/1.csv", "id,at,ok", ("a", ago(1), "no"))
    bench.run()
    bench.settings(sources={"qa": LABELS})
    bench.run()
    move(bench, "qa", "old")
    sources = {"old": LABELS | {"dates": "mdy"}, "unrelated": LABELS | {"dates": "dmy"}}
    bench.set_up(expecting("old"), **sources)
    assert [note for note in bench.run().notes if "is now" in note] == [
        "The source qa is now old, with all that was read from it."
    ]
    (bench.project.inbox / "old/1.csv").unlink()
    bench.settings(sources=sources | {"qa": LABELS})
    bench.rows("qa/2.csv", "id,at,ok", ("a", ago(0), "yes"))
    bench.run()
    assert (bench.states("a"), bench.row("a")["source"]) == (["DISAGREED"], "old")
