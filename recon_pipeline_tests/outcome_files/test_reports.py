"""Stray quotes, and the headings, totals and footers of printed reports."""

import pytest

from recon_pipeline_tests.outcome_files.samples import AMOUNTS, BOOKS, EVENTS, kinds, read, refusal

SUM = {"value": {"total": {"column": "Amount", "type": "decimal", "combine": "sum"}}}
NOTES = {"key": "Invoice", "value": {"note": "Note", "total": "Amount"}}


def noted(separator, *notes):
    rows = [("Invoice", "Note", "Amount"), *((f"R-{n}", note, f"{n}0") for n, note in enumerate(notes, 1))]
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.mark.parametrize("separator", "\t|")
@pytest.mark.parametrize(
    "notes",
    [
        ('"Big box', "pen", 'screen 27"'),
        ('5" pipe', "pen", '7" pipe'),
        ('"Big box', '"Small box'),
        ('"', '"'),
        ('"Big" box', "pen"),
        ("pen", '"Big box'),
    ],
)
def test_stray_quotes_are_text(separator, notes):
    expected = [{"note": note, "total": f"{n}0"} for n, note in enumerate(notes, 1)]
    assert [row.value for row in read(noted(separator, *notes), NOTES)] == expected


@pytest.mark.parametrize("separator", "\t|,;")
def test_a_quoted_cell_may_have_lines_and_separators(separator):
    note = f'two{separator} or\nthree "big"\n{separator}{separator}lines'
    first, second = read(noted(separator, '"{}"'.format(note.replace('"', '""')), '"pen"'), NOTES)
    assert (first.value["note"], second.value["note"], second.line) == (note, "pen", 5)


def test_quotes_that_may_hide_rows_reject_them():
    rows = read(noted(",", '"Big box', "pen", 'screen 27"', "ink") + "R-2,cap,1\n", AMOUNTS | SUM)
    assert [(row.kind, row.value) for row in rows] == [("rejected", None), ("stated", {"total": 40}), ("stated", {})]
    assert "quote" in rows[0].reason


@pytest.mark.parametrize("separator", ",;")
def test_lone_quotes_give_no_ticket_the_label_of_another(separator):
    text = 'id,note,ok\nT-1,"Big,yes\nT-3,27",no\n'.replace(",", separator)
    assert kinds(read(text, {"key": "id", "label": "ok"})) == ["rejected"]


def test_an_empty_quoted_cell_between_lone_quotes():
    assert [row.value["total"] for row in read(noted("\t", '"Big', '""', '27"'), NOTES)] == ["10", "20", "30"]


def test_prose_with_as_many_commas_as_a_row_is_one_cell():
    (row,) = read('Invoice,Amount,Note\nR-1,1,"Hello\nsee order 5, thanks, bye"\n', NOTES)
    assert row.value["note"] == "Hello\nsee order 5, thanks, bye"


def test_a_quoted_cell_that_is_cut_short_is_not_text():
    assert "not closed" in refusal('Invoice\tAmount\tNote\nR-1\t1\t"two\nli', NOTES)


REPORTS = {
    "own column": ",Booked,Invoice,Amount\nAlder,,,\n,{a}\n,{b}\nTotal for Alder,,,3\nBirch Ltd,,,\n,{c}\n",
    "date column": "Booked,Invoice,Amount\nAlder,,\n{a}\n{b}\n4000 Sales,,\n{c}\n",
    "short lines": "Booked,Invoice,Amount\nVendor: Alder\n{a}\n{b}\nVendor: Birch\n{c}\n",
    "stars": ",Booked,Invoice,Amount\n,{a}\n,{b}\n*,,101,3\n,{c}\n*,,102,4\n* Birch,,,4\n**,,,7\n",
    "starred words": "Booked,Invoice,Amount\n{a}\n{b}\n,* Total,3\n{c}\n,*,4\n** Summe,,7\n",
    "placeholder": "Booked,Invoice,Amount\n{a}\n{b}\n{c}\nTotal,-,7\n",
    "one word": "Booked,Invoice,Amount\n{a}\n{b}\n{c}\n\nEscalations\n",
}


@pytest.mark.parametrize("form", REPORTS)
@pytest.mark.parametrize("source", [BOOKS, AMOUNTS], ids=["dated", "undated"])
def test_a_report_gives_the_sums_of_its_rows(form, source):
    text = REPORTS[form].format(a="2026-03-02,101,1", b="2026-03-02,101,2", c="2026-03-02,102,4")
    totals = {row.key: row.value for row in read(text, source | SUM) if row.kind != "ignored"}
    assert totals.pop(("101",)) == {"total": 3}
    # With no date to miss, a starred row beside one row of its key may be a second record.
    is_in_doubt = (form, source) == ("stars", AMOUNTS)
    assert totals == ({("102",): {}, None: None} if is_in_doubt else {("102",): {"total": 4}})


@pytest.mark.parametrize(
    "rows",
    [
        "Alder,\nR-1,{at}\nBirch,\nR-2,{at}\n",
        "R-1,{at}\nAlder,\nR-2,{at}\nTotal Alder,\n",
        "R-1,{at}\nEscalations\n",
        "R-1,{at}\n\nEscalations,\n",
        "ann,{at}\n\nEscalations\nCopyright (c) Example\n",
        "\nEscalations\nCopyright (c) Example\n",
    ],
)
def test_headings_and_footers_in_the_key_column_leave_a_file_complete(rows):
    found = kinds(read("id,at\n" + rows.format(at="2026-03-02"), EVENTS))
    assert "rejected" not in found and found.count("stated") == rows.count("{at}")


@pytest.mark.parametrize(
    "rows",
    [
        "R-1,\nR-2,{at}\nR-3,\nR-4,{at}\n",
        "R-1,{at}\nABC,\nR-2,{at}\n",
        "ann,\nbob,{at}\ncy,\ndi,{at}\n",
        "INV-1,{at}\nIN",
        "R-1,{at}\n\nR-2\n",
        "R-1,{at}\n\nOpen items\nR-2\n",
        "ann,{at}\nbob\n",
        "R-1,{at}\n**** 1234,\n",
    ],
)
def test_what_may_be_an_event_without_its_time_is_rejected(rows):
    assert "rejected" in kinds(read("id,at\n" + rows.format(at="2026-03-02"), EVENTS))


@pytest.mark.parametrize("key", ["N/A", "-", "unknown", "NA"])
def test_a_placeholder_is_an_empty_key(key):
    first, blank = read(f"Invoice,Booked,Amount\n1,2026-03-02,1\n{key},2026-03-02,2\n", BOOKS | SUM)
    assert (first.value, blank.kind, blank.key) == ({}, "rejected", None)


def test_a_region_is_no_placeholder():
    assert read("Region,Invoice,Amount\nNA,1,1\n", AMOUNTS, key=["Region", "Invoice"])[0].key == ("NA", "1")


def test_a_starred_row_that_may_be_the_total_of_one_row_gives_no_sum():
    source = {"key": "Invoice", "value": {"total": {"column": "Amount", "type": "decimal", "combine": "sum"}}}
    rows = read("Flag,Invoice,Amount\n,A-1,5\n*,A-1,5\n,A-2,7\n", source)
    assert (kinds(rows), rows[0].value, rows[2].value) == (["stated", "rejected", "stated"], {}, {"total": 7})
