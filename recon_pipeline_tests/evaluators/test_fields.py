import csv
import gzip
import json
from collections import Counter
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recon_pipeline.config.sources import Source
from recon_pipeline.core.records import canonical, parse_json
from recon_pipeline.evaluators import fields, text_similarity
from recon_pipeline.formats.tables import read_outcomes
from recon_pipeline_tests.shared_data import SHARED, needs_shared


def score(found, expected, **rules):
    return fields.evaluate({"x": found}, {"x": expected}, **rules)["score"]


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (10.5, "10.50"),
        ("10.50", 10.5),
        (7, 7.0),
        (1e-7, "0.0000001"),
        (-0.0, 0),
        (True, "TRUE"),
        ("Paris\n", "Paris"),
        ("Mu\u0308ller", "Müller"),
        (None, {"a": None}),
        ({"a": 1, "extra": 2}, {"a": 1, "b": None}),
        ([{"n": 2}, {"n": 1}], [{"n": "1"}, {"n": "2"}]),
    ],
)
def test_the_same_value_in_another_form_matches(found, expected):
    assert score(found, expected) == 1


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (7, "007"),
        ("7", "007"),
        ("10.5", "10.50"),
        (12000, "12E3"),
        (True, 1),
        ("0", False),
        ([True], [1]),
        (0, None),
        (None, 0),
        ("paris", "Paris"),
        (0.1 + 0.2, 0.3),
        (10**40 + 1, 10**40),
        (float("nan"), 1),
        ("text", {"a": None}),
        ([1, 2], [2, 1]),
        ([{"n": 1}], [{"n": 1}, {"n": 1}]),
        ([{"n": 1}, {"n": 1}, {"n": 2}], [{"n": 1}, {"n": 2}, {"n": 2}]),
    ],
)
def test_another_value_differs(found, expected):
    assert score(found, expected) == 0


@pytest.mark.parametrize(("cell", "answer"), [("10.50", "10.5"), ("10,5 €", "10.50"), ("10.00", "10")])
def test_a_decimal_from_an_outcome_file_matches_an_answer_given_as_text(cell, answer):
    source = Source(key=["id"], value={"x": {"column": "amount", "type": "decimal"}})
    [row] = read_outcomes("books.csv", f"id;amount\na;{cell}\n".encode(), source)
    reference = parse_json(canonical(row.value))
    assert [fields.evaluate({"x": text}, reference)["score"] for text in (answer, "10.6")] == [1, 0]


def test_tolerance_is_exact_at_its_edge():
    assert score(1.1, 1.0, tolerance={"x": 0.1}) == 1
    assert score(1.1000001, 1.0, tolerance={"x": 0.1}) == 0
    assert score(-101, -100, tolerance={"x": "1%"}) == 1
    assert score(100, 99, tolerance={"x": "1%"}) == 0
    assert score(1.1, 1.0, tolerance={"other": 0.1}) == 0


def test_leniency_applies_only_where_asked():
    assert score("STRASSE", "Straße", ignore_case=True) == 1
    assert score({"a": "A"}, {"a": "a"}, ignore_case=["x.a"]) == 1
    assert score({"a": "A"}, {"a": "a"}, ignore_case=["x.b"]) == 0
    assert score("AB 12\u00a034", "AB1234", ignore_spacing=["x"]) == 1
    assert score(["b", "a"], ["a", "b"], any_order=["x"]) == 1
    assert score("1.1", "1.10") == 0
    assert score("1.1", "1.10", tolerance={"x": 0}) == 1
    assert score(1.1, "1.10", as_text=["x"]) == 0


@pytest.mark.parametrize(
    ("spelling", "day", "expected"),
    [
        ("4 March 2026", "2026-03-04", 1),
        ("Wednesday, March 4th, 2026", "2026-03-04", 1),
        ("04-Mar-2026", "2026-03-04", 1),
        ("2026/3/4", "2026-03-04", 1),
        ("20260304", "2026-03-04", 1),
        ("2026年3月4日", "2026-03-04", 1),
        ("2026-03-04T00:00:00Z", "2026-03-04", 1),
        ("26.03.2026", "2026-03-26", 1),
        ("3/26/2026", "2026-03-26", 1),
        ("03/03/2026", "2026-03-03", 1),
        ("03/04/2026", "2026-03-04", None),
        ("4 März 2026", "2026-03-04", None),
        ("2026-04-03", "2026-03-04", 0),
        ("05/04/2026", "2026-03-04", 0),
        ("4 April 2026", "2026-03-04", 0),
        ("not 4 March 2026", "2026-03-04", 0),
    ],
)
def test_a_date_matches_only_if_it_can_mean_no_other_day(spelling, day, expected):
    assert score(spelling, day) == expected


def test_a_difference_names_its_field_and_size_and_fails():
    result = fields.evaluate(
        {"currency": "EUR", "lines": [{"sku": "B", "amount": 2.25}, {"sku": "A", "amount": 1}]},
        {"currency": "EUR", "lines": [{"sku": "A", "amount": 1}, {"sku": "B", "amount": 2}]},
    )
    assert result == {
        "score": 0.5,
        "comment": "lines[0].amount is 2.25, expected 2 (off by +0.25)",
        "differs": ["lines.amount"],
    }
    assert result["score"] < fields.MIN


def test_a_doubtful_date_does_not_hide_a_wrong_total():
    result = fields.evaluate({"day": "03/04/2026", "total": 1}, {"day": "2026-03-04", "total": 2})
    assert (result["score"], result["differs"]) == (0, ["total"])


def test_an_answer_that_is_no_object():
    assert fields.evaluate("Paris", {"answer": "Paris"})["score"] == 1
    assert fields.evaluate('```json\n{"total": 10.50}\n```', {"total": 10.5})["score"] == 1
    assert fields.evaluate("Sorry, I cannot.", {"total": None})["score"] == 0


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.tuples(*[st.integers(8, 12)] * 4), max_size=5))
def test_line_items_match_exactly_when_some_order_fits(rows):
    found, expected = [{"a": r[0], "b": r[1]} for r in rows], [{"a": r[2], "b": r[3]} for r in rows]
    possible = any(
        all(abs(f[key] - e[key]) <= 2 for f, e in zip(order, expected, strict=True) for key in "ab")
        for order in permutations(found)
    )
    assert score(found, expected, tolerance={"x.a": 2, "x.b": 2}) == possible


@needs_shared
def test_real_extractions_settle_as_published():
    folder = SHARED / "data" / "rct_extraction"
    with (folder / "outcomes.csv").open(encoding="utf-8", newline="") as file:
        truth = {row["extraction_id"]: row for row in csv.DictReader(file)}
    with gzip.open(folder / "runs.jsonl.gz") as file:
        roots = [run for run in map(json.loads, file) if not run["parent_run_id"]]
    counts = Counter()
    for run in roots:
        row = truth[run["extra"]["metadata"]["extraction_id"]]
        result = fields.evaluate(run["outputs"]["fields"], json.loads(row["gold"]))
        counts[result["score"] >= fields.MIN, row["correct"]] += 1
    assert counts == {(True, "true"): 242, (False, "false"): 532}


@pytest.mark.parametrize(
    ("draft", "sent", "change"),
    [
        ("Hi Ana, your parcel left our store today.", "Hey Ana,  your parcel left our store today.", '"Hey"'),
        ("您好，您的包裹今天已经从我们的仓库发出。", "你好，您的包裹今天已经从我们的仓库发出。", '"你"'),
    ],
)
def test_a_lightly_edited_draft_passes_and_a_rewrite_does_not(draft, sent, change):
    result = text_similarity.evaluate(draft, {"sent": sent})
    assert text_similarity.MIN <= result["score"] < 1
    assert f"became {change}" in result["comment"]
    assert result["differs"] == ["sent"]
    assert text_similarity.evaluate(draft, {"sent": "We have refunded you."})["score"] < 0.5


def test_similarity_is_that_of_the_most_changed_field():
    draft = {"subject": "Hello", "body": "abcd"}
    assert text_similarity.evaluate(draft, {"subject": "Hello", "body": "abxy"})["score"] == 0.5
    assert text_similarity.evaluate(draft, {"subject": "HELLO"}, ignore_case=True)["score"] == 1
    assert text_similarity.evaluate("Hello", draft)["score"] is None
