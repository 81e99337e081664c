"""Calls to a judge model: concurrent, within a budget, and never the same one twice."""

import os
import threading
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import msgspec

from recon_pipeline.config.settings import JudgeSettings
from recon_pipeline.core.records import JsonObject, Problem, parse_json
from recon_pipeline.engine.tasks import Reply, Request

if TYPE_CHECKING:
    from openai import OpenAI

RETRIES = 4
TIMEOUT_SECONDS = 180
MAX_FAILURES_IN_A_ROW = 3
CAP_REACHED = "the daily cap on model calls or tokens is reached"
REPLY_TOKENS = 300


class Call(msgspec.Struct, frozen=True):
    """A finished exchange. `failure` is final: asking again would be refused again, or paid for again."""

    request_hash: str
    run_id: str
    called_at: datetime
    request: JsonObject
    text: str | None
    failure: str | None
    reported_model: str | None
    input_tokens: int
    output_tokens: int

    def reply(self) -> Reply:
        return Reply(self.request_hash, self.text, self.failure)


def append_call(journal: Path, call: Call) -> None:
    """A journal takes each reply the moment it comes, so that a kill loses none."""
    descriptor = os.open(journal, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o660)
    try:
        os.write(descriptor, b"\n" + msgspec.json.encode(call))
    finally:
        os.close(descriptor)


def read_calls(journal: Path) -> list[Call]:
    calls = []
    for line in journal.read_bytes().splitlines() if journal.exists() else ():
        with suppress(msgspec.DecodeError):  # the line that a kill cut short
            calls.append(msgspec.json.decode(line, type=Call))
    return calls


class CallLog(Protocol):
    def now(self) -> datetime: ...
    def replies(self, request_hashes: Collection[str]) -> dict[str, Reply]: ...
    def spent_today(self) -> tuple[int, int]:
        """Calls and tokens since midnight UTC."""

    def keep(self, call: Call) -> None:
        """Called from several threads. The call must outlive the process once this returns."""

    def flush(self) -> None: ...


def estimate_tokens(request: Request) -> int:
    return len(request.body) // 4


def expected_tokens(request: Request) -> int:
    return estimate_tokens(request) + REPLY_TOKENS


class Deferred(Exception):
    """The call was not made, or failed in a way that may pass. A later job tries again."""


class ModelClient:
    def __init__(self, limits: JudgeSettings, log: CallLog) -> None:
        self._limits, self._log = limits, log
        self._client: OpenAI | None = None
        self._lock = threading.Lock()
        self._calls = self._tokens = 0
        self._failures: dict[str, int] = {}
        self.obstacles: dict[str, str] = {}
        """For each model that is not called any more in this job, why."""
        self.cap_reached = False
        self.calls_made = 0

    @property
    def problems(self) -> list[Problem]:
        return [
            Problem(f"judge model {model}", f"{why}; its checks are deferred") for model, why in self.obstacles.items()
        ]

    def answer(self, requests: Mapping[Request, str]) -> dict[str, Reply | Deferred]:
        """`requests` maps each to the id of a run that needs it. The result is by request hash."""
        answers: dict[str, Reply | Deferred] = dict(self._log.replies([request.hash for request in requests]))
        self._calls, self._tokens = self._log.spent_today()
        return answers | self._ask({request: run for request, run in requests.items() if request.hash not in answers})

    def _ask(self, requests: Mapping[Request, str]) -> dict[str, Reply | Deferred]:
        threads = ThreadPoolExecutor(self._limits.concurrency)
        try:
            results = threads.map(self._try, requests, requests.values())
            return {request.hash: result for request, result in zip(requests, results, strict=True)}
        finally:
            threads.shutdown(cancel_futures=True)
            self._log.flush()

    def _reserve(self, request: Request) -> bool:
        """Whether the day's cap has room for the call, which then counts against it."""
        expected = expected_tokens(request)
        # A call larger than the whole cap would otherwise wait for ever; it may be the day's first.
        too_many_tokens = self._tokens + (expected if self._tokens else 1) > self._limits.daily_tokens
        if self._calls >= self._limits.daily_calls or too_many_tokens:
            self.cap_reached = True
            return False
        self._calls, self._tokens = self._calls + 1, self._tokens + expected
        return True

    def _try(self, request: Request, run_id: str) -> Reply | Deferred:
        body = parse_json(request.body)
        expected = expected_tokens(request)
        with self._lock:
            if not os.environ.get("OPENAI_API_KEY") and not os.environ.get("OPENAI_BASE_URL"):
                self.obstacles[body["model"]] = "OPENAI_API_KEY is not set"
            if body["model"] in self.obstacles:
                return Deferred(self.obstacles[body["model"]])
            if not self._reserve(request):
                return Deferred(CAP_REACHED)
            client = self._client = self._client or _connect()
        try:
            call = self._call(client, request, body, run_id)
        except Deferred as deferred:
            with self._lock:
                self._calls, self._tokens = self._calls - 1, self._tokens - expected
                self._failures[body["model"]] = self._failures.get(body["model"], 0) + 1
                if self._failures[body["model"]] >= MAX_FAILURES_IN_A_ROW:
                    self.obstacles.setdefault(body["model"], str(deferred))
            return deferred
        self._log.keep(call)
        with self._lock:
            self._tokens += call.input_tokens + call.output_tokens - expected
            self._failures[body["model"]] = 0
            self.calls_made += 1
        return call.reply()

    def _call(self, client: "OpenAI", request: Request, body: JsonObject, run_id: str) -> Call:
        import openai

        started = self._log.now()
        try:
            raw = client.chat.completions.with_raw_response.create(**body).content
        except openai.APIStatusError as error:
            if why := _why_this_request_cannot_work(error.status_code, error.message):
                return Call(request.hash, run_id, started, body, _without_key(error.message), why, None, 0, 0)
            why = f"the endpoint answered {error.status_code}{_HINTS.get(error.status_code, '')}"
            if error.status_code in (401, 403, 404):
                self.obstacles[body["model"]] = why
            raise Deferred(why) from None
        except openai.APIConnectionError as error:
            why = (
                "the endpoint timed out" if isinstance(error, openai.APITimeoutError) else "the endpoint is unreachable"
            )
            if not isinstance(error, openai.APITimeoutError):
                self.obstacles[body["model"]] = f"{why} ({client.base_url.host})"
            raise Deferred(why) from None
        try:
            completion = msgspec.json.decode(raw, type=_Completion)
            choice, usage = completion.choices[0], completion.usage or _Usage()
        except (msgspec.DecodeError, IndexError):
            raise Deferred("the endpoint's answer is not a chat completion") from None
        text = choice.message.content or choice.message.refusal
        failure = "the model refused" if choice.message.refusal else _STOPPED.get(choice.finish_reason or "")
        tokens = (
            usage.prompt_tokens or estimate_tokens(request),
            usage.completion_tokens or len(text or "") // 4,
        )
        return Call(request.hash, run_id, started, body, text, failure, completion.model, *tokens)


_HINTS = {
    400: " (does the model support structured replies?)",
    401: " (check OPENAI_API_KEY)",
    404: " (check the model's name and OPENAI_BASE_URL)",
}
_STOPPED = {"length": "the model's reply was cut off", "content_filter": "the model's content filter refused"}


def _why_this_request_cannot_work(status: int, message: str) -> str | None:
    """Any other refusal may be the endpoint's configuration, which a user can fix, so it is not final."""
    said = message.lower().replace("_", " ")
    if status == 413 or (status in (400, 422) and any(sign in said for sign in ("context ", "too long"))):
        return "the evidence is too long for the model; lower max_chars"
    return _STOPPED["content_filter"] if status == 400 and "content filter" in said else None


def _without_key(text: str) -> str:
    key = os.environ.get("OPENAI_API_KEY", "")
    return text.replace(key, "[key]") if len(key) >= 8 else text


def _connect() -> "OpenAI":
    from openai import OpenAI

    # The SDK backs off on 429 and 5xx, and obeys Retry-After. A local server may need no key.
    return OpenAI(api_key=os.environ.get("OPENAI_API_KEY") or "none", max_retries=RETRIES, timeout=TIMEOUT_SECONDS)


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    model: str | None = None
    usage: _Usage | None = None
