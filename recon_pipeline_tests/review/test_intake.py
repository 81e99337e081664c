"""Sheets with a column for each field, and forms."""

import csv
from dataclasses import replace

import pytest
from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from recon_pipeline.core.errors import ReconError
from recon_pipeline.review.forms import form_for, next_pick, record_entry, withdraw_review
from recon_pipeline.review.sheets import blank_sheet, ingest_sheets, open_reviews, write_sheet

from ..conversations.tickets import support, ticket, turn
from ..workbench import LABELS, VALUES, expecting, run_id, trace

ANSWER = {"no": "007", "net": 12.5, "Net": True, "Run": "=1+1", "lines": [{"a": "x,y"}], "to": {"name": "Łó\x07\r\nd"}}


def set_up(bench):
    bench.settings(sources={"books": VALUES, "desk": LABELS})
    bench.contract(expecting("books", dataset="d", map={"answer": "outputs.result"}))
    bench.contract({"runs": {"name": "other"}}, "other")
    runs = [trace(name, {"result": ANSWER | ({"Jo Brandt": 1} if name == "f" else {})}) for name in "abcdef"]
    bench.runs(*runs, [trace("text")[0] | {"name": "other"}])
    bench.run()
    with bench.ledger.read() as reader:
        write_sheet(open_reviews(reader), bench.root / "blank.xlsx")


def hand_in(bench, name, **answers):
    book = load_workbook(bench.root / "blank.xlsx")
    titles = [cell.value for cell in book.active[1]]
    for row in book.active.iter_rows(min_row=2):
        cells = dict(zip(titles, row, strict=True))
        for run, values in answers.items():
            for title, value in values.items() if cells["Run"].value == run_id(run) else ():
                cells[title].value = value
    path = bench.write(f"inbox/review/{name}", "")
    if name.endswith(".csv"):
        # openpyxl leaves control characters as a workbook spells them.
        with path.open("w", newline="", encoding="utf-8-sig") as file:
            csv.writer(file, delimiter=";").writerows([unescape(str(c or "")) for c in r] for r in book.active.values)
    else:
        book.save(path)
    report = ingest_sheets(bench.ledger, bench.project)
    assert not report.problems
    return sorted(warning.cause for warning in report.warnings)


def reviews(bench):
    names = {run_id(name): name for name in (*"abcdef", "text", "t0")}
    rows = (row for row in bench.table("reviews") if row["is_right"] is not None)
    return {names[row["run_id"]]: (row["is_right"], row["correction"]) for row in rows}


def test_a_reviewer_changes_only_what_is_wrong(bench):
    set_up(bench)
    said = {
        "a": {"Field: net": "1.234,50", "Field: total": 3, "Field: to.name": None},
        "b": {"Right or wrong": "wrong"},
        "c": {"Field: Net": "FALSE", "Field: no": 7},
        "d": {"Right or wrong": "right", "Field: no": 7},
        "text": {"Corrected answer": "No."},
    }
    expected = {"a": (False, ANSWER | {"net": 1234.5, "total": 3, "to": {"name": None}}), "b": (False, None)}
    expected |= {"c": (False, None), "d": (True, None), "text": (False, {"answer": "No."})}
    [warning] = hand_in(bench, "kim.xlsx", **said)
    assert "column I may have been converted" in warning and reviews(bench) == expected
    assert hand_in(bench, "lee.csv", **said) == [warning] and reviews(bench) == expected
    assert len(bench.query("FROM current_reviews WHERE correction IS NOT NULL")) == 4
    blank_sheet(bench.root / "blank.xlsx", [run_id("f")])
    titles = next(load_workbook(bench.root / "blank.xlsx").active.values)
    assert "Field: Jo Brandt" not in titles and "Field: total" in titles


@pytest.mark.slow
def test_a_sheet_is_read_against_the_answer_that_it_showed(bench):
    set_up(bench)
    with bench.ledger.read() as reader:
        old = form_for(reader, "app", run_id("e")).entry
    bench.contract(expecting("books", dataset="d", map={"answer": "outputs.result.to"}))
    bench.run(rejudge=["app"])
    [warning] = hand_in(bench, "kim.xlsx", a={"Prefilled from": None, "Right or wrong": "right"})
    assert "nothing tells which" in warning and not reviews(bench)
    again = record_entry(bench.ledger, "app", run_id("e"), replace(old, reviewer="Kim", is_right=True))
    assert "has changed" in again.problems[0] and list(again.entry.fields) == ["name", "total"]
    assert not record_entry(bench.ledger, "app", run_id("e"), again.entry) and reviews(bench) == {"e": (True, None)}


@pytest.mark.slow
def test_a_form_is_answered_changed_and_withdrawn(bench):
    set_up(bench)
    with bench.ledger.read() as reader:
        first, waiting = next_pick(reader, "app")
        assert waiting == 6 and next_pick(reader, "app", first["place"])[0]["run_id"] != first["run_id"]
        only, _ = next_pick(reader, "other")
        assert form_for(reader, "other", only["run_id"]).takes_text
        assert next_pick(reader, "other", only["place"]) == (None, 1)
        form = form_for(reader, "app", run_id("a"), "Kim")

    def answer(**given):
        entry = replace(form.entry, **given | {"fields": form.entry.fields | given.get("fields", {})})
        return record_entry(bench.ledger, "app", run_id("a"), entry)

    refused = answer(is_right=True, fields={"net": "1,234", "no": "8"})
    assert refused.entry.fields["no"] == "8" and "thousands" in refused.field_problems["net"]
    assert "right run has no correction" in refused.problems[0] and "no conversation" in answer(turn=2).problems[0]
    assert not reviews(bench) and not answer(fields={"no": "8"})
    assert not answer(reviewer="Lee", is_right=False)
    bench.run()
    assert [one["outputs"] for one in bench.table("examples")] == [ANSWER | {"no": "8"}]
    with bench.ledger.read() as reader:
        own = form_for(reader, "app", run_id("a"), "kim")
    assert own.is_answered and own.entry.fields == form.entry.fields | {"no": "8"}
    assert withdraw_review(bench.ledger, "app", run_id("a"), "lee") and not answer(is_right=True)
    assert reviews(bench) == {"a": (True, None)}


@pytest.mark.slow
def test_a_form_for_a_conversation_and_what_the_ledger_makes_of_it(bench):
    bench.set_up(support("desk", dataset="tickets"), desk=LABELS)
    bench.runs(*ticket("t", turns=2))
    bench.run()
    with bench.ledger.read() as reader:
        entry = form_for(reader, "app", run_id("t1"), "Kim").entry

    def answer(**given):
        return record_entry(bench.ledger, "app", run_id("t1"), replace(entry, **given))

    assert "name the turn" in answer(text="No.").problems[0] and "no turn 5" in answer(turn=5).problems[0]
    assert not answer(text="No.", turn=2) and not answer(text="On Monday.", turn=1)
    with bench.ledger.read() as reader:
        form = form_for(reader, "app", run_id("t0"), "Kim")
    assert (form.turns, form.entry.turn, form.entry.text) == (2, 1, "On Monday.")
    bench.runs(turn("t", 3))
    bench.run()
    assert [one["outputs"] for one in bench.table("examples")] == [{"answer": "On Monday."}]
    assert "has changed" in answer(is_right=True).problems[0]
    assert withdraw_review(bench.ledger, "app", run_id("t0"), "Kim") and not reviews(bench)
    assert not withdraw_review(bench.ledger, "app", run_id("t0"), "Kim")
    bench.recon("erase", "t", "--yes")
    bench.recon("verify")
    with pytest.raises(ReconError, match="erased"):
        answer(is_right=True)


@pytest.mark.slow
def test_the_fields_of_a_conversations_result_correct_the_turn_that_gave_it(bench):
    bench.set_up(support("books", dataset="d"), books=VALUES)
    root, tool = turn("t", 0)
    bench.runs([root | {"outputs": {"total": 5, "unit": "kg"}}, tool], turn("t", 1))
    bench.run()
    with bench.ledger.read() as reader:
        write_sheet(open_reviews(reader), bench.root / "blank.xlsx")
    assert "turn 1" in hand_in(bench, "kim.xlsx", t0={"Field: total": "6", "Wrong turn": "2"})[0]
    assert not hand_in(bench, "kim.xlsx", t0={"Field: total": "6"})
    bench.run()
    [example] = bench.table("examples")
    assert example["outputs"] == {"total": 6, "unit": "kg"} and len(example["inputs"]["messages"]) == 1


def test_a_sheet_shows_the_earlier_messages_of_a_run(bench):
    said = [("system", "Be kind"), ("user", "Refund order 7"), ("assistant", "Done."), ("user", "Thanks")]
    bench.set_up(expecting("desk"), desk=LABELS)
    bench.runs(trace("a", inputs={"messages": [{"role": role, "content": text} for role, text in said]}), trace("b"))
    bench.run()
    with bench.ledger.read() as reader:
        shown = {row["Key"]: row.get("Conversation") for row in open_reviews(reader)}
    assert shown == {"a": "User: Refund order 7\nAssistant: Done.\nUser: Thanks", "b": None}


@pytest.mark.slow
def test_a_field_column_that_was_retitled_makes_no_run_wrong(bench):
    set_up(bench)
    book = load_workbook(bench.root / "blank.xlsx")
    titles = {cell.value: cell for cell in book.active[1]}
    titles["Field: to.name"].value, titles["Field: no"].value = "FIELD: TO.NAME", "field: NO"
    book.save(bench.root / "blank.xlsx")
    assert not hand_in(bench, "kim.xlsx", a={"field: NO": "008"})
    assert reviews(bench) == {"a": (False, ANSWER | {"no": "008"})}
    titles["Field: net"].value = "Field: net (EUR)"
    book.save(bench.root / "blank.xlsx")
    assert sum("is no field" in cause for cause in hand_in(bench, "lee.xlsx")) == 6
    assert reviews(bench).keys() == {"a"}
