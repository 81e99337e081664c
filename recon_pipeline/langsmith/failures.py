"""What can go wrong in a call to LangSmith, sorted by what the caller should do about it."""

from dataclasses import dataclass
from http.client import responses
from typing import Any

from recon_pipeline.core.errors import ReconError

TIMED_OUT = "timed out"


class LangSmithFailure(ReconError):
    """Never quotes a reply, because servers echo the payload that they refuse."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Unavailable(LangSmithFailure):
    """No usable answer. Try again later; a write may or may not have taken effect."""


class Denied(LangSmithFailure):
    """The key or the workspace is wrong, or lacks a permission."""


class NotFound(LangSmithFailure):
    """Not there: never made, deleted, expired, or not yet ingested."""


class Refused(LangSmithFailure):
    """This item is bad, and sending it again will not help."""


class Taken(Refused):
    """The id or name is in use, perhaps by something that was deleted."""


def may_be_one_item(failure: LangSmithFailure) -> bool:
    """Whether a request about many items could have failed for one of them, so that the rest can go singly."""
    return isinstance(failure, NotFound | Refused) or failure.status == 500


@dataclass(frozen=True, slots=True)
class Diagnosis:
    kind: type[LangSmithFailure]
    cause: str
    status: int | None = None
    transient: bool = False
    retry_after: float | None = None


def diagnose(error: Exception) -> Diagnosis | None:
    """Reads an exception from either of the SDK's two clients. None if it did not come from them."""
    from langsmith import APIConnectionError, utils

    if isinstance(error, utils.LangSmithError | APIConnectionError):
        # The hand-written client keeps the response only on the exception that it replaced.
        response = getattr(error.__context__, "response", None)
    else:
        response = getattr(error, "response", None)
    if response is not None:
        return _diagnose_response(response)
    if isinstance(error, utils.LangSmithNotFoundError):
        return Diagnosis(NotFound, "not found")
    if isinstance(error, utils.LangSmithError | APIConnectionError):
        return Diagnosis(Unavailable, _network_cause(error), transient=True)
    if isinstance(error, ValueError | TypeError | KeyError):
        return Diagnosis(Unavailable, "the reply is not in the form that LangSmith uses")
    if isinstance(error, OSError):
        # Some of the SDK's methods let the errors of `requests` through as they are.
        return Diagnosis(Unavailable, _network_cause(error), transient=True)
    return None


def _diagnose_response(response: Any) -> Diagnosis:
    status: int = response.status_code
    cause = f"HTTP {status} {responses.get(status, '')}".strip()
    if status in (401, 403):
        if "org_scoped_key_requires_workspace" in response.text:
            return Diagnosis(Denied, "the key spans workspaces, so set LANGSMITH_WORKSPACE_ID", status)
        return Diagnosis(Denied, f"{cause}; check LANGSMITH_API_KEY, its workspace and its region", status)
    if status in (408, 425, 429) or status >= 500:
        if status == 429:
            cause += "; the key's rate limit or the workspace's quota is spent"
        seconds = response.headers.get("Retry-After", "")
        return Diagnosis(Unavailable, cause, status, True, float(seconds) if seconds.isdecimal() else None)
    kind = {404: NotFound, 409: Taken}.get(status, Refused) if status >= 400 else Unavailable
    return Diagnosis(kind, cause, status)


def _network_cause(error: BaseException) -> str:
    """The operating system's own words, which are at the bottom of the chain and hold no payload."""
    cause = "no reply"
    link: BaseException | None = error
    while link is not None:
        if isinstance(link, TimeoutError):
            return TIMED_OUT
        if isinstance(link, OSError) and isinstance(link.errno, int) and link.strerror:
            cause = link.strerror
        link = link.__cause__ or link.__context__
    return cause
