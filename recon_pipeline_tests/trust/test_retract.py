import pytest

from recon_pipeline.core.errors import ReconError
from recon_pipeline.upkeep.retraction import plan_retraction, record_retraction
from recon_pipeline.upkeep.verify import verify

from ..workbench import EVENTS, VALUES, ago, day, expecting, run_id, trace

REVIEW = "Run,Contract,Right or wrong,Corrected answer,Reviewer"
FORTNIGHT = f"desk/{day(14)}_{day(1)}.csv"


def retract(bench, name, version=None, undo=False):
    with bench.ledger.read() as reader:
        plan = plan_retraction(reader, bench.project, bench.project.inbox / name, version, undo)
    record_retraction(bench.ledger, plan)
    return bench.run()


@pytest.mark.slow
def test_the_command_shows_asks_settles_again_and_leaves_the_past(bench):
    bench.set_up(expecting("books", dataset="d"), books=VALUES)
    bench.runs(trace("a", {"total": 1}), trace("b", {"total": 1}))
    bench.rows("books/good.csv", "id,at,amount", ("a", ago(2), 1))
    bench.rows("books/bad.csv", "id,at,amount", ("a", ago(1), 9), ("b", ago(1), 9))
    bench.run()
    before, batches = bench.now(), bench.batches()

    asked = bench.recon("retract", "inbox/books/bad.csv", code=2)
    assert "1 from DISAGREED to a comparison" in asked.stdout and "1 from DISAGREED to PENDING" in asked.stdout
    assert "--yes" in asked.stderr and bench.batches() == batches
    assert "Did you mean `inbox/books/bad.csv`" in bench.recon("retract", "inbox/books/bda.csv", code=2).stderr

    bench.recon("retract", "books/bad.csv", "--yes")
    assert bench.states("a", "b") == ["CONFIRMED", "PENDING"]
    assert bench.states("a", "b", as_of=before) == ["DISAGREED", "DISAGREED"]
    assert [(one["run_id"], one["outputs"]) for one in bench.table("examples")] == [(run_id("a"), {"total": 1})]
    assert "already" in bench.recon("retract", "inbox/books/bad.csv", "--yes").stdout

    bench.write("inbox/books/bad (1).csv", (bench.project.inbox / "books/bad.csv").read_bytes())
    bench.settings(sources={"books": VALUES | {"decimal": "."}})
    assert "is retracted" in str(bench.run().warnings)
    assert bench.statuses() == ["retracted", "retracted", "superseded", "matched"]
    (bench.project.inbox / "books/bad (1).csv").unlink()
    retract(bench, "books/bad.csv", undo=True)
    assert (bench.states("a", "b"), verify(bench.ledger).faults) == (["DISAGREED", "DISAGREED"], [])


@pytest.mark.slow
def test_an_overwritten_event_file_points_to_it_and_a_retracted_one_covers_nothing(bench):
    bench.set_up(expecting("desk"), desk=EVENTS)
    bench.runs(trace("a", age=12), trace("b", age=12))
    bench.rows(FORTNIGHT, "id,at", ("a", ago(11)), ("b", ago(11)))
    bench.run()
    bench.rows(FORTNIGHT, "id,at", ("a", ago(10)))
    assert f"recon retract inbox/{FORTNIGHT}" in str(bench.run().warnings)
    retract(bench, FORTNIGHT)
    assert bench.states("a", "b") == ["DISAGREED", "CONFIRMED"]
    bench.rows(FORTNIGHT, "id,at", ("x", ago(9)), ("a", ago(10)))
    assert bench.run().warnings == []
    with pytest.raises(ReconError, match="from 1 to 3"):
        retract(bench, FORTNIGHT, "4")
    retract(bench, FORTNIGHT, "all")
    assert bench.states("a", "b") == ["MISSING_EVIDENCE", "MISSING_EVIDENCE"]


def test_of_a_daily_export_the_last_version_goes_and_of_a_deleted_one_all(bench):
    bench.set_up(expecting("books"), books=VALUES)
    bench.runs(*(trace(name, {"total": 1}) for name in "ab"))
    for name in "ab":
        bench.rows("books/export.csv", "id,at,amount", (name, ago(1), 1))
        bench.run()
    retract(bench, "books/export.csv")
    assert bench.states("a", "b") == ["CONFIRMED", "PENDING"]
    (bench.project.inbox / "books/export.csv").unlink()
    retract(bench, "books/export.csv")
    assert bench.states("a", "b") == ["PENDING", "PENDING"]


def test_a_retracted_sheet_gives_way_to_what_other_sheets_say(bench):
    bench.set_up(expecting())
    bench.runs(*map(trace, "abc"))
    bench.rows("review/1.csv", REVIEW, (run_id("a"), "app", "right", "", "x"))
    bench.rows("review/2.csv", REVIEW, *((run_id(name), "app", "wrong", "", "x") for name in "abc"))
    bench.rows("review/3.csv", REVIEW, (run_id("c"), "app", "wrong", "", "x"))
    bench.run()
    assert "2 from DISAGREED" not in (shown := bench.recon("retract", "inbox/review/2.csv", code=2).stdout)
    assert "1 from DISAGREED to PASS" in shown
    retract(bench, "review/2.csv")
    assert bench.states("a", "b", "c") == ["CONFIRMED", "PASS", "DISAGREED"]
    assert "wrong, since retracted" in bench.recon("explain", run_id("b")).stdout


@pytest.mark.slow
def test_versions_move_with_their_file_and_retracted_rows_do_not_return_when_it_grows(bench):
    bench.set_up(expecting("books"), books=VALUES)
    bench.runs(*(trace(name, {"total": 1}) for name in "abrs"))
    for count in (1, 2):
        bench.rows("books/1.csv", "id,at,amount", *((name, ago(1), 1) for name in "ab"[:count]))
        bench.rows("review/1.csv", REVIEW, *((run_id(name), "app", "right", "", "") for name in "rs"[:count]))
        bench.run()
    (bench.project.inbox / "review/1.csv").rename(bench.project.inbox / "review/done.csv")
    retract(bench, "books/1.csv")
    bench.rows("books/1.csv", "id,at,amount", *((name, ago(1), 1) for name in "abx"))
    assert "begins with all that was retracted" in str(retract(bench, "review/done.csv").warnings)
    assert bench.states(*"abrs") == ["PENDING"] * 4
    (bench.project.inbox / "books/1.csv").unlink()
    bench.rows("books/fixed.csv", "id,at,amount", ("a", ago(1), 1))
    bench.run()
    assert bench.states("a", "b") == ["CONFIRMED", "PENDING"]
