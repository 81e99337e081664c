import pytest

from recon_pipeline.contracts.loading import load_contracts
from recon_pipeline.formats.receipts import Example
from recon_pipeline.gate.free_text import free_text_test, missing_from, references_of, without

REPLY = "Thanks for asking. It left today."


@pytest.mark.parametrize(
    ("reference", "compared"),
    [
        *(({"answer": text}, None) for text in (REPLY, "Yes, it has shipped.", "your parcel is on its way to you")),
        *(({"answer": text}, None) for text in ("ご注文は本日発送されました。", "Ihr Paket ist unterwegs.")),
        *(({"answer": data}, ...) for data in ("refund", "Billing and payment issue", "INV-7", 7, ["a b", "c"])),
        *(({"answer": data}, ...) for data in ("Acme Trading Co.", "12 Main St., Springfield, IL 62701", '{"a": 1}')),
        *(({"answer": data}, ...) for data in ("https://example.com/a?b=c", "株式会社山田商事", "3 March 2026")),
        ({"label": "refund", "why": REPLY}, {"label": "refund"}),
        ({"reply": REPLY, "refusal": None, "sources": []}, None),
        ({"answer": f'```json\n{{"n": 1, "why": "{REPLY}"}}\n```'}, {"answer": {"n": 1}}),
        ({"items": [{"n": 1, "note": REPLY}, {"n": 2, "note": REPLY}]}, {"items": [{"n": 1}, {"n": 2}]}),
        ({"n": 1, "steps": [REPLY, REPLY]}, {"n": 1}),
    ],
)
def test_what_is_left_to_compare(reference, compared):
    assert without(reference, free_text_test([reference])).compared == (reference if compared is ... else compared)


def test_a_text_is_read_beside_the_others_in_its_field():
    label = "request for refund of a damaged item"
    is_free = free_text_test([{"reply": text, "label": label} for text in (REPLY, REPLY, "Done.")])
    assert (is_free("reply", "Done."), is_free("label", label)) == (True, False)


@pytest.mark.parametrize(
    ("answer", "missing"),
    [({"why": "So."}, []), ('Here: {"why": "So."}', []), ({"why": " "}, ["why"]), ('{"why": null}', ["why"])],
)
def test_a_field_of_free_text_must_be_filled(answer, missing):
    assert missing_from(answer, ["why"]) == missing


def test_only_the_contract_or_a_stated_reference_asks_for_the_very_words(bench):
    sources = (("own_answer", "r"), ("correction", "r"), (None, "r"), ("value", "r"), (None, None))
    examples = [Example("1", {}, {"answer": REPLY}, {}, run, origin=origin) for origin, run in sources]
    for compare, left_out in (
        (None, 3),
        ({"use": "fields", "tolerance": {"total": 1}}, 3),
        ({"as_text": ["other"]}, 3),
        ({"as_text": ["answer"]}, 0),
        ("fields", 0),
        ("text_similarity", 0),
    ):
        bench.contract({"runs": {"name": "app"}, "compare": compare})
        terms = load_contracts(bench.root, {}).named("app").terms
        found = references_of(examples, terms, bench.root, has_values=False)
        assert [one.compared is None for one in found] == [True] * left_out + [False] * (5 - left_out), compare


def test_rewording_is_no_regression_but_a_changed_or_missing_field_is_wrong(gate):
    gate.app("def new(inputs):\n    n = inputs['n']\n    return {'total': n % 3, 'why': 'It left.' * (n != 2)}")
    references = [{"why": REPLY}, *({"total": n, "why": REPLY} for n in (1, 2, 3))]
    gate.examples(rows=[{"inputs": {"n": n}, "outputs": r, "origin": "own_answer"} for n, r in enumerate(references)])
    gate.run("new", None, floor=0.1)
    assert gate.results() == ["pending", "right", "wrong", "wrong"]
    assert any("llm_correctness" in note for note in gate.section("Notes"))
