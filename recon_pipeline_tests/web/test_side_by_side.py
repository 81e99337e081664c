import pytest

from recon_pipeline.evaluators.fields import evaluate
from recon_pipeline.reporting.side_by_side import side_by_side

A, B = {"name": "a", "price": 1}, {"name": "b", "price": 2}


@pytest.mark.parametrize(
    ("answer", "truth", "marks"),
    [
        ({"total": 5.0, "note": "x"}, {"total": 5}, {"note": "extra"}),
        ({"total": 5.004}, {"total": 5}, {"total": "accepted"}),
        ({"total": 5.004, "to": "x"}, {"total": 5, "to": "y"}, {"total": "unequal", "to": "differs"}),
        ({"a": {"b": 1, "bc": 2}}, {"a": {"b": 2, "bc": 2}}, {"a.b": "differs"}),
        ({}, {"a": {"b": 1, "c": None}}, {"a.b": "differs"}),
        ({"items": [B, A | {"price": 9}]}, {"items": [A, B]}, {"items[1].price": "differs"}),
        ({"items": [B]}, {"items": [A, B]}, {"items[1]": "differs"}),
        ({"ranks": [1, 3, 2]}, {"ranks": [1, 2, 3]}, {"ranks[1]": "differs", "ranks[2]": "differs"}),
        ({"ok": True}, {"ok": 1}, {"ok": "differs"}),
        ('Here:\n```json\n{"to": "x", "n": 1.5}\n```', {"to": "y", "n": 1.5}, {"to": "differs"}),
        ("Sorry, I cannot", {"to": "y"}, {"to": "differs", "answer": "extra"}),
        ("Sorry, I cannot", {"to": None}, {"to": "differs", "answer": "extra"}),
        ("Lyon", {"answer": "Paris"}, {"answer": "differs"}),
    ],
)
def test_only_what_the_comparison_names_is_marked_as_differing(answer, truth, marks):
    result = evaluate(answer, truth, tolerance={"total": 0.01})
    pairs = side_by_side(answer, truth, result["differs"], passed=result["score"] == 1)
    assert {pair.place: pair.mark for pair in pairs if pair.mark != "same"} == marks
