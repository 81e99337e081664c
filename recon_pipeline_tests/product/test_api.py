from datetime import date, timedelta
from decimal import Decimal

import duckdb
import pandas as pd
import pytest

from recon_pipeline import ReconError, read_table, record_outcomes

from ..workbench import EVENTS, NOW, VALUES, ago, expecting, trace


def test_dicts_and_data_frames_settle_runs_in_the_order_they_were_recorded(bench):
    bench.set_up(expecting("books"), books=VALUES)
    bench.runs(trace("007", {"total": 1.234}), trace("7", {"total": 2}), trace("8", {"total": 3}))
    record_outcomes("books", {"id": "007", "at": NOW, "amount": 9}, project=bench.root)
    record_outcomes("books", iter([{"id": "007", "at": NOW, "amount": Decimal("1.234")}]), project=bench.root)
    frame = pd.DataFrame({"id": [7.0, 8.0], "at": pd.to_datetime([ago(1)] * 2), "amount": [2, None]})
    record_outcomes("books", frame.set_index("id"), project=bench.root)
    assert not bench.project.ledger_file.exists()
    bench.run()
    assert bench.states("007", "7", "8") == ["CONFIRMED", "CONFIRMED", "PENDING"]


def test_an_event_source_says_what_it_covers_even_with_no_rows(bench):
    bench.set_up(expecting("reopens"), reopens=EVENTS)
    bench.runs(trace("back", age=20), trace("quiet", age=20))
    first, middle, last = (NOW.date() - timedelta(days=age) for age in (21, 15, 1))
    record_outcomes("reopens", [{"id": "back", "at": ago(19)}], project=bench.root, covers=(first, middle))
    record_outcomes("reopens", [], project=bench.root, covers=(middle, last))
    bench.run()
    assert bench.states("back", "quiet") == ["DISAGREED", "CONFIRMED"]


@pytest.mark.parametrize(
    ("source", "rows", "more", "message"),
    [
        ("book", [], {}, "Did you mean `books`"),
        ("books", [{"id": "a", "amount": 1}], {}, "`at`"),
        ("books", [{"id": "a", "at": NOW, "amount": 1}, {"id": "b", "at": NOW, "amount": "lots"}], {}, "row 2"),
        ("books", [{"id": object()}], {}, "cannot be written as JSON"),
        ("books", [], {"covers": date(2026, 1, 1)}, "for event sources"),
        ("reopens", [], {}, "required there"),
    ],
)
def test_rows_that_cannot_be_read_are_refused_at_once(bench, source, rows, more, message):
    bench.settings(sources={"books": VALUES, "reopens": EVENTS})
    with pytest.raises(ReconError, match=message):
        record_outcomes(source, rows, project=bench.root, **more)
    assert not bench.project.inbox.exists()


def test_a_table_comes_as_a_data_frame_and_holds_no_lock(bench):
    bench.set_up(expecting("books", dataset="d"), books=VALUES)
    bench.runs(trace("a", {"total": 1}))
    bench.rows("books/1.csv", "id,at,amount", ("a", ago(1), 2))
    bench.run()
    assert read_table("examples", project=bench.root)["outputs"].tolist() == [{"total": 2}]
    assert read_table("runs", project=bench.root)["state"].tolist() == ["DISAGREED"]
    assert read_table("runs", project=bench.root, as_of=NOW - timedelta(days=1)).empty
    duckdb.connect(bench.project.ledger_file).close()
