import csv
import io

from openpyxl import load_workbook

from recon_pipeline.review.sheets import open_reviews, write_sheet

from ..workbench import LABELS, ago, expecting, run_id
from .tickets import TURNS, subjects, support, ticket, turn


def sheet(bench):
    """The rows of the sheet that `recon review` writes, by key."""
    with bench.ledger.read() as reader:
        write_sheet(open_reviews(reader), bench.root / "sheet.xlsx")
    header, *rows = load_workbook(bench.root / "sheet.xlsx").active.values
    return {row[header.index("Key")]: dict(zip(header, row, strict=True)) for row in rows}


def hand_in(bench, rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    bench.write("inbox/review/kim.csv", text.getvalue())
    return [warning.cause for warning in bench.run().warnings]


def examples(bench):
    return {
        one["metadata"]["key"]: ([said["content"] for said in one["inputs"]["messages"]], one["outputs"]["answer"])
        for one in bench.table("examples")
    }


def test_a_reviewer_names_the_turn_and_its_correction_becomes_an_example_with_the_history(bench):
    bench.set_up(support("desk", dataset="tickets"), desk=LABELS)
    bench.runs(*(one for name in "abcdef" for one in ticket(name)), turn("g", 2))
    bench.rows("desk/1.csv", "id,at,ok", *((name, ago(2), name in "fg") for name in "abcdefg"))
    bench.run()
    whole = [*TURNS[0], TURNS[1][0]]
    assert examples(bench) == {"f": (whole, TURNS[1][1])}
    rows = sheet(bench)
    assert rows["a"]["Outcome"] == "desk says it was wrong"
    assert (
        "[Turn 2]\nUser: Can I change the address?\nTool look_up was called\nAssistant: Yes"
        in rows["a"]["Conversation"]
    )
    said = {"a": ("Turn 1", "On Monday."), "b": ("", "No."), "c": ("4", "No."), "d": ("3", "You're welcome!")}
    filled = [rows[key] | {"Wrong turn": number, "Corrected answer": text} for key, (number, text) in said.items()]
    causes = hand_in(bench, filled)
    assert examples(bench) == {"a": ([TURNS[0][0]], "On Monday."), "f": (whole, TURNS[1][1])}
    assert len(causes) == 3
    assert all(any(words in cause for cause in causes) for words in ("name the turn", "no turn 4", "pleasantry"))
    assert "wrong, in turn 1" in bench.recon("explain", "a").stdout
    hand_in(bench, [filled[0] | {"Wrong turn": "2.0", "Corrected answer": "No, it has left."}])
    assert examples(bench)["a"] == (whole, "No, it has left.") and len(bench.table("examples")) == 2


def test_what_people_write_under_wrong_turn(bench):
    bench.set_up(support("desk", dataset="tickets"), desk=LABELS)
    bench.runs(*(one for name in "abcde" for one in ticket(name)))
    bench.run()
    rows, titles = sheet(bench), ("Right or wrong", "Wrong turn", "Corrected answer")
    said = {"a": ("right", "n/a", ""), "b": ("wrong", "all", "No."), "c": ("", "1st", "No.")}
    said |= {"d": ("right", "2", ""), "e": ("right", "all", "")}
    causes = hand_in(bench, [rows[key] | dict(zip(titles, cells, strict=True)) for key, cells in said.items()])
    assert bench.states("a0", "b0", "c0", "d0", "e0") == ["CONFIRMED", "DISAGREED", "DISAGREED", "PENDING", "PENDING"]
    assert [one["run_id"] for one in bench.table("investigations") if one["kind"] == "conflict"] == [run_id("d0")]
    assert len(causes) == 2 and examples(bench).keys() == {"a", "c"}


def test_a_review_holds_for_the_turns_that_the_reviewer_saw(bench):
    bench.set_up(support("desk", dataset="tickets"), desk=LABELS)
    bench.runs(*ticket("a", turns=2), *ticket("b", turns=2), turn("c", 1), turn("c", 3))
    bench.run()
    rows = sheet(bench)
    bench.runs(turn("a", 2), turn("b", 3), turn("c", 0))
    bench.run()
    right, corrected = {"Right or wrong": "right"}, {"Wrong turn": "1", "Corrected answer": "No."}
    assert not hand_in(bench, [rows["a"] | right, rows["b"] | right, rows["c"] | corrected])
    assert subjects(bench) == {"a0": ("CONFIRMED", 3), "b0": ("PENDING", 3), "c0": ("DISAGREED", 3)}
    assert examples(bench)["c"] == ([*TURNS[0], TURNS[1][0]], "No.")


def test_reviews_of_single_turns_after_they_are_joined(bench):
    bench.set_up(expecting("desk", dataset="tickets"), desk=LABELS)
    bench.runs(*ticket("a"), *ticket("b"))
    blank = {"Contract": "app", "Reviewer": "Kim", "Corrected answer": ""}
    right = blank | {"Run": run_id("a2"), "Right or wrong": "right"}
    bench.run()
    hand_in(bench, [right, blank | {"Run": run_id("b1"), "Right or wrong": "", "Corrected answer": "No."}])
    assert bench.states("a2") == ["CONFIRMED"]
    assert [one["outputs"] for one in bench.table("examples")] == [{"answer": "No."}]
    bench.contract(support("desk", dataset="tickets"))
    bench.run(rejudge=["app"])
    assert subjects(bench) == {"a0": ("PENDING", 3), "b0": ("DISAGREED", 3)}
    assert examples(bench) == {"b": ([*TURNS[0], TURNS[1][0]], "No.")}


def test_masked_fields_of_other_turns_and_of_tools_are_masked_in_the_history(bench):
    bench.set_up(support("desk", dataset="tickets", mask={"fields": ["customer"]}), desk=LABELS)
    inputs = {"question": "Hi", "customer": "Jo Brandt"}
    root, tool = turn("a", 0, says=("Hi", "Jo Brandt, or Zoltan?"), inputs=inputs, key="N/A")
    bench.runs([root, tool | {"outputs": {"customer": "Zoltan"}}], turn("a", 1))
    bench.rows("desk/1.csv", "id,at,ok", ("a", ago(2), "yes"))
    bench.run()
    assert examples(bench)["a"][0][1] == "[customer-1], or [customer-2]?"
