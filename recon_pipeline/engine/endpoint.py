"""One exchange with a chat completions endpoint, in any of its dialects."""

import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import msgspec

from recon_pipeline.core.records import Json, JsonObject, parse_json
from recon_pipeline.engine.cut_prompts import was_cut

if TYPE_CHECKING:
    from openai import OpenAI

RETRIES = 4
TIMEOUT_SECONDS = 180
MAX_MESSAGE = 1_000
_TOO_LONG = "the evidence is too long for the model; lower max_chars"
_FILTERED = "the model's content filter refused"
_CUT_OFF = "the model's reply was cut off"
_CUT_PROMPT = "the server read only part of the prompt; raise its context length or lower max_chars"
_REFUSALS = dict.fromkeys(
    ("context_length_exceeded", "string_above_max_length", "exceed_context_size_error", "request_too_large"), _TOO_LONG
) | dict.fromkeys(("invalid_prompt", "content_filter", "content_policy_violation"), _FILTERED)
_SET_UP = {"model_not_found", "unsupported_parameter", "unsupported_value", "invalid_json_schema"}
_STOPPED = {"length": _CUT_OFF, "model_length": _CUT_OFF, "max_tokens": _CUT_OFF, "content_filter": _FILTERED}
_HINTS = {401: " (check OPENAI_API_KEY)", 404: " (check the model's name and OPENAI_BASE_URL)"}


def address() -> str:
    """OPENAI_BASE_URL without the user, password and query, which may be credentials."""
    url = urlsplit(os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1")
    return f"{url.scheme}://{url.netloc.rpartition('@')[2].lower()}{url.path.rstrip('/')}"


def connect() -> "OpenAI":
    from openai import OpenAI

    # The SDK backs off on 429 and 5xx, and obeys Retry-After. A local server may need no key.
    return OpenAI(api_key=os.environ.get("OPENAI_API_KEY") or "none", max_retries=RETRIES, timeout=TIMEOUT_SECONDS)


@dataclass(frozen=True)
class Completion:
    text: str | None
    failure: str | None
    """Why the text is not to be used."""
    model: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True)
class Failure:
    """No completion came."""

    reason: str
    """Never quotes a run, unlike the message."""
    message: str | None = None
    status: int | None = None
    """None if nothing came back."""
    is_passing: bool = False
    """Whether the same request may work later, with nothing changed."""
    is_about_the_prompt: bool = False
    """Whether the status or code says so. Many servers give no code."""
    is_about_the_set_up: bool = False


def send(client: "OpenAI", body: JsonObject) -> Completion | Failure:
    import openai

    try:
        raw = client.chat.completions.with_raw_response.create(**body).content
    except openai.APIStatusError as error:
        return read_error(error.status_code, error.body)
    except openai.APITimeoutError:
        return Failure("the endpoint timed out", is_passing=True)
    except openai.APIConnectionError:
        return Failure(f"the endpoint is unreachable ({client.base_url.host})")
    return read_completion(raw, "\n".join(message["content"] for message in body["messages"]))


def read_error(status: int, body: Json) -> Failure:
    error = body[0] if isinstance(body, list) and body else body  # Gemini's is in a list
    error = error.get("error", error) if isinstance(error, dict) else error
    fields = error if isinstance(error, dict) else {"message": error}
    codes = [code for name in ("code", "type") if re.fullmatch(r"[A-Za-z_]{5,40}", code := str(fields.get(name)))]
    message = _without_credentials(str(fields.get("message") or fields.get("detail") or ""))[:MAX_MESSAGE] or None
    is_passing = (status in (408, 409, 429) or status >= 500) and "insufficient_quota" not in codes
    refusal = _TOO_LONG if status == 413 else next(filter(None, map(_REFUSALS.get, codes)), None)
    if refusal and not is_passing:
        return Failure(refusal, message, status, is_about_the_prompt=True)
    reason = " ".join(["the endpoint answered", str(status), *codes[:1]]) + _HINTS.get(status, "")
    is_set_up = not _SET_UP.isdisjoint(codes) or str(fields.get("param")).startswith(("model", "response_format"))
    return Failure(reason, message, status, is_passing, is_about_the_set_up=is_set_up)


def _without_credentials(text: str) -> str:
    for secret in (os.environ.get("OPENAI_API_KEY"), urlsplit(os.environ.get("OPENAI_BASE_URL", "")).password):
        if secret and len(secret) >= 8:
            text = text.replace(secret, "[key]")
    return text


def read_completion(raw: bytes, prompt: str) -> Completion | Failure:
    try:
        body = msgspec.convert(parse_json(raw), _Body)
    except (msgspec.DecodeError, UnicodeError):
        body = _Body()
    if body.error:  # a gateway that has begun to answer can no longer change its status
        code = body.error.get("code") if isinstance(body.error, dict) else None
        return read_error(code if isinstance(code, int) else 400, body.error)
    if not body.choices:
        return Failure("the endpoint's answer is not a chat completion", status=200)
    message, usage = body.choices[0].message or _Message(), body.usage or _Usage()
    stopped = _STOPPED.get((body.choices[0].finish_reason or "").partition(":")[0])
    failure = "the model refused" if message.refusal else stopped
    if was_cut(prompt, usage.tokens_read):
        failure = _CUT_PROMPT
    text = message.text or message.refusal
    tokens = usage.prompt_tokens or len(prompt) // 4, usage.completion_tokens or len(text or "") // 4
    return Completion(text, failure, body.model, *tokens)


class _Block(msgspec.Struct):
    type: str = "text"
    text: Json = None
    thought: Json = None


class _Message(msgspec.Struct):
    """Thinking that comes apart, as in `reasoning_content`, is never read: a verdict there is a draft."""

    content: str | list[_Block | str] | None = None
    refusal: str | None = None

    @property
    def text(self) -> str | None:
        if not isinstance(self.content, list):
            return self.content
        blocks = [_Block(text=block) if isinstance(block, str) else block for block in self.content]
        said = [block.text for block in blocks if block.type in ("text", "output_text") and not block.thought]
        return "".join(text for text in said if isinstance(text, str))


class _Choice(msgspec.Struct):
    message: _Message | None = None
    finish_reason: str | None = None


class _Details(msgspec.Struct):
    cached_tokens: int | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _Details | None = None
    cached_tokens: int | None = None
    prompt_cache_hit_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None

    @property
    def tokens_read(self) -> int:
        """Cached tokens are part of `prompt_tokens`, except under Anthropic's names or where the sums say otherwise."""
        if not (read := self.prompt_tokens or 0):
            return 0
        cached = (self.prompt_tokens_details or self).cached_tokens or self.prompt_cache_hit_tokens or 0
        if cached > read or (self.total_tokens or 0) >= read + cached + (self.completion_tokens or 0):
            read += cached
        return read + (self.cache_read_input_tokens or 0) + (self.cache_creation_input_tokens or 0)


class _Body(msgspec.Struct):
    choices: list[_Choice] | None = None
    model: str | None = None
    usage: _Usage | None = None
    error: Json = None
