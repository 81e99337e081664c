import os

from recon_pipeline.reporting.source_health import source_health

from ..workbench import LABELS, VALUES, ago, expecting, trace

BOOKS = "id,at,amount"


def concerns(bench):
    with bench.ledger.read() as reader:
        [source] = source_health(reader)
    return source.concerns


def test_a_file_is_known_by_its_content_and_never_by_its_time(bench):
    bench.set_up(expecting("books"), books=VALUES)
    bench.runs(trace("a", {"total": 5}), trace("b", {"total": 5}))
    path = bench.root / "inbox/books/export.csv"
    for amount, state in ((5, "CONFIRMED"), (6, "DISAGREED"), (5, "CONFIRMED")):
        bench.rows("books/export.csv", BOOKS, ("a", ago(1), amount))
        os.utime(path, (0, 0))
        bench.run()
        assert bench.states("a") == [state]
    path.touch()
    assert not bench.run().counts["rows"]
    bench.rows("books/export.csv", BOOKS, ("b", ago(1), 5))
    bench.run()
    path.unlink()
    bench.run()
    assert bench.states("a", "b") == ["CONFIRMED", "CONFIRMED"], "overwriting or deleting a file takes nothing back"


def test_a_cumulative_export_adds_only_what_changed(bench):
    bench.set_up(expecting("books"), books=VALUES)
    bench.runs(*(trace(name, {"total": 5}) for name in "abc"))
    bench.rows("books/monday.csv", BOOKS, ("a", ago(2), 5), ("b", ago(2), 5))
    bench.run()
    bench.write("inbox/books/tuesday.csv", f"AMOUNT;ID;AT\n5,00;a;{ago(2)}\n6,00;b;{ago(2)}\n5,00;c;{ago(1)}\n")
    counts = bench.run().counts
    assert bench.statuses() == ["matched", "superseded", "duplicate", "matched", "matched"]
    assert (counts["comparisons"], bench.states(*"abc")) == (2, ["CONFIRMED", "DISAGREED", "CONFIRMED"])
    assert len(bench.query("FROM states")) == 3 + 2


def test_a_file_that_was_cut_short_is_put_right_by_the_whole_one(bench):
    bench.set_up(expecting("qa"), qa={"key": ["id"], "label": "ok"})
    bench.runs(trace("INV-1"), trace("INV-12"), trace("INV-2"))
    whole = "ok,id\nyes,INV-2\nyes,INV-12\n"
    bench.write("inbox/qa/a.csv", whole[:-2])
    bench.run()
    first_read = bench.table("outcomes")[0]["first_read_at"]
    bench.write("inbox/qa/a.csv", whole)
    bench.run()
    assert bench.states("INV-1", "INV-12", "INV-2") == ["PENDING", "CONFIRMED", "CONFIRMED"]
    assert bench.statuses() == ["superseded", "superseded", "matched", "matched"]
    assert bench.table("outcomes")[2]["first_read_at"] == first_read


def test_fixed_settings_supersede_misread_rows_and_keep_the_order_of_files(bench):
    misread = VALUES | {"decimal": "."}
    bench.set_up(expecting("books"), books=misread)
    bench.runs(trace("a", {"total": 1234}), trace("b", {"total": 2000}))
    bench.rows("books/z.csv", BOOKS, ("a", ago(1), "1.234"), ("b", ago(1), "1.000"))
    bench.run()
    bench.rows("books/later.csv", BOOKS, ("b", ago(1), "2.000"))
    bench.run()
    assert bench.states("a", "b") == ["DISAGREED", "DISAGREED"]
    bench.settings(sources={"books": misread | {"decimal": ","}})
    bench.run()
    assert bench.states("a", "b") == ["CONFIRMED", "CONFIRMED"]
    assert bench.statuses()[:3] == ["superseded"] * 3


def test_values_misread_from_an_overwritten_file_give_way_too(bench):
    bench.set_up(expecting("books"), books=VALUES | {"dates": "mdy"})
    bench.runs(trace("a", {"total": 6}))
    for rows in ([("a", "11/03/2026", 5)], [("a", "01/04/2026", 6)]):
        bench.rows("books/export.csv", BOOKS, *rows)
        bench.run()
    assert bench.states("a") == ["DISAGREED"]
    bench.settings(sources={"books": VALUES | {"dates": "dmy"}})
    bench.run()
    assert bench.states("a") == ["CONFIRMED"]


def test_a_refused_file_stops_no_other_and_is_tried_again(bench):
    bench.set_up(expecting("qa"), qa=LABELS)
    bench.runs(trace("a", age=800), trace("b"))
    bench.rows("qa/unclear.csv", "id,at,ok", ("a", f"01/02/{ago(366)[:4]}", "yes"))
    bench.rows("qa/clear.csv", "id,at,ok", ("b", ago(1), "yes"))
    for name in ("qa/~$book.xlsx", "qa/.DS_Store", "qa/next.csv.part", "qa/.~lock.a.csv#", "QA typo/a.csv"):
        bench.write(f"inbox/{name}", "x")
    for _ in range(2):
        report = bench.run(problems=True)
        [problem], [warning] = report.problems, report.warnings
        assert problem.place == "inbox/qa/unclear.csv" and "dates" in problem.cause and warning.place == "inbox/QA typo"
    bench.settings(sources={"qa": LABELS | {"dates": "dmy"}})
    bench.run()
    assert bench.states("a", "b") == ["CONFIRMED", "CONFIRMED"]


def test_a_filter_that_lets_nothing_through_is_a_warning(bench):
    bench.set_up(expecting("qa"), qa=LABELS | {"where": {"status": ["closd"]}})
    bench.rows("qa/a.csv", "id,at,ok,status", ("a", ago(1), "yes", "closed"))
    assert "every row is ignored" in str(bench.run().warnings[0])


def test_rejected_rows_a_falling_match_rate_and_a_quiet_source_are_concerns(bench):
    bench.set_up(expecting("qa", within="30d"), qa=LABELS)
    bench.runs(*(trace(str(number), age=12) for number in range(100)))
    bench.rows("qa/1.csv", "id,at,ok", *((number, ago(10), "yes") for number in range(50)))
    bench.run()
    assert concerns(bench) == {}
    bench.rows(
        "qa/2.csv",
        "id,at,ok",
        ("1", ago(1), "perhaps"),
        *((f"INV-{number}", ago(1), "yes") for number in range(50, 90)),
    )
    bench.run()
    assert concerns(bench).keys() == {"rejected", "match_rate"} and "from 100% to 0%" in concerns(bench)["match_rate"]
    bench.wait(days=9)
    assert concerns(bench)["quiet"] == "no file for 9 days, and runs are waiting"
