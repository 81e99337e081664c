"""JSON, Parquet and workbooks."""

import io
import json
import zipfile
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow
import pytest

from recon_pipeline.core.records import canonical
from recon_pipeline.formats.tables import limits
from recon_pipeline_tests.outcome_files.samples import AMOUNTS, kinds, parquet, read, refusal, utc, workbook
from recon_pipeline_tests.shared_data import SHARED, needs_shared

HEADER = ["Invoice", "Booked", "Amount"]
AT = datetime.fromisoformat("2026-11-25T14:30")
ROW = '{"Invoice": 7.0, "Booked": 1795617000, "Amount": 1.234}'
GOLD = {"key": "id", "value": "gold"}


def ods():
    names = "".join(
        f'<table:table-cell office:value-type="string"><text:p>{name}</text:p></table:table-cell>' for name in HEADER
    )
    typed = [
        '"float" office:value="7"',
        '"date" office:date-value="2026-11-25T14:30:00"',
        '"float" office:value="1.234"',
    ]
    cells = "".join(f"<table:table-cell office:value-type={cell}/>" for cell in typed)
    rows = "".join(f"<table:table-row>{row}</table:table-row>" for row in (names, cells))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:spreadsheet><table:table table:name="a">{rows}</table:table></office:spreadsheet>',
        )
    return file.getvalue()


FILES = {
    "array.json": f"[{ROW}]",
    "wrapped.json": f'{{"count": 1, "notes": [], "data": {{"rows": [{ROW}]}}}}',
    "one.json": ROW,
    "one.jsonl": f"\ufeff{ROW}\r\n\r\n",
    "array.jsonl": f"[\n{ROW}\n]",
    "floats.parquet": parquet(Invoice=[7.0], Booked=[AT], Amount=pyarrow.array([1.234], "float32")),
    "decimals.parquet": parquet(Invoice=[7], Booked=[utc(2026, 11, 25, 14, 30)], Amount=[Decimal("1.2340")]),
    "book.XLSX": workbook(cover=[["Report"]], hidden=[HEADER, [1, AT, 1]], data=[HEADER, [7, AT, 1.234]]),
    "book.ods": ods(),
    "text.xls": "Invoice\tBooked\tAmount\n7\t2026-11-25 14:30\t1.2340\n",
}


@pytest.mark.parametrize("name", FILES)
def test_typed_cells_are_never_ambiguous(name):
    (row,) = read(FILES[name], name=name, decimal=",")
    assert (row.key, row.observed_at, row.value) == (("7",), utc(2026, 11, 25, 14, 30), {"total": 1.234})
    assert row.fingerprint == read(FILES["text.xls"])[0].fingerprint
    assert json.loads(canonical(row.cells))["Invoice"] == "7"


def test_a_typed_number_does_not_decide_for_text():
    assert "`decimal" in refusal(
        '[{"Invoice": 1, "Amount": 1.234}, {"Invoice": 2, "Amount": "1.234"}]', AMOUNTS, "a.json"
    )


def test_json_values_keep_their_types_and_digits():
    golds = ["12", '"12"', "false", "[1]", '{"a": 0.12345678901234567890123}', "NaN", '"\\ud83d"']
    rows = read("".join(f'{{"id": "a", "gold": {gold}}}\n' for gold in golds), GOLD, "a.jsonl")
    assert canonical([row.value for row in rows]) == (
        b'[{"answer":12},{"answer":"12"},{"answer":false},{"answer":[1]},'
        b'{"a":"0.12345678901234567890123"},{},{"answer":"?"}]'
    )


def test_json_lines_are_judged_one_by_one():
    lines = [
        '{"id": "a", "gold": 1}',
        "",
        "// checked",
        "{oops",
        "5",
        '{"ID": "b"}',
        '{"id": [1], "gold": 1}',
    ]
    assert [(row.line, row.kind) for row in read("\n".join(lines), GOLD, "a.jsonl")] == [
        (1, "stated"),
        (3, "ignored"),
        (4, "rejected"),
        (5, "rejected"),
        (6, "stated"),
        (7, "rejected"),
    ]


@pytest.mark.parametrize("text", ["[]", '{"rows": [], "next": null}'])
def test_json_with_no_rows(text):
    assert read(text, name="a.json") == []


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("a.json", f"[\n{ROW},\n", "line 3 is not valid JSON"),
        ("a.json", '{"error": "try later", "rows": []}', "`error`"),
        ("a.json", f'{{"a": [{ROW}], "b": [{ROW}]}}', "`a`, `b`"),
        ("a.json", "[" * 100_000, "nested"),
        ("a.jsonl", '{"Invoice": ' + "[" * 70 + "]" * 70 + "}", "nested"),
        ("a.jsonl", '{"Invoice": 1, "tags": []}', "no column `Booked`"),
        ("a.jsonl", "<html>\n", "line 1"),
        ("a.jsonl", "", "empty"),
        ("a.json", f"[{ROW}][{ROW}", "not valid JSON"),
        ("a.json", '{"ok": false, "rows": []}', "`error`"),
        ("a.xls", "\n<html xmlns:x='urn'><table>", "web page"),
        ("a.xlsx", "<!DOCTYPE html>", "web page"),
        ("a.parquet", FILES["floats.parquet"][:-9], "cut short"),
        ("a.xlsx", FILES["book.XLSX"][:-99], "cut short"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_refusals(name, content, says):
    assert says in refusal(content, name=name)


def test_a_sheet_as_people_keep_it():
    rows = [
        [],
        [None, "Bookings"],
        [None, *HEADER],
        [None, "a", date(2026, 11, 25), 0.1 + 0.2],
        [],
        [None, "b", AT, "#REF!"],
        [None, 1234567890123456789, AT, 1],
        [None, "Total", None, 1.3],
    ]
    found = read(workbook(a=rows), name="a.xlsx")
    assert [row.line for row in found] == [4, 6, 7, 8]
    assert kinds(found) == ["stated", "rejected", "rejected", "ignored"]
    assert (found[0].value, found[0].day_start) == ({"total": 0.3}, utc(2026, 11, 25))


def test_two_sheets_that_fit_need_a_choice():
    book = workbook(May=[HEADER, ["a", AT, 1]], June=[HEADER, ["b", AT, 1]])
    assert "`sheet`" in refusal(book, name="a.xlsx")
    assert read(book, name="a.xlsx", sheet="june")[0].key == ("b",)
    assert "Did you mean `June`?" in refusal(book, name="a.xlsx", sheet="Juni")


def test_limits_hold_for_what_a_workbook_unpacks_to(monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["ZZ200000"] = "x"
    book.save(file := io.BytesIO())
    assert "200,000 rows by 702 columns" in refusal(file.getvalue(), name="a.xlsx")
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", len(FILES["book.XLSX"]))
    assert "unpacked" in refusal(FILES["book.XLSX"], name="a.xlsx")


@needs_shared
def test_published_references_are_read_unchanged():
    data = (SHARED / "data/rct_extraction/outcomes.csv").read_bytes()
    rows = read(data, {"key": "extraction_id", "observed_at": "observed_at", "value": "gold"})
    assert len(rows) == data.count(b"\n") - 1
    assert all(row.value == json.loads(row.cells["gold"]) for row in rows)
