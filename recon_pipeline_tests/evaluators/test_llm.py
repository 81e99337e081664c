import jsonschema
import pytest

from recon_pipeline.core.records import hash_bytes
from recon_pipeline.engine.prompts import Llm, Suspended
from recon_pipeline.evaluators import llm_correctness, llm_grounding, llm_relevance, llm_rubric


class FakeModel:
    """Holds every call to the rules of the real client."""

    def __init__(self, reply, max_chars=100_000):
        self.reply, self.max_chars, self.calls = reply, max_chars, []

    def __call__(self, instructions, data, schema):
        assert len(instructions) + sum(len(str(value)) for value in data.values()) <= self.max_chars
        assert_strict(schema)
        self.calls.append((instructions, data))
        reply = self.reply(data) if callable(self.reply) else self.reply
        jsonschema.validate(reply, schema)
        return reply


def assert_strict(schema):
    if schema["type"] == "object":
        assert schema["required"] == list(schema["properties"])
        assert schema["additionalProperties"] is False
    for inner in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        assert_strict(inner)


def look_up_claims(data):
    def verdict(claim):
        return {"reason": "looked it up", "supported": claim in data["context"]}

    if "answer" in data:
        return {"claims": [{"claim": claim, **verdict(claim)} for claim in data["answer"].split("|")]}
    return {name: verdict(claim) for name, claim in (line.split(": ") for line in data["claims"].splitlines())}


def test_one_unsupported_claim_fails_and_is_named():
    llm = FakeModel(look_up_claims)
    result = llm_grounding.evaluate("opens at nine|sells tea", ["It opens at nine."], llm, "When?")
    assert result["score"] == 0.5 < llm_grounding.MIN
    assert "sells tea" in result["comment"]
    assert "nine" not in result["comment"]
    [(instructions, data)] = llm.calls
    assert "nine" not in instructions
    assert data["question"] == "When?"


def test_long_context_is_split_and_no_place_in_it_is_lost():
    facts = [f"<fact {number:04}>" for number in range(900)]
    llm = FakeModel(look_up_claims, max_chars=2500)
    assert llm_grounding.evaluate(f"{facts[0]}|{facts[-1]}|absent", ["".join(facts)], llm)["score"] == 1 - 1 / 3
    assert len(llm.calls) > 3
    assert all(any(fact in data["context"] for _, data in llm.calls) for fact in facts)


def test_reading_stops_once_every_claim_is_supported():
    llm = FakeModel(look_up_claims, max_chars=2500)
    assert llm_grounding.evaluate("first", ["first" + "x" * 9000], llm)["score"] == 1
    assert len(llm.calls) == 1


@pytest.mark.parametrize(("answer", "context"), [("x" * 3000, "short"), ("short", "x" * 100_000)], ids=["a", "c"])
def test_what_cannot_be_read_whole_is_unscored_and_costs_nothing(answer, context):
    llm = FakeModel(look_up_claims, max_chars=2500)
    assert llm_grounding.evaluate(answer, [context], llm)["score"] is None
    assert not llm.calls


def test_no_claims_is_no_score():
    assert llm_grounding.evaluate("Hello", ["text"], FakeModel({"claims": []}))["score"] is None


@pytest.mark.parametrize(("verdict", "score"), [("fully", 1), ("partly", 0.5), ("not_at_all", 0)])
def test_relevance(verdict, score):
    llm = FakeModel({"reason": "Because.", "verdict": verdict})
    result = llm_relevance.evaluate("When?", "At nine.", llm)
    assert result["score"] == score
    assert "Because." in result["comment"]
    assert llm.calls[0][1] == {"question": "When?", "answer": "At nine."}


@pytest.mark.parametrize(
    ("verdict", "score", "differs"),
    [("correct", 1, []), ("incorrect", 0, ["city"]), ("cannot_tell", None, [])],
)
def test_correctness_names_only_fields_of_the_reference(verdict, score, differs):
    llm = FakeModel({"reason": "Because.", "wrong_fields": ["city", "invented"], "verdict": verdict})
    result = llm_correctness.evaluate("Lyon", {"city": "Paris"}, llm)
    assert (result["score"], result["differs"]) == (score, differs)


@pytest.mark.parametrize(("verdict", "score"), [("pass", 1), ("fail", 0), ("cannot_tell", None)])
def test_a_rubric_gets_its_slots_as_data_and_nothing_more(verdict, score):
    llm = FakeModel({"reason": "Because.", "verdict": verdict})
    rubric = 'Quote {{context}}, never {"raw": 1}.'
    result = llm_rubric.evaluate("ANSWER", llm, context=["CONTEXT"], metadata={"user": 1}, rubric=rubric)
    [(instructions, data)] = llm.calls
    assert result["score"] == score
    assert data == {"answer": "ANSWER", "context": ["CONTEXT"]}
    assert 'Quote (see the `context` block), never {"raw": 1}.' in instructions
    assert llm_rubric.further_needs(rubric) == ["context"]


@pytest.mark.parametrize(
    ("judge", "settings", "stored_under"),
    [
        (llm_grounding, {"context": ["At nine."]}, "sha256:371fa19ee"),
        (llm_relevance, {}, "sha256:5dbb0780f"),
        (llm_rubric, {"rubric": "Keep {answer} short."}, "sha256:83373f048"),
    ],
)
def test_a_run_is_asked_about_in_the_words_that_stored_replies_have(judge, settings, stored_under):
    with pytest.raises(Suspended) as asked:
        judge.evaluate(question="When?", answer="Nine.", llm=Llm("m", 9000, []), **settings)
    assert hash_bytes(asked.value.request.body).startswith(stored_under)
