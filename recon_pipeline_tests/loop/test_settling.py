"""Each test is a small history: a few runs, a few outcome rows, and the states that follow."""

from ..workbench import EVENTS, LABELS, VALUES, ago, day, expecting, run_id, trace

BOOKS, QA, REOPENS = "id,at,amount", "id,at,ok", "id,at"
TIMELESS = {"key": ["id"], "label": "ok"}
SHAPE = {
    "shape": {"use": "json_schema", "schema": {"required": ["total"]}},
}
WHOLE = {"map": {"answer": "outputs"}}


def at(days_ago, clock):
    return f"{day(days_ago)}T{clock}:00+00:00"


def test_all_six_states_and_a_second_run_appends_nothing(bench):
    bench.set_up(expecting("books", checks=SHAPE, **WHOLE), books=VALUES)
    bench.contract({"runs": {"name": "chat"}}, "chat")
    runs = {"right": {"total": 10.5}, "wrong": {"total": 11}, "broken": {"sum": 1}, "waiting": {"total": 1}}
    bench.runs(
        *(trace(*run) for run in runs.items()),
        trace("forgotten", {"total": 1}, age=8),
        [trace("hi")[0] | {"name": "chat"}],
    )
    bench.rows("books/1.csv", BOOKS, ("right", ago(1), "10.50"), ("wrong", ago(1), "10.50"), ("stranger", ago(1), 1))
    bench.run()
    assert bench.states(*runs, "forgotten", "hi") == [
        "CONFIRMED",
        "DISAGREED",
        "FAIL",
        "PENDING",
        "MISSING_EVIDENCE",
        "PASS",
    ]
    assert bench.statuses() == ["matched", "matched", "unmatched"]
    assert (bench.row("wrong")["file"], bench.row("wrong")["line"]) == ("1.csv", 3)
    batches = bench.batches()
    bench.run()
    assert bench.batches() == batches


def test_a_window_closes_with_no_new_file_and_truth_still_counts_afterwards(bench):
    bench.set_up(expecting("qa"), qa=LABELS)
    bench.runs(trace("a"))
    bench.run()
    bench.wait(days=5)
    bench.run()
    bench.rows("qa/1.csv", QA, ("a", ago(-5), "yes"))
    bench.run()
    history = bench.query("SELECT state FROM states ORDER BY batch")
    assert [row["state"] for row in history] == ["PENDING", "MISSING_EVIDENCE", "CONFIRMED"]


def test_keys_are_trimmed_text_and_case_is_ignored_only_where_it_cannot_mislead(bench):
    bench.set_up(expecting("qa"), qa=LABELS)
    keys = {
        "padded": " 007 ",
        "number": 7.0,
        "case": "Müller",
        "lower": "abc",
        "upper": "ABC",
        "blank": " ",
        "sf": "a0X",
    }
    bench.runs(*(trace(name, key=key) for name, key in keys.items()))
    rows = [
        ("007", "no"),
        ("7", "yes"),
        ("MÜLLER", "yes"),
        ("abc", "yes"),
        ("Abc", "no"),
        ("a0X", "yes"),
        ("a0x", "no"),
        ("", "yes"),
    ]
    bench.rows("qa/1.csv", QA, *((key, ago(1), ok) for key, ok in rows))
    bench.run()
    assert bench.states(*keys) == [
        "DISAGREED",
        "CONFIRMED",
        "CONFIRMED",
        "CONFIRMED",
        "PENDING",
        "PENDING",
        "CONFIRMED",
    ]
    assert "no key" in bench.row("blank")["reason"]
    bench.rows("qa/2.csv", QA, ("müller", ago(0.5), "no"))
    bench.run()
    assert bench.states("case") == ["DISAGREED"]


def test_composite_keys_run_ids_and_threads(bench):
    outcomes = [
        {"source": "pair", "key": ["metadata.vendor", "metadata.no"], "within": "7d"},
        {"source": "by_id", "key": ["id"], "within": "7d"},
        {"source": "by_thread", "key": ["thread_id"], "within": "7d"},
    ]
    bench.set_up(
        {"runs": {"name": "app"}, "outcomes": outcomes},
        pair=TIMELESS | {"key": ["v", "n"]},
        by_id=TIMELESS,
        by_thread=TIMELESS,
    )
    bench.runs(
        trace("a", metadata={"vendor": "x1", "no": 2}),
        trace("b", metadata={"vendor": "x", "no": 12}),
        trace("c"),
        trace("d", metadata={"session_id": "t"}),
    )
    bench.rows("pair/1.csv", "v,n,ok", ("x1", 2, "yes"))
    bench.rows("by_id/1.csv", "id,ok", (run_id("c"), "no"))
    bench.rows("by_thread/1.csv", "id,ok", ("t", "yes"))
    bench.run()
    assert bench.states(*"abcd") == ["CONFIRMED", "PENDING", "DISAGREED", "CONFIRMED"]


def test_a_value_settles_every_run_with_its_key_even_one_that_starts_later(bench):
    bench.set_up(expecting("books"), books=VALUES)
    bench.rows("books/1.csv", BOOKS, ("k", ago(4), 5))
    bench.run()
    bench.runs(
        trace("before", {"total": 5}, key="k", age=5),
        trace("after", {"total": 6}, key="k"),
        trace("crashed", {"total": 5}, key="k", error="x"),
    )
    bench.run()
    assert bench.states("before", "after", "crashed") == ["CONFIRMED", "DISAGREED", "DISAGREED"]


def test_a_compare_that_cannot_run_is_no_evidence(bench):
    bench.set_up(expecting("books", compare="evaluators/broken.py"), books=VALUES)
    bench.write("evaluators/broken.py", "def evaluate(answer, reference_outputs):\n    raise KeyError(answer)")
    bench.runs(trace("open"), trace("closed", age=9))
    bench.rows("books/1.csv", BOOKS, ("open", ago(1), 5), ("closed", ago(1), 5))
    bench.run()
    assert bench.states("open", "closed") == ["PENDING", "MISSING_EVIDENCE"]
    assert bench.row("closed")["reason"].endswith("could not be compared: crashed: KeyError")


def test_an_empty_cell_can_disagree_but_neither_confirms_nor_promotes(bench):
    value = VALUES["value"] | {"currency": "cur", "note": {"column": "note", "optional": True}}
    bench.set_up(expecting("books", dataset="d"), books=VALUES | {"value": value})
    bench.runs(*(trace(name, {"total": 5, "currency": "EUR"}) for name in ("agrees", "differs", "whole")))
    bench.rows(
        "books/1.csv",
        f"{BOOKS},cur,note",
        ("agrees", ago(1), "", "EUR", ""),
        ("differs", ago(1), "", "USD", ""),
        ("whole", ago(1), 5, "EUR", ""),
    )
    bench.run()
    assert bench.states("agrees", "differs", "whole") == ["PENDING", "DISAGREED", "CONFIRMED"]
    assert [example["outputs"] for example in bench.table("examples")] == [
        {"total": 5, "currency": "EUR", "note": None}
    ]


def test_line_items_are_one_value_and_repeat_as_one(bench):
    amount = {"column": "amount", "type": "decimal"}
    value = {"total": amount | {"combine": "sum"}, "lines": {"rows": {"amount": amount}}}
    bench.set_up(expecting("books"), books=VALUES | {"value": value})
    bench.runs(trace("a", {"total": 0.4, "lines": [{"amount": 0.2}, {"amount": 0.1}, {"amount": 0.1}]}))
    items = [("a", ago(2), amount) for amount in ("0.10", "0.10", "0.20")]
    bench.rows("books/1.csv", BOOKS, *items)
    bench.rows("books/2.csv", BOOKS, *reversed(items))
    bench.run()
    assert (bench.states("a"), bench.statuses()) == (["CONFIRMED"], ["matched"] * 3 + ["duplicate"] * 3)
    bench.rows("books/3.csv", BOOKS, *items[1:])
    bench.run()
    assert (bench.states("a"), bench.statuses()[:3]) == (["DISAGREED"], ["superseded"] * 3)


def test_the_latest_observation_wins_then_the_later_file_and_a_tie_in_one_file_is_a_conflict(bench):
    bench.set_up(expecting("books"), books=VALUES)
    bench.runs(*(trace(name, {"total": 5}) for name in ("by time", "by file", "torn")))
    bench.rows("books/9.csv", BOOKS, ("by time", ago(1), 5), ("by file", ago(1), 6), ("torn", ago(2), 5))
    bench.rows(
        "books/10.csv", BOOKS, ("by time", ago(2), 6), ("by file", ago(1), 5), ("torn", ago(1), 5), ("torn", ago(1), 6)
    )
    bench.run()
    assert bench.states("by time", "by file", "torn") == ["CONFIRMED", "CONFIRMED", "PENDING"]
    assert bench.statuses() == ["matched", "superseded", "superseded", "superseded", "matched", "conflict", "conflict"]
    bench.rows("books/11.csv", BOOKS, ("torn", ago(1), 5))
    bench.run()
    assert bench.states("torn") == ["CONFIRMED"]


def test_a_label_is_about_the_last_run_before_it_and_a_retry_replaces_an_unlabelled_run(bench):
    bench.set_up(expecting("qa", within="2d"), qa=LABELS)
    ages = {"too early to be replaced": 20, "replaced": 6, "labelled": 5, "retry": 4}
    bench.runs(*(trace(name, key="k", age=age) for name, age in ages.items()))
    bench.rows("qa/1.csv", QA, ("k", ago(4.5), "no"), ("k", ago(3), "yes"), ("k", ago(30), "yes"))
    bench.run()
    assert bench.states(*ages) == ["MISSING_EVIDENCE", "PASS", "DISAGREED", "CONFIRMED"]
    assert bench.statuses() == ["matched", "matched", "unmatched"]


def test_a_repeated_label_with_no_time_keeps_its_time_and_so_its_run(bench):
    bench.set_up(expecting("qa"), qa=TIMELESS)
    bench.runs(trace("first", key="k"))
    bench.rows("qa/1.csv", "id,ok", ("k", "yes"))
    bench.run()
    bench.wait(days=2)
    bench.runs(trace("second", key="k", age=-1))
    bench.rows("qa/2.csv", "id,ok", ("k", "yes"), ("other", "no"))
    bench.run()
    assert bench.states("first", "second") == ["CONFIRMED", "PENDING"]
    for name in ("3", "4"):
        bench.rows(f"qa/{name}.csv", "id,ok", ("k", "yes"), ("k", "no"))
        bench.run()
        assert bench.states("first", "second") == ["CONFIRMED", "DISAGREED"]


def test_sources_decide_in_order_of_priority_and_silence_last(bench):
    bench.set_up(expecting("reopens", "qa", "books"), reopens=EVENTS, qa=LABELS, books=VALUES)
    names = ["event", "label", "value", "silence", "conflict"]
    bench.runs(*(trace(name, {"total": 5}, age=20) for name in names))
    bench.rows(f"reopens/{day(21)}_{day(1)}.csv", REOPENS, ("event", ago(19)))
    bench.rows(
        "qa/1.csv",
        QA,
        ("event", ago(2), "yes"),
        ("label", ago(2), "yes"),
        ("conflict", ago(2), "yes"),
        ("conflict", ago(2), "no"),
    )
    bench.rows("books/1.csv", BOOKS, ("label", ago(1), 6), ("value", ago(1), 6))
    bench.run()
    assert bench.states(*names) == ["DISAGREED", "CONFIRMED", "DISAGREED", "CONFIRMED", "MISSING_EVIDENCE"]


class TestSilence:
    def settle(self, bench, *names, source=EVENTS, **contract):
        bench.set_up(expecting("reopens", **contract), reopens=source)
        bench.runs(trace("proof", age=30))
        bench.rows(f"reopens/{day(40)}.csv", REOPENS, ("proof", ago(29)))
        bench.run()
        return bench.states(*names)

    def test_it_needs_unbroken_coverage_a_key_and_a_finished_run(self, bench):
        bench.runs(
            trace("joined", age=25),
            trace("gap", age=18),
            trace("keyless", key=" ", age=25),
            trace("stuck", age=25, end_time=None),
        )
        bench.rows(f"reopens/{day(26)}_{day(22)}.csv", REOPENS)
        bench.rows(f"reopens/{day(21)}_{day(15)}.csv", REOPENS)
        bench.rows(f"reopens/{day(13)}_{day(1)}.csv", REOPENS)
        assert self.settle(bench, "joined", "gap", "keyless", "stuck") == ["CONFIRMED", *["MISSING_EVIDENCE"] * 3]

    def test_a_file_covers_nothing_after_it_was_read(self, bench):
        bench.runs(trace("a"))
        bench.rows(f"reopens/{day(10)}_{day(-10)}.csv", REOPENS)
        self.settle(bench)
        bench.wait(days=20)
        bench.run()
        assert bench.states("a") == ["MISSING_EVIDENCE"]

    def test_a_file_covers_nothing_while_it_has_a_rejected_row(self, bench):
        bench.runs(trace("a", age=20))
        bench.rows(f"reopens/{day(21)}_{day(1)}.csv", REOPENS, ("b", ago(9)), ("a", "last week"))
        assert self.settle(bench, "a") == ["MISSING_EVIDENCE"]
        bench.rows(f"reopens/{day(21)}_{day(1)}.csv", REOPENS, ("b", ago(9)), ("a", ago(5)))
        bench.run()
        assert bench.states("a") == ["CONFIRMED"]

    def test_it_leaves_a_failed_run_failed_but_is_recorded_for_accuracy(self, bench):
        bench.runs(trace("flagged", {"sum": 1}, age=20), trace("crashed", age=20, error="x"))
        bench.rows(f"reopens/{day(21)}_{day(1)}.csv", REOPENS)
        assert self.settle(bench, "flagged", "crashed", checks=SHAPE, **WHOLE) == ["FAIL", "FAIL"]
        truths = {row["run_id"]: row["is_right"] for row in bench.query("FROM current_states")}
        assert (truths[run_id("flagged")], truths[run_id("crashed")]) == (True, False)

    def test_the_mirror_case_and_coverage_until_a_day(self, bench):
        bench.runs(trace("never merged", age=20), trace("too recent", age=10))
        bench.rows(f"reopens/until {day(5)}.csv", REOPENS)
        source = EVENTS | {"event": "right", "covers": "until_name"}
        assert self.settle(bench, "proof", "never merged", "too recent", source=source) == [
            "CONFIRMED",
            "DISAGREED",
            "MISSING_EVIDENCE",
        ]

    def test_a_bare_date_counts_if_any_of_its_day_does_and_goes_to_the_first_run_it_could_mean(self, bench):
        bench.runs(
            trace("edge", start=at(20, "01:00")),
            trace("first", key="k", start=at(20, "09:00")),
            trace("second", key="k", start=at(20, "15:00")),
        )
        bench.rows(f"reopens/{day(21)}_{day(1)}.csv", REOPENS, ("edge", day(13)), ("k", day(20)))
        assert self.settle(bench, "edge", "first", "second") == ["DISAGREED", "DISAGREED", "MISSING_EVIDENCE"]

    def test_an_event_that_fits_two_keys_in_case_alone_leaves_both_unsettled(self, bench):
        bench.runs(trace("abc", age=20), trace("ABC", age=20), trace("xy", age=20), trace("XY", age=20))
        bench.rows(f"reopens/{day(21)}_{day(1)}.csv", REOPENS, ("Abc", ago(19)), ("xy", ago(19)))
        assert self.settle(bench, "abc", "ABC", "xy", "XY") == [
            "MISSING_EVIDENCE",
            "MISSING_EVIDENCE",
            "DISAGREED",
            "CONFIRMED",
        ]
