"""Where LangSmith is, and the one way of calling it: paced, with bounded retries, short errors and no log noise."""

import logging
import os
import re
import threading
import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import urlsplit

import msgspec

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import JsonObject
from recon_pipeline.langsmith import pacing
from recon_pipeline.langsmith.failures import (
    TIMED_OUT,
    Denied,
    Diagnosis,
    NotFound,
    Refused,
    Taken,
    Unavailable,
    diagnose,
)
from recon_pipeline.langsmith.values import as_uuid

if TYPE_CHECKING:
    from langsmith import Client, Langsmith

__all__ = ["Connection", "Denied", "NotFound", "Refused", "Taken", "Unavailable"]

T = TypeVar("T")

DEFAULT_ENDPOINT = "https://api.smith.langchain.com"
CONNECT_SECONDS = 3
READ_SECONDS = 60
PAUSES = (0.0, 0.1, 0.4, 1.0, 2.0)
MAX_RETRY_AFTER = 30
LONGEST_RATE_LIMIT_PAUSE = 15
RATE_LIMIT_PATIENCE = 135
"""Seconds: over two of LangSmith's windows. A 429 that outlasts them is an hourly or monthly quota."""

_calling: ContextVar[bool] = ContextVar("calling_langsmith", default=False)
# The SDK logs failures with their tracebacks and payloads. Only our own calls are silenced, so that
# an application traced in this process still hears of its own.
logging.getLogger("langsmith.client").addFilter(lambda _: not _calling.get())


class Connection:
    """Safe to share between threads. Makes no request until it is first used."""

    def __init__(
        self, endpoint: str, api_key: str, workspace_id: str | None = None, pauses: Sequence[float] = PAUSES
    ) -> None:
        if not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[\w./~%-]*)?", endpoint):
            raise ReconError(f"LANGSMITH_ENDPOINT must be an address such as {DEFAULT_ENDPOINT}.")
        if not re.fullmatch(r"[!-~]+", api_key):
            raise Denied("LANGSMITH_API_KEY holds a space or another character that no key has.")
        if workspace_id and not as_uuid(workspace_id):
            raise ReconError("LANGSMITH_WORKSPACE_ID must be the workspace's id (a UUID), not its name.")
        self.endpoint = re.sub(r"(?<!/)(/api)?(/v1)?/*$", "", endpoint)
        self._api_key = api_key
        self._workspace_id = workspace_id
        self._pauses = pauses
        self._pacer = pacing.pacer_of(self.endpoint, api_key)
        self._lock = threading.Lock()
        self._clients: tuple[Client, Langsmith] | None = None

    @classmethod
    def from_environment(cls) -> Self:
        if not (api_key := setting("API_KEY")):
            raise Denied("LANGSMITH_API_KEY is not set. Set it, or leave `langsmith:` out of the settings.")
        return cls(setting("ENDPOINT") or DEFAULT_ENDPOINT, api_key, setting("WORKSPACE_ID"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            for client in self._clients or ():
                client.close()
            self._clients = None

    @property
    def client(self) -> "Client":
        """The SDK's hand-written client, for this package's use inside `call`."""
        return self._open()[0]

    @property
    def api(self) -> "Langsmith":
        """The SDK's generated client, for this package's use inside `call`."""
        return self._open()[1]

    def call(self, action: str, attempt: Callable[[], T]) -> T:
        """Runs `attempt` until it works or is hopeless, so it must be safe to run after a lost reply."""
        failures: list[Diagnosis] = []
        limited: list[float] = []
        while True:
            token = _calling.set(True)
            try:
                return attempt()
            except Exception as error:
                if (diagnosis := diagnose(error)) is None:
                    raise
            finally:
                _calling.reset(token)
            if diagnosis.status == 429:
                if not _wait_out(diagnosis, limited):
                    break
                continue
            if (pause := self._pause(diagnosis, len(failures))) is None:
                break
            failures.append(diagnosis)
            time.sleep(pause)
        if diagnosis.transient and diagnosis.status != 429:
            # A 500 may be about this very item, which another failure on the last attempt must not hide.
            diagnosis = next((failure for failure in failures if failure.status == 500), diagnosis)
        # Raised out here so that the SDK's exception, payload and all, is not chained to ours.
        raise diagnosis.kind(self.message(action, diagnosis.cause), diagnosis.status)

    def message(self, action: str, cause: str) -> str:
        return f"LangSmith at {self.endpoint}: cannot {action}: {cause}."

    def too_old(self, action: str, needed: str) -> Unavailable:
        """For a 404 about something that is known to be there."""
        cause = f"the server lacks the route for it, and recon needs LangSmith {needed} or later"
        return Unavailable(self.message(action, cause))

    def _pause(self, diagnosis: Diagnosis, retries: int) -> float | None:
        if not diagnosis.transient or retries == len(self._pauses):
            return None
        if diagnosis.cause == TIMED_OUT and retries:
            return None
        if diagnosis.retry_after is not None:
            return diagnosis.retry_after if diagnosis.retry_after <= MAX_RETRY_AFTER else None
        return self._pauses[retries]

    def _open(self) -> "tuple[Client, Langsmith]":
        with self._lock:
            if self._clients is None:
                api = self._generated_client()
                try:
                    self._clients = self._handwritten_client(self._server_info(api)), api
                except ReconError:
                    api.close()
                    raise
            return self._clients

    def _generated_client(self) -> "Langsmith":
        from langsmith import DefaultHttpxClient, Langsmith, Timeout

        def pace(request: Any) -> None:
            self._pacer.wait_for_turn(request.method, request.url.path)

        return Langsmith(
            base_url=self.endpoint,
            api_key=self._api_key,
            tenant_id=self._workspace_id,
            max_retries=0,
            timeout=Timeout(READ_SECONDS, connect=CONNECT_SECONDS),
            # A redirect would carry the key elsewhere, and turn a write into a read that succeeds.
            http_client=DefaultHttpxClient(follow_redirects=False, event_hooks={"request": [pace]}),
        )

    def _server_info(self, api: "Langsmith") -> JsonObject:
        """Fetched here, because the SDK takes one failed attempt to mean a server with no features."""
        request = api.info.with_raw_response.list
        try:
            return self.call("connect", lambda: msgspec.convert(request().json(), JsonObject))
        except (NotFound, Refused) as failure:
            # A wrong address must not read as an expired run or a bad item.
            raise Unavailable(f"{failure} Check LANGSMITH_ENDPOINT.") from None

    def _handwritten_client(self, info: JsonObject) -> "Client":
        from langsmith import Client
        from requests import Response, Session
        from urllib3 import Retry

        pacer = self._pacer

        class PacedSession(Session):
            def send(self, request: Any, **options: Any) -> Response:
                pacer.wait_for_turn(request.method, urlsplit(request.url).path)
                return super().send(request, **options)

        return Client(
            api_url=f"{self.endpoint}/api/v1",
            api_key=self._api_key,
            workspace_id=self._workspace_id or "",
            info=info,
            session=PacedSession(),
            retry_config=Retry(total=0, raise_on_status=False),
            timeout_ms=(CONNECT_SECONDS * 1000, READ_SECONDS * 1000),
            # Batching hides failed writes, and sampling drops feedback.
            auto_batch_tracing=False,
            tracing_sampling_rate=1.0,
            tracing_mode="langsmith",
        )


def _wait_out(diagnosis: Diagnosis, waited: list[float]) -> bool:
    """Waits before another attempt after a 429, and adds that to `waited`. False if it is hopeless."""
    pause = max(diagnosis.retry_after or 0, min(2 ** len(waited) / 4, LONGEST_RATE_LIMIT_PAUSE))
    if sum(waited) + pause > RATE_LIMIT_PATIENCE:
        return False
    waited.append(pause)
    pacing.clock.wait_until(pacing.clock.now() + pause)
    return True


def setting(name: str) -> str | None:
    values = (os.environ.get(f"{prefix}_{name}", "") for prefix in ("LANGSMITH", "LANGCHAIN"))
    return next(filter(None, (value.strip().strip("\"'") for value in values)), None)
