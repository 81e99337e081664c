"""Labels, events and values."""

import pytest

from recon_pipeline_tests.outcome_files.samples import kinds, read, utc

SUM = {"column": "Amount", "type": "decimal", "combine": "sum"}
SUMS = {"key": "Invoice", "value": {"total": SUM, "currency": "Currency"}}
ITEMS = {"key": "id", "observed_at": "at", "value": {"lines": {"rows": {"sku": "sku"}}}}


def labels(cells, **words):
    text = "id\tok" + "".join(f"\nk\t{cell}" for cell in cells)
    rows = read(text, {"key": "id", "label": {"column": "ok", **words}})
    return [row.is_right if row.kind == "stated" else row.kind for row in rows]


def test_usual_labels():
    assert labels(["TRUE", "no", "1.0", "0", "Wahr", "", "maybe"]) == [
        True,
        False,
        True,
        False,
        True,
        "ignored",
        "rejected",
    ]


def test_labels_in_own_words():
    assert labels(["0", "0.0", "2", "", "NULL", "#N/A"], right="0") == [
        True,
        True,
        False,
        "ignored",
        "ignored",
        "rejected",
    ]
    assert labels(["REOPENED", "closed", "n/a"], wrong="reopened") == [False, True, "rejected"]
    assert labels(["Good", "bad", "so-so"], right="good", wrong="Bad") == [True, False, "rejected"]
    assert labels(["WAHR", "FALSCH"], wrong="true") == [False, True]


def test_where_ignores_a_row_whatever_else_is_wrong_with_it():
    source = {"key": "id", "observed_at": "at", "event": "wrong", "covers": "until_name"}
    rows = read("id,at,Status\na,2026-01-02, RE OPENED\n,never,open\n", source, where={"Status": "re opened"})
    assert [(row.kind, row.is_right) for row in rows] == [("stated", False), ("ignored", None)]


def test_one_column_as_the_value():
    text = 'id\tgold\na\t{"n": 1.50, "x": null}\nb\t12\nc\t{not json\nd\t\ne\t[1]\nf\tno\xa0break\n'
    assert [(row.value, row.complete) for row in read(text, {"key": "id", "value": "gold"})] == [
        ({"n": 1.5, "x": None}, True),
        ({"answer": "12"}, True),
        ({"answer": "{not json"}, True),
        ({}, False),
        ({"answer": "[1]"}, True),
        ({"answer": "no break"}, True),
    ]


def test_typed_and_optional_fields():
    fields = {
        "due": {"column": "due", "type": "date"},
        "paid": {"column": "paid", "type": "boolean"},
        "tags": {"column": "tags", "type": "json"},
        "note": {"column": "note", "optional": True},
    }
    text = "v;n;due;paid;tags;note\nx;1;2026-11-24T23:00:00Z;yes;[1];\nx;2;;no;[];hi\nx;3;;secret;;\n"
    whole, partial, bad = read(text, {"key": ["v", "n"], "value": fields}, timezone="Europe/Berlin")
    assert (whole.value, whole.complete) == (
        {"due": "2026-11-25", "paid": True, "tags": [1], "note": None},
        True,
    )
    assert (partial.value, partial.complete) == ({"paid": False, "tags": [], "note": "hi"}, False)
    assert (bad.kind, bad.key, bad.reason) == ("rejected", ("x", "3"), "column `paid` is not true or false")


def test_the_rows_of_a_key_are_one_exact_sum():
    rows = read("Invoice,Amount,Currency\na,0.10,EUR\nb,5,EUR\na,0.10,EUR\na,0.10,EUR\n", SUMS)
    assert [(row.part, row.value["total"], row.complete) for row in rows] == [
        (0, 0.3, True),
        (0, 5, True),
        (1, 0.3, True),
        (2, 0.3, True),
    ]
    assert rows[0].fingerprint == rows[2].fingerprint != rows[1].fingerprint


@pytest.mark.parametrize("row", ["a,,EUR", "a,tbc,EUR", "a,1,234,EUR", ",5,EUR"])
def test_a_sum_that_lacks_a_term_is_unknown(row):
    other, first, _ = read(f"Invoice,Amount,Currency\nb,7,EUR\na,1,EUR\n{row}\n", SUMS)
    assert (first.value, first.complete) == ({"currency": "EUR"}, False)
    assert (other.value, other.complete) == ({"total": 7, "currency": "EUR"}, True)


def test_a_line_cut_short_leaves_its_sum_unknown():
    text = '{"Invoice": "a", "Amount": 1, "Currency": "EUR"}\n{"Invoice": "a", "Amo'
    first, cut = read(text, SUMS, "a.jsonl")
    assert (first.value, cut.kind) == ({"currency": "EUR"}, "rejected")


def test_plain_fields_of_a_group():
    rows = read("Invoice,Amount,Currency\na,1,EUR\na,1,USD\nb,1,EUR\nb,1,\n", SUMS)
    assert kinds(rows) == ["conflict", "conflict", "stated", "stated"]
    assert (rows[2].value, rows[2].complete) == ({"total": 2, "currency": "EUR"}, False)


def test_line_items_in_any_order_have_one_fingerprint():
    lines = ["a,2026-01-02T10:00,x\n", "a,2026-01-01T10:00,y\n"]
    rows, turned = (
        read("id,at,sku\n" + "".join(lines), ITEMS),
        read("id,at,sku\n" + "".join(lines[::-1]), ITEMS),
    )
    assert rows[1].value == {"lines": [{"sku": "x"}, {"sku": "y"}]}
    assert {(row.observed_at, row.fingerprint) for row in rows + turned} == {(utc(2026, 1, 2, 10), rows[0].fingerprint)}
    assert read("id,at,sku\n" + "".join(lines + lines[:1]), ITEMS)[0].fingerprint != rows[0].fingerprint
