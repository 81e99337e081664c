import pytest

from recon_pipeline.evaluators import citations, completed, json_schema, length, pattern, repetition

INVOICE = {"required": ["total"], "properties": {"total": {"type": "number", "multipleOf": 0.01}}}
DOCUMENTS = [
    {
        "text": "See https://shop.example/faq.",
        "id": "kb-17",
        "metadata": {"source": "docs/Returns Policy.pdf"},
    },
    {"text": "Shipping is free.", "id": None, "metadata": {"url": "https://shop.example/ship", "page": 9}},
]


@pytest.mark.parametrize("answer", [None, "", " \n", {}, ["", [None]]])
def test_no_answer_is_not_completed(answer):
    assert completed.evaluate(answer)["score"] == 0


@pytest.mark.parametrize("answer", [0, False, "no", [0], {"total": None}])
def test_any_answer_is_completed_unless_the_run_failed(answer):
    assert completed.evaluate(answer)["score"] == 1
    assert completed.evaluate(answer, "Timeout\nTraceback") == {
        "score": 0,
        "comment": "The run failed: Timeout",
    }


@pytest.mark.parametrize(
    ("answer", "fits"),
    [
        ({"total": 19.99}, True),
        ('{"total": 1}', True),
        ('Use {braces}:\n```json\n{"total": 1}\n```', True),
        ('As in [1]: {"total": 1}. Done.', True),
        ({"sum": 1}, False),
        ("I could not read it.", False),
        (5, False),
        ('{"total": NaN}', False),
        ('[{"total": 1}, {"tot', False),
        ('{"old": {"total": 1}, "total": ', False),
    ],
)
def test_json_schema(answer, fits):
    assert json_schema.evaluate(answer, schema=INVOICE)["score"] == fits


def test_json_schema_settings_and_comment():
    assert json_schema.evaluate({"total": "1"}, schema=INVOICE)["comment"].startswith("total: ")
    assert json_schema.evaluate('Here: {"total": 1}', schema=INVOICE, bare=True)["score"] == 0
    assert json_schema.evaluate("1", schema={"enum": ["1", "2"]})["score"] == 1
    assert json_schema.evaluate("2026-02-30", schema={"type": "string", "format": "date"})["score"] == 0


def test_pattern_fails_on_any_one_rule():
    rules = {"must": ["not advice", "Regards"], "must_not": r"INT-\d+"}
    assert pattern.evaluate("This is not advice. Regards", **rules)["score"] == 1
    assert pattern.evaluate("This is NOT advice. Regards", **rules)["score"] == 0
    assert pattern.evaluate("This is NOT advice. Regards", **rules, ignore_case=True)["score"] == 1
    leaked = pattern.evaluate({"body": "not advice. Regards", "notes": ["INT-42"]}, **rules)
    assert leaked["score"] == 0
    assert '"INT-42"' in leaked["comment"]


@pytest.mark.parametrize(
    "answer",
    [
        "It is free [2].",
        "It is free [1, 2] [sic], as of [2024]. Use `rows[7]`.",
        "It is free [1-2].",
        "免运费【２】。",
        "It is free [kb-17, p. 4].",
        "It is free (Source: returns policy.pdf).",
        "It is free [Doc 2].",
        "Passage 2 says so.",
        "See [our page](https://shop.example/ship#costs) or https://shop.example/faq.",
        {"text": "It is free.", "sources": ["kb-17", {"url": "https://shop.example/ship"}]},
    ],
)
def test_citations_of_retrieved_documents_pass(answer):
    assert citations.evaluate(answer, DOCUMENTS)["score"] == 1


@pytest.mark.parametrize(
    ("answer", "named"),
    [
        ("It is free.", "nothing"),
        ("It is free [1][9].", "9"),
        ("It is free [1-3].", "3"),
        ("It is free [1] [kb-18].", "kb-18"),
        ("It is free [1] (Source: Handbook).", "handbook"),
        ("See [1] and https://shop.example/invented.", "https://shop.example/invented"),
        ({"text": "It is free [1].", "citations": ["Handbook"]}, "handbook"),
    ],
)
def test_a_missing_or_invented_citation_fails(answer, named):
    result = citations.evaluate(answer, DOCUMENTS)
    assert result["score"] == 0
    assert named in result["comment"]


def test_citation_settings():
    assert citations.evaluate("Hello.", DOCUMENTS, required=False)["score"] == 1
    assert citations.evaluate("<c>kb-17</c> [9]", DOCUMENTS, pattern="<c>(.*?)</c>")["score"] == 1


def test_length():
    assert [length.evaluate("x" * n, at_least=2, at_most=3)["score"] for n in (1, 2, 3, 4)] == [0, 1, 1, 0]
    assert [length.evaluate("x" * n, baseline=30)["score"] for n in (9, 10, 90, 91)] == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("text", "words"),
    [("It's nine - really.", 3), ("दुकान नौ बजे खुलती है", 5), ("九点开门。", 4), ("ร้านเปิด", 2)],
)
def test_words_are_counted_in_any_script(text, words):
    assert length.evaluate(text, at_most=9, unit="words")["comment"] == f"{words} words."


@pytest.mark.parametrize(
    "unit", ["I am sorry for the trouble. ", "非常抱歉给您带来不便。", "ขออภัยในความไม่สะดวก", "!" * 20]
)
def test_repetition(unit):
    assert repetition.evaluate(unit)["score"] == 1
    assert repetition.evaluate(unit * 5)["score"] < repetition.MIN


def test_table_rules_are_not_repetition():
    assert repetition.evaluate(f"| a | b |\n|{'-' * 80}|{'-' * 80}|\n| 1 | 2 |")["score"] == 1
