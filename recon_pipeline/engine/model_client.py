"""Calls to a judge model: concurrent, within a budget, and never the same one twice."""

import os
import threading
import time
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import msgspec

from recon_pipeline.config.settings import JudgeSettings
from recon_pipeline.core.records import JsonObject, Problem, parse_json
from recon_pipeline.engine.attempts import Attempts
from recon_pipeline.engine.endpoint import Completion, Failure, address, connect, send
from recon_pipeline.engine.prompts import build_request
from recon_pipeline.engine.tasks import Reply, Request

if TYPE_CHECKING:
    from openai import OpenAI

FAILURES_BEFORE_A_TEST = 3
MAX_FAILURES_IN_A_ROW = 50
"""Even if the model passes its test, which may only show that it is too slow or too limited for real work."""
CAP_REACHED = "the daily cap on model calls or tokens is reached"
REPLY_TOKENS = 300
# Reasoning models refuse `max_tokens`, and their thinking counts towards this.
REPLY_LIMIT = {"max_completion_tokens": 16_000}
_OK = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"], "additionalProperties": False}


class Call(msgspec.Struct, frozen=True):
    """A finished exchange. After a `failure`, only `recon rejudge` asks again."""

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

    def __init__(self, reason: str | None, message: str | None = None) -> None:
        super().__init__(reason)
        self.message = message
        """The provider's, which may quote the run."""


class ModelClient:
    def __init__(self, limits: JudgeSettings, log: CallLog, most_calls: float = inf) -> None:
        """`most_calls` is a cap for this client alone, beside the day's."""
        self._limits, self._log, self._calls_left = limits, log, most_calls
        self._client: OpenAI | None = None
        self._lock = threading.Lock()
        self._calls = self._tokens = 0
        self._attempts = Attempts(address(), log.replies)
        self._failures: dict[str, int] = {}
        self._refuses_limit: set[str] = set()
        self._testing = threading.Lock()
        self._worked_at: dict[str, float] = {}
        self._stopped: dict[str, Deferred] = {}
        self.obstacles: dict[str, str] = {}
        """For each model that is not called any more in this job, why."""
        self.cap_reached = False
        self.calls_made = 0

    @property
    def problems(self) -> list[Problem]:
        return [
            Problem(f"judge model {model}", f"{why}; its checks are deferred") for model, why in self.obstacles.items()
        ]

    def latest_answers(
        self, requests: Mapping[Request, str], again: Collection[Request]
    ) -> dict[str, Reply | Deferred]:
        """As `answer`, but from this endpoint only, and asking for those in `again` if their reply is unusable."""
        chosen = self._attempts.choose(requests, again)
        new = self.answer({one: requests[request] for request, one in chosen.items() if isinstance(one, Request)})
        return {request.hash: new[one.hash] if isinstance(one, Request) else one for request, one in chosen.items()}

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
        if self._calls >= self._limits.daily_calls or too_many_tokens or self._calls_left < 1:
            self.cap_reached = True
            return False
        self._calls, self._tokens = self._calls + 1, self._tokens + expected
        self._calls_left -= 1
        return True

    def _try(self, request: Request, run_id: str) -> Reply | Deferred:
        body = parse_json(request.body)
        model, expected = body["model"], expected_tokens(request)
        with self._lock:
            if not os.environ.get("OPENAI_API_KEY") and not os.environ.get("OPENAI_BASE_URL"):
                self._stop(model, Failure("OPENAI_API_KEY is not set"))
            if model in self._stopped:
                return self._stopped[model]
            if not self._reserve(request):
                return Deferred(CAP_REACHED)
            client = self._client = self._client or connect()
        started = self._log.now()
        sent, got = self._send(client, body)
        if isinstance(got, Failure):
            if not self._is_final(client, model, got):
                with self._lock:
                    self._calls, self._tokens = self._calls - 1, self._tokens - expected
                    self._calls_left += 1
                return Deferred(got.reason, got.message)
            got = Completion(got.message, got.reason)
        tokens = got.input_tokens, got.output_tokens
        self._log.keep(call := Call(request.hash, run_id, started, sent, got.text, got.failure, got.model, *tokens))
        with self._lock:
            self._tokens += sum(tokens) - expected
            self._failures[model] = 0
            self.calls_made += 1
        return call.reply()

    def _send(self, client: "OpenAI", body: JsonObject) -> tuple[JsonObject, Completion | Failure]:
        """What was sent last, and what came of it. Some servers do not know the limit, or have no room for it."""
        if body["model"] not in self._refuses_limit:
            got = send(client, body | REPLY_LIMIT)
            if isinstance(got, Completion) or got.is_about_the_prompt or got.status not in (400, 422):
                return body | REPLY_LIMIT, got
        if isinstance(got := send(client, body), Completion):
            self._refuses_limit.add(body["model"])
        return body, got

    def _is_final(self, client: "OpenAI", model: str, failure: Failure) -> bool:
        """Whether the fault lies with this request alone. Where it lies with the endpoint, the model is stopped."""
        if failure.is_about_the_prompt:
            return True
        if failure.status in (200, 400, 403, 422) and not failure.is_about_the_set_up:
            return self._works(client, model)
        with self._lock:
            in_a_row = self._failures[model] = self._failures.get(model, 0) + 1
        if failure.is_passing and in_a_row < FAILURES_BEFORE_A_TEST:
            return False
        if failure.status is None or in_a_row >= MAX_FAILURES_IN_A_ROW:
            self._stop(model, Failure(failure.reason))
        else:
            self._works(client, model)
        return False

    def _works(self, client: "OpenAI", model: str) -> bool:
        """Whether the model answers a request with no run in it. If not, the message about that is safe to show."""
        failed_at = time.monotonic()
        with self._testing:
            # An earlier success shows nothing: credit can run out in the middle of a job.
            if model not in self._stopped and self._worked_at.get(model, 0) < failed_at:
                asked_at, test = time.monotonic(), build_request(model, "Say ok.", {"text": "ok"}, _OK)
                if isinstance(got := self._send(client, parse_json(test.body))[1], Failure):
                    self._stop(model, got)
                else:
                    self._worked_at[model] = asked_at
            return model not in self._stopped

    def _stop(self, model: str, failure: Failure) -> None:
        """The failure must not be of a run's request if it has a message, which goes into the job's report."""
        self._stopped.setdefault(model, Deferred(failure.reason, failure.message))
        said = f': "{" ".join(failure.message.split())}"' if failure.message else ""
        self.obstacles.setdefault(model, failure.reason + said)
