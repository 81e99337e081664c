"""What endpoints send back, read without a ledger."""

import json

import pytest

from recon_pipeline.config.settings import JudgeSettings
from recon_pipeline.engine.endpoint import Failure, address, read_completion, read_error
from recon_pipeline.engine.model_client import Deferred, ModelClient
from recon_pipeline.engine.prompts import NoAnswer, build_request, read_reply
from recon_pipeline.engine.tasks import Reply
from recon_pipeline.gate.grading import MemoryCallLog

from ..model_standin import agreeable

SCHEMA = {"type": "object", "properties": {"good": {"type": "boolean"}}, "required": ["good"]}
YES, DRAFT = '{"good": true}', '{"good": false}'
WORDS = "The shop opens at nine. " * 2_000


def verdict(message, prompt="Hello", finish_reason="stop", **more):
    body = {"choices": [{"message": message, "finish_reason": finish_reason}], **more}
    got = read_completion(json.dumps(body).encode(), prompt)
    try:
        return read_reply(Reply("", got.text, got.failure), SCHEMA)["good"]
    except NoAnswer as why:
        return why.reason.removeprefix("the model's ")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ({"content": f"<think>Perhaps {DRAFT}.</think>\n```json\n{YES}\n```"}, True),
        ({"content": f"{DRAFT}\n</think>\n\n{YES}"}, True),
        ({"content": '{"good": true, "quote": "</think>{}"}'}, True),
        ({"content": YES, "reasoning_content": DRAFT}, True),
        ({"content": [{"type": "thinking", "thinking": [{"text": DRAFT}]}, {"type": "text", "text": YES}]}, True),
        ({"content": [{"type": "reasoning", "text": DRAFT}, {"text": YES[:4]}, {"text": YES[4:]}]}, True),
        ({"content": None, "reasoning_content": DRAFT}, "reply is empty"),
        ({"content": f"<think>{DRAFT}"}, "reply is empty"),
        ({"content": f"<think>{DRAFT}</think>I cannot say."}, "reply is not JSON"),
        ({"content": '{"other": 1}'}, "reply does not fit the schema"),
        ({"refusal": "No."}, "the model refused"),
    ],
)
def test_only_what_follows_the_thinking_is_a_verdict(message, expected):
    assert verdict(message) == expected


def test_a_reply_that_was_stopped_is_no_verdict():
    assert verdict({"content": YES}, finish_reason="length") == "reply was cut off"
    assert verdict(None, finish_reason="content_filter") == "content filter refused"


@pytest.mark.parametrize(
    ("prompt", "usage", "is_cut"),
    [
        (WORDS, {"prompt_tokens": 4_096}, True),
        (
            WORDS,
            {"prompt_tokens": 4_096, "total_tokens": 4_096, "prompt_tokens_details": {"cached_tokens": 4_095}},
            True,
        ),
        ("商店九点开门，周日休息。" * 2_000, {"prompt_tokens": 2_048}, True),
        (WORDS, {"prompt_tokens": 12_000}, False),
        (WORDS, None, False),
        (WORDS, {"prompt_tokens": 0}, False),
        (WORDS, {"prompt_tokens": 10, "cache_read_input_tokens": 5_990, "cache_creation_input_tokens": 6_000}, False),
        (WORDS, {"prompt_tokens": 10, "prompt_tokens_details": {"cached_tokens": 11_990}}, False),
        (WORDS, {"prompt_tokens": 6_500, "total_tokens": 12_000, "cached_tokens": 5_500}, False),
        ("商店九点开门，周日休息。" * 2_000, {"prompt_tokens": 12_000}, False),
        ("Магазин открывается в девять. " * 2_000, {"prompt_tokens": 10_000}, False),
        (f"Total{' ' * 80}{'-' * 80}\n" * 600, {"prompt_tokens": 2_400}, False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_prompt_is_cut_only_if_far_fewer_tokens_were_read_than_it_must_have(prompt, usage, is_cut):
    assert ("only part of the prompt" in str(verdict({"content": YES}, prompt, usage=usage))) == is_cut


@pytest.mark.parametrize(
    ("status", "body", "is_about_the_prompt", "is_passing"),
    [
        (400, {"code": "invalid_prompt"}, True, False),
        (400, {"error": {"code": "content_filter", "message": None}}, True, False),
        (400, [{"error": {"code": 400, "type": "exceed_context_size_error"}}], True, False),
        (413, "<html>", True, False),
        (400, {"message": "No model has that context length."}, False, False),
        (429, {"code": "insufficient_quota"}, False, False),
        (429, {"code": "rate_limit_exceeded"}, False, True),
        (503, None, False, True),
    ],
)
def test_an_error_is_read_by_its_status_and_code(status, body, is_about_the_prompt, is_passing):
    failure = read_error(status, body)
    assert (failure.is_about_the_prompt, failure.is_passing) == (is_about_the_prompt, is_passing)


def test_an_error_behind_the_status_200_is_an_error():
    got = read_completion(b'{"error": {"code": 502, "message": "Upstream."}}', "")
    assert got == Failure("the endpoint answered 502", "Upstream.", 502, is_passing=True)


def test_an_address_holds_no_credentials(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://me:p@ss@LocalHost:81/v1/?key=secret")
    assert address() == "http://localhost:81/v1"


def ask(texts, log=None):
    client = ModelClient(JudgeSettings(concurrency=1), log or MemoryCallLog())
    requests = {build_request("m", "Judge.", {"answer": text}, SCHEMA): text for text in texts}
    answers = client.latest_answers(requests, ()).values()
    kinds = ["deferred" if isinstance(one, Deferred) else "unscored" if one.failure else "scored" for one in answers]
    return kinds, " ".join(map(str, client.problems))


@pytest.mark.parametrize(
    ("refusal", "fate"),
    [
        ((400, None), "unscored"),
        ((403, "Flagged: odd"), "unscored"),
        ((500, "Cannot parse odd"), "deferred"),
        ((400, "Bad schema.", "invalid_json_schema"), "deferred"),
    ],
)
def test_requests_that_fail_at_a_working_endpoint_hold_up_no_others(model, refusal, fate):
    model.answer = lambda request: refusal if "odd" in str(request) else agreeable(request)
    assert ask(["odd 1", "odd 2", "odd 3", "odd 4", "fine"]) == ([fate] * 4 + ["scored"], "")


@pytest.mark.parametrize(("status", "code"), [(400, None), (400, "model_not_found"), (429, "insufficient_quota")])
def test_a_fault_of_the_set_up_defers_all_and_shows_a_message_that_quotes_no_run(model, status, code):
    model.answer = lambda request: (status, f"Pay up. You sent {request['messages'][1]['content']}", code)
    fates, problem = ask(["private 1", "private 2"])
    assert fates == ["deferred"] * 2 and "Pay up." in problem and "private" not in problem


def test_credit_that_runs_out_after_a_refusal_costs_no_score(model):
    answers = iter([(400, "Odd."), (400, "Odd."), {"ok": True}])
    model.answer = lambda _: next(answers, (400, "No credit."))
    assert ask("abc")[0] == ["unscored", "deferred", "deferred"]


def test_a_reply_is_limited_unless_the_server_refuses_the_limit(model):
    model.answer = lambda request: 422 if "max_completion_tokens" in request else agreeable(request)
    assert ask("ab") == (["scored"] * 2, "")
    assert [request.get("max_completion_tokens") for request in model.requests] == [16_000, None, None]


def test_a_reply_is_reused_only_for_its_endpoint(model, monkeypatch):
    log, url, calls = MemoryCallLog(), model.env["OPENAI_BASE_URL"], []
    for endpoint in (url, f"{url}/", url.replace("v1", "other/v1"), url):
        monkeypatch.setenv("OPENAI_BASE_URL", endpoint)
        assert ask("a", log)[0] == ["scored"]
        calls.append(len(model.requests))
    assert calls == [1, 1, 2, 2]
