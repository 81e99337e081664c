"""Texts to a correction, which sheets and forms share."""

import pytest

from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.formats.tables.cells import Typed
from recon_pipeline.formats.traces.trace import Trace
from recon_pipeline.review.fields import fields_of, read_edit, texts_for
from recon_pipeline.review.usual_fields import UsualFields


def fields(answer, truth=None):
    trace = Trace.assemble([{"id": "a", "finished": True, "outputs": {"result": answer}}], "a")
    return fields_of(Evidence(trace, {"answer": ["outputs.result"]}), UsualFields(truth or {}, truth or {}))


def edit(old, text, medium="csv", kind=None):
    return read_edit(fields({"x": old, "y": "007"}, kind and {("x",): kind}), {"x": text, "y": "007"}, medium)


@pytest.mark.parametrize(
    ("old", "text"),
    [
        (12.5, "12.50"),
        (1234.5, "1.234,50"),
        (119.0, Typed("119")),
        (0.1 + 0.2, Typed("0.3")),
        (True, "WAHR"),
        (None, ""),
        (None, "null"),
        ("", ""),
        ("NULL", ""),
        ("007", '"007"'),
        (" two\r\nlines\x07 ", "two\nlines"),
        ("2026-11-25", "11/25/2026"),
        ("2026-11-25", Typed("46351")),
        ([{"a": 1}], '[{"a":1}]'),
    ],
)
def test_another_spelling_is_no_change(old, text):
    found = edit(old, text)
    assert (found.changed, found.unclear, found.correction) == ({}, {}, None)


@pytest.mark.parametrize(
    ("old", "text", "kind", "new"),
    [
        ("007", "008", None, "008"),
        ("007", '"7"', None, "7"),
        ("Hi", '"Hi" she said, "Ho"', None, '"Hi" she said, "Ho"'),
        ("a", "TRUE", None, "TRUE"),
        ("a", "", None, None),
        ("12.50", "13.50", None, "13.50"),
        ("12.50", "13,50", "decimal", 13.5),
        (7, "007", "text", "007"),
        (7, "8", "text", 8),
        (7, '"n/a"', None, "n/a"),
        (1.5, "1.234,50", None, 1234.5),
        (1.5, "2", None, 2.0),
        (1.5, Typed("1.234"), None, 1.234),
        (1.235, "1.234", None, 1.234),
        (2**70, str(2**70 + 1), None, 2**70 + 1),
        (True, "FALSE", None, False),
        ("2026-11-05", "25.11.2026", None, "2026-11-25"),
        ("05/11/2026", "11/05/2026", None, "11/05/2026"),
        ("2026-11-05 14:30", "2026-11-05 15:30", None, "2026-11-05 15:30"),
        (None, "12.50", "text", "12.50"),
        (None, "12.50", None, 12.5),
        (None, "007", None, "007"),
        (None, "+49 171", None, "+49 171"),
        ([1], "[1, 2]", None, [1, 2]),
    ],
)
def test_a_change_keeps_its_type(old, text, kind, new):
    assert repr(edit(old, text, kind=kind).correction) == repr({"x": new, "y": "007"})


@pytest.mark.parametrize(
    ("old", "text", "cause"),
    [
        (1.5, "1,234", "thousands or decimals"),
        (1.5, "about 3", "not a number"),
        (1.5, "007", "leading zeros"),
        ("007", "8", "lost digits"),
        ("a", "#REF!", "spreadsheet error"),
        (True, "perhaps", "true or false"),
        ("2026-11-05", "03/04/2026", "swapped"),
        ("2026-11-05", "2026-13-45", "not a day"),
        ([1], "1, 2", "not valid JSON"),
        ([1], "2", "with its brackets"),
        ([{"a": 1, "b": 2}], '[{"a": 3}]', "leaves out 1"),
        pytest.param("x" * 40_000, "y", "cut short", id="long"),
    ],
)
def test_an_unclear_change_is_no_reference(old, text, cause):
    found = edit(old, text)
    assert found.changed == {"x": text} and found.correction is None and cause in found.unclear["x"]


@pytest.mark.parametrize(
    ("old", "text"),
    [
        ("007", "7"),
        ("12.50", "12,5"),
        ("+4917112", "4917112"),
        ("1234567890123456789", "1.23457E+18"),
        (1234567890123456789, "1,23457E+18"),
        (1 / 3, "0.333333333"),
        (12.5, "12. Mai"),
        ("50%", "0.5"),
        ("true", "TRUE"),
        ("1-2", "2-Jan"),
        ("10:30", "10:30:00"),
        ("2026-11-05", "11/5/2026"),
        ("25.11.2026", "2026-11-25"),
        ("2026-11-25 14:30:12", "11/25/2026 14:30"),
        ("=1+1", "2"),
        ("-none", "#NAME?"),
        ("Łódź", "?ód?"),
    ],
)
def test_what_a_spreadsheet_may_have_done_is_no_review_and_no_reference(old, text):
    found = edit(old, text)
    assert not found.changed and found.correction is None and "spreadsheet program" in found.unclear["x"]


@pytest.mark.parametrize("medium", ["form", "workbook"])
def test_nothing_converts_a_form_or_a_text_cell(medium):
    assert edit("007", "7", medium).correction["x"] == "7"


def test_nested_fields_odd_names_and_those_of_the_truth():
    answer = {"a": {"b": 1}, "a.b": 2, "": 3, " a": 4, "payee": None, "note": "x"}
    truth = {("payee", "iban"): "text", ("note", "lang"): "text", ("due",): "date", ("vat",): "decimal"}
    found = fields(answer, truth)
    texts = {one.name: one.text for one in found.shown}
    assert list(texts) == ["a.b", '"a.b"', '""', '" a"', "note", "payee.iban", "due", "vat"]
    changed = read_edit(found, texts | {"a.b": "5", "payee.iban": "DE1", "vat": "1,5"}, "form")
    assert changed.correction == answer | {"a": {"b": 5}, "payee": {"iban": "DE1"}, "vat": 1.5}
    assert "vouched" in read_edit(found, {"a.b": "5"}, "csv").unclear["note"]
    assert "no field" in read_edit(found, texts | {"other": "5"}, "csv").unclear["other"]


@pytest.mark.parametrize(
    ("answer", "names"),
    [
        ('```json\n{"total": 1, "vat": 2}\n```', ["total", "vat"]),
        (None, ["total"]),
        ("I cannot read it", ["total"]),
        ({"rates": dict.fromkeys(map(str, range(600)), 1)}, ["rates", "total"]),
        (dict.fromkeys(map(str, range(600)), 1), []),
    ],
)
def test_answers_of_other_shapes(answer, names):
    assert [one.name for one in fields(answer, {("total",): "decimal"}).shown] == names


@pytest.mark.parametrize(
    ("answer", "typed", "correction"),
    [
        ('Here it is: {"total": 5.10, "to": "x"}. Anything else?', {"total": "6"}, {"total": 6, "to": "x"}),
        ('Sure:\n```json\n{"total": 5.10, "to": "x"}\n```', {"to": "y"}, {"total": 5.1, "to": "y"}),
        ("Sorry", {"total": "6"}, {"total": 6}),
        ("Sorry", {"total": "6", "to": "null"}, {"total": 6, "to": None}),
        ("Sorry", {"total": "null", "to": "null"}, {"total": None, "to": None}),
        ({"total": 5}, {"total": "6", "to": "null"}, {"total": 6, "to": None}),
        ({"total": 5}, {"to": "null"}, None),
        ({"total": 5, "to": "x"}, {"total": '"5"', "to": '"null"'}, {"total": "5", "to": "null"}),
        ({"total": 5, "to": "x"}, {"total": '"n/a"', "to": '""'}, {"total": "n/a", "to": ""}),
        ({"total": 5, "to": "x"}, {"total": "1.2340", "to": ""}, {"total": 1.234, "to": None}),
    ],
)
def test_a_correction_has_all_that_was_shown_or_typed_and_survives_being_reopened(answer, typed, correction):
    found = fields(answer, {("total",): "decimal", ("to",): "text"})
    texts = {one.name: one.text for one in found.shown} | typed
    assert read_edit(found, texts, "form").correction == correction
    assert read_edit(found, texts_for(found, correction or answer), "form").correction == correction
