import random

import pytest

from recon_pipeline.defs import steps
from recon_pipeline.settling.rounds import Round
from recon_pipeline.settling.settle import derive_states
from recon_pipeline.upkeep.verify import verify

from ..workbench import EVENTS, LABELS, VALUES, ago, day, expecting, run_id, trace

HEADER = "id,at,amount"
ROWS = [(f"r{n}", ago(2), 1) for n in range(6)]


def count(bench, table):
    return len(bench.query(f"FROM {table}"))


def to_settle(bench):
    steps.delayed_outcomes(bench.job())
    with bench.ledger.read() as reader:
        return set(Round.begin(reader).runs["run_id"].to_pylist())


@pytest.fixture
def books(bench):
    bench.set_up(expecting("books"), books=VALUES)
    bench.runs(*(trace(f"r{n}", {"total": 1}) for n in range(6)))
    bench.rows("books/1.csv", HEADER, *ROWS[:4])
    bench.run()
    return bench


@pytest.mark.parametrize(
    ("name", "rows", "statuses"),
    [
        ("1.csv", ROWS, ["superseded"] * 4 + ["matched"] * 6),
        ("1.csv", ROWS[::-1], ["matched"] * 6 + ["duplicate"] * 4),
        ("2.csv", ROWS, ["matched"] * 4 + ["duplicate"] * 4 + ["matched"] * 2),
    ],
)
def test_only_what_changed_is_stored_and_settled_and_each_row_has_a_status(books, name, rows, statuses):
    books.rows(f"books/{name}", HEADER, *rows)
    assert to_settle(books) == {run_id("r4"), run_id("r5")}
    assert books.run().counts["changes"] == 2
    assert (count(books, "outcome_rows"), count(books, "states")) == (6, 8)
    assert books.statuses() == statuses and verify(books.ledger).faults == []


def test_a_repeat_counts_once_the_file_that_first_had_it_is_retracted(books):
    books.rows("books/2.csv", HEADER, *ROWS[2:])
    books.run()
    books.recon("retract", "inbox/books/1.csv", "--yes")
    assert books.states("r0", "r2") == ["PENDING", "CONFIRMED"]
    matched = [(row["file"], row["line"]) for row in books.table("outcomes") if row["status"] == "matched"]
    assert matched == [("2.csv", line) for line in range(2, 6)]


def test_a_repeat_that_undoes_a_correction_is_news(books):
    books.rows("books/2.csv", HEADER, ("r0", ago(2), 5))
    books.run()
    assert books.states("r0") == ["DISAGREED"]
    books.rows("books/3.csv", HEADER, *ROWS[:4])
    assert to_settle(books) == {run_id("r0")}
    books.run()
    assert books.states("r0") == ["CONFIRMED"]


def test_small_files_share_a_transaction_and_each_stays_a_delivery(books):
    for number, row in enumerate([ROWS[4], ("r5", ago(2), 9), ("r5", "never", 1), ROWS[5]], 2):
        books.rows(f"books/{number}.csv", HEADER, row)
    books.write("inbox/books/4b.csv", "no,such,columns\n")
    report = books.run(problems=True)
    assert report.counts["files"] == 4 and [problem.place for problem in report.problems] == ["inbox/books/4b.csv"]
    assert books.statuses()[4:] == ["matched", "superseded", "rejected", "matched"]
    [took] = books.query(
        "SELECT epoch_us(max(first_read_at) - min(first_read_at)) AS us FROM current_files WHERE name > '2'"
    )
    assert took == {"us": 3} and verify(books.ledger).faults == []
    (books.project.inbox / "books/4b.csv").unlink()
    books.recon("retract", "inbox/books/5.csv", "--yes")
    assert books.states("r4", "r5") == ["CONFIRMED", "DISAGREED"]


SOURCES = {
    "dated": VALUES,
    "undated": {"key": ["id"], "label": "ok"},
    "turning": LABELS | {"label": {"column": "ok", "so_far": "right"}},
    "events": EVENTS | {"covers": "until_name"},
}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("source", SOURCES)
def test_settling_what_changed_gives_what_settling_everything_would(bench, source, seed):
    dice, keys, files = random.Random(seed), ["a", "A", "b", "c", "d", "e"], {}
    bench.set_up(expecting("s", within="3d"), s=SOURCES[source])
    bench.runs(
        *(trace(f"r{n}", {"total": 1}, key=key, age=dice.randrange(5, 12)) for n, key in enumerate(keys + keys[2:4]))
    )
    for step in range(10):
        more = [
            (dice.choice(keys), ago(dice.randrange(11 - step, 12)), dice.choice([1, 2]), dice.choice(["yes", "no"]))
        ]
        earlier = dice.choice(sorted(files)[-2:]) if files else None
        name = dice.choice([earlier, None]) or f"{step}/{day(10 - step)}.csv"
        files[name] = files.get(earlier, [])[dice.choice([0, 0, 0, 1]) :] + more * dice.choice([0, 1, 1])
        bench.rows(f"s/{name}", "id,at,amount,ok", *files[name])
        bench.run()
        with bench.ledger.read() as reader:
            recorded = reader.pairs("SELECT run_id, state FROM current_states")
            afresh = derive_states(reader, reader.arrow("SELECT run_id, contract, batch FROM current_judgements"))
        assert {row["run_id"]: row["state"] for row in afresh.to_pylist()} == recorded, step
    assert count(bench, "repeated_rows") > 0
