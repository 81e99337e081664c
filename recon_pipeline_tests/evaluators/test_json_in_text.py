"""The evaluators that take JSON out of a text agree on it, and `fields` compares only like with like."""

import inspect
import json

import pytest

from recon_pipeline.evaluators import fields, json_schema, values_in_source

TOTAL = {"total": 119}


def scores(text, value):
    reference = value if isinstance(value, dict) else {"answer": value}
    return fields.evaluate(text, reference)["score"], json_schema.evaluate(text, schema={"const": value})["score"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('```json\n{"total": 119}\n```\nI left {vendor} out.', TOTAL),
        ('```json\n{"total": 119}\n```\nI left {"vendor": null} out, and [] too.', TOTAL),
        ('```JSON {"total": 119} ``` Done.', TOTAL),
        ('```json\r\n{"total": 119}', TOTAL),
        ('Use {braces} in [0, 1): {"total": 119}. I left {vendor} out :-]', TOTAL),
        ('As [1] and [2, 3] say【4:0†source】, it is {"total": 119} [^4].', TOTAL),
        ('[1]\n{"total": 119}\nSources: [1]', TOTAL),
        ('- [ ] Read row["total"] in [[1]](https://a.example)\n{"total": 119}', TOTAL),
        ('It is {"total": 119}:\n```json\n{ "total" : 119 }\n```', TOTAL),
        ('```sh\nls\n```\n{"total": 119}', TOTAL),
        ('Here: {"note": "a } and ``` and \\" [", "total": 119}', {"note": 'a } and ``` and " [', **TOTAL}),
        ('["a", "b"]', ["a", "b"]),
        ('From [1]: [{"total": 119}, {"total": 5}] (see [2]).', [TOTAL, {"total": 5}]),
        ('Found [{"total": 119}].', [TOTAL]),
        ("```json\n[1, 2]\n```\nSee [3].", [1, 2]),
        ("As [3] says, the ids are [1, 2].", [1, 2]),
        ("Ids: [1, 2]\nSources: [3]", [1, 2]),
        ("[]", []),
        ("I found none. []", []),
        ("Nothing found [1]:\n[]", []),
        ("```json\n[]\n```", []),
        ("```json\n42\n```", 42),
        ("It is:\n```\n42\n```", 42),
        ('"Paris"', "Paris"),
    ],
)
def test_the_same_json_is_found(text, value):
    assert scores(text, value) == (1, 1)
    assert scores(text, {"total": 7} if isinstance(value, dict) else [7] if value == [] else value * 2) == (0, 0)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('Either {"total": 119} or {"total": 100}.', TOTAL),
        ('```json\n{"total": 100}\n```\nOr rather:\n```json\n{"total": 119}\n```', TOTAL),
        ('The form is\n```json\n{"total": 119}\n```\nso yours is {"total": 100}.', TOTAL),
        ('Last time {"total": 119}, and now {"total": 1', TOTAL),
        ('Draft: ["a"]. Final: []', ["a"]),
        ('```json\n["a"]\n```\nOr rather ["b"].', ["a"]),
        ("I could not find them [1].", [1]),
        ("Returning [] would be wrong.", []),
    ],
)
def test_an_unclear_answer_is_not_guessed(text, value):
    assert scores(text, value) == (None, None)


@pytest.mark.parametrize(
    "text",
    [
        "Sorry, I cannot [1].",
        "Sorry, I got {} back.",
        '[{"total": 119}, {"tot',
        '{"old": {"total": 119}, "total": ',
        '{old: {"total": 119}}',
        "{'total': 119}",
        '{"total": 119, "tax": NaN}',
        "[" * 5000,
    ],
    ids=lambda text: text[:30],
)
def test_a_text_without_valid_json_fails(text):
    assert scores(text, TOTAL) == (0, 0)


@pytest.mark.parametrize("other", [json_schema, values_in_source])
def test_the_files_hold_the_same_finder(other):
    for name in ("_json_candidates", "_bracketed", "_parse"):
        assert inspect.getsource(getattr(other, name)) == inspect.getsource(getattr(fields, name))
    for name in ("_FENCED_VALUE", "_OPENING", "_STRING_OR_BRACKET", "_KEY", "_LIKE_A_MARK", "_LEAD_IN", "_LINE_END"):
        assert getattr(other, name) == getattr(fields, name)


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ('```json\n{"total": 119}\n```\nI left {vendor} out.', 1),
        ('As [1] says: [{"total": 119}, {"total": 5}]', 0.5),
        ('["Acme", 119]', 1),
        ('Either {"total": 119} or {"total": 100}.', None),
        ("Acme [1]", 1),
        ("[]", None),
    ],
)
def test_values_are_looked_up_from_the_same_json(text, score):
    assert values_in_source.evaluate(text, ["Acme bills 119."])["score"] == score


@pytest.mark.parametrize(
    ("value", "other"),
    [(TOTAL, {"total": 5}), ([TOTAL], [{"total": 5}]), ([], ["a"]), ({"answer": "a"}, {"answer": "b"})],
)
def test_a_value_and_its_json_text_are_the_same(value, other):
    def spellings(value):
        return [value, json.dumps(value), f"```json\n{json.dumps(value, indent=1)}\n```"]

    for truth in spellings(value):
        for reference in [{"answer": truth}, *[truth] * isinstance(truth, dict)]:
            assert [fields.evaluate(answer, reference)["score"] for answer in spellings(value)] == [1, 1, 1]
            assert [fields.evaluate(answer, reference)["score"] for answer in spellings(other)] == [0, 0, 0]
        assert fields.evaluate({"x": value}, {"x": truth})["score"] == 1
        assert fields.evaluate({"x": truth}, {"x": value})["score"] == 1


@pytest.mark.parametrize(
    ("answer", "reference"),
    [
        ({"result": TOTAL}, TOTAL),
        ({"result": TOTAL}, {"total": None}),
        ({"content": '{"total": 119}', "role": "x"}, TOTAL),
        ({"status": "ok", "data": {"status": "paid", "total": 119}}, {"status": "paid", "total": 119}),
        ({"error": "timeout"}, {"total": None}),
        (TOTAL, {"invoice": TOTAL}),
        ([TOTAL], TOTAL),
        (["a"], {"items": ["a"]}),
        ({"items": ["a"]}, {"answer": ["a"]}),
        ({"text": "Paris", "tokens": 3}, {"answer": "Paris"}),
        ({"text": "Paris", "tokens": 3}, {"answer": None}),
        ([{"type": "text", "text": "Paris"}], {"answer": "Paris"}),
        ([{"name": "extract", "args": TOTAL}], {"answer": [TOTAL]}),
    ],
)
def test_an_envelope_is_neither_confirmed_nor_faulted(answer, reference):
    assert [fields.evaluate(given, reference)["score"] for given in (answer, json.dumps(answer))] == [None, None]


@pytest.mark.parametrize(
    ("answer", "reference", "score"),
    [
        ({}, TOTAL, 0),
        ([], TOTAL, 0),
        ({"vendor": "Acme"}, TOTAL, 0),
        ({"vendor": "Acme", "lines": [TOTAL]}, {"vendor": "Acme", **TOTAL}, 0.5),
        ([TOTAL], {"answer": []}, 0),
        ([], {"answer": [TOTAL]}, 0),
        ("1.10", {"answer": "1.1"}, 0),
        ("Paris [1]", {"answer": "Lyon"}, 0),
        ('Send {"a": 1} or {"a": 2}.', {"answer": 'Send {"a": 1} or {"a": 2}.'}, 1),
    ],
)
def test_an_answer_that_is_no_envelope_is_compared(answer, reference, score):
    assert fields.evaluate(answer, reference)["score"] == score
