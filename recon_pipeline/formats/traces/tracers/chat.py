"""A model call's messages, in whichever form a tracer kept them, as OpenAI's chat messages without reasoning."""

from recon_pipeline.core.records import Json, JsonObject
from recon_pipeline.formats.traces.documents import as_text
from recon_pipeline.formats.traces.tracers.values import as_list, as_object, decoded

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system", "function": "tool"}
_SAID = frozenset({"content", "parts", "tool_calls", "function_call", "refusal"})
_TEXTS = (None, "text", "input_text", "output_text", "refusal")
_CALLS = ("tool_call", "tool_use", "tool-call", "function_call", "function")
_RESULTS = ("tool_call_response", "tool_result", "tool-result", "function_call_output")
_BARE_ITEMS = ("function_call", "function_call_output", "reasoning")
_BLOCKS = (*_TEXTS[1:], *_CALLS, *_RESULTS, "image", "image_url", "thinking", "reasoning")
_UNTYPED_CALLS = ("function_call", "functionCall", "toolUse")
_UNTYPED_RESULTS = ("function_response", "functionResponse", "toolResult")


def prompt_messages(request: Json) -> list[JsonObject] | None:
    """None if the request is in no known form."""
    if isinstance(request, str):
        return [{"role": "user", "content": request}]
    if not isinstance(request, dict) or "role" in request:
        return _messages(request, "user")
    listed = _first(request, "messages", "contents", "input")
    return _messages(listed, "user") if isinstance(listed, list) else None


def reply_messages(response: Json) -> list[JsonObject] | None:
    """None if the response is in no known form."""
    if isinstance(response, str):
        return [{"role": "assistant", "content": response}]
    if not isinstance(response, dict) or "role" in response:
        return _messages(response, "assistant")
    if choices := as_list(response.get("choices") or response.get("candidates")):
        return reply_messages(as_object(choices[0]))
    ended = _first(response, "finish_reason", "finishReason")
    if response.get("object") == "response":
        found = _messages(response.get("output"), "assistant")
        ended = "length" if response.get("status") == "incomplete" else None
    elif isinstance(message := _first(response, "message", "content"), dict):
        found = _messages(message, "assistant")
    else:
        return None
    return [*found[:-1], found[-1] | {"finish_reason": finish_reason(ended)}] if found and ended else found


def is_message(item: Json) -> bool:
    """An extracted record may have a `role` too."""
    if not isinstance(item, dict) or "role" not in item:
        return isinstance(item, dict) and item.get("type") in _BARE_ITEMS
    return not _SAID.isdisjoint(item) or item.keys() <= {"role", "finish_reason"}


def finish_reason(reason: Json) -> str:
    return "length" if (text := str(reason).lower()) in ("max_tokens", "max_output_tokens") else text


def _messages(value: Json, role: str) -> list[JsonObject] | None:
    items = value if isinstance(value, list) else [value]
    if not any(map(is_message, items)):
        return None
    found = [message for item in items if is_message(item) for message in chat_messages(item, role)]
    return found or [{"role": role, "content": ""}]


def chat_messages(item: JsonObject, default_role: str) -> list[JsonObject]:
    """Several, where one message holds the results of tools."""
    if "role" not in item and item.get("type") in _BARE_ITEMS:
        return [] if item["type"] == "reasoning" else chat_messages({"parts": [item]}, "assistant")
    role = str(item.get("role") or default_role).lower()
    role, content = _ROLES.get(role, role), _first(item, "parts", "content", "refusal")
    parts = _parts(content)
    results = [result for part in parts if (result := _result(part))]
    if role == "tool" and not results:
        if isinstance(content, dict) and content.get("type") == "function":
            return []  # Langfuse lists the definitions of tools among the messages.
        text = "".join(map(_text, parts)) or ("" if content is None else as_text(content))
        return [{"role": role, "content": text, "tool_call_id": _first(item, "tool_call_id", "id")}]
    message: JsonObject = {"role": role, "content": "".join(map(_text, parts))}
    listed = as_list(item.get("tool_calls") or as_object(item.get("additional_kwargs")).get("tool_calls"))
    calls = [call for part in [*parts, {"function_call": item.get("function_call")}] if (call := _call_in(part))]
    if calls := [_call(call) for call in listed if isinstance(call, dict)] or calls:
        message["tool_calls"] = calls
    if ended := _first(item, "finish_reason", "stop_reason"):
        message["finish_reason"] = finish_reason(ended)
    return results + [message] * bool(message["content"] or calls or not results)


def _parts(content: Json) -> list[JsonObject]:
    # Blocks may have been written as JSON text. An answer that merely is JSON stays as it was written.
    if isinstance(content, str) and content.startswith("[{") and (blocks := as_list(content)):
        content = blocks if all(map(_is_block, blocks)) else content
    if isinstance(content, list) and (not content or any(map(_is_block, content))):
        return [part if isinstance(part, dict) else {"text": part} for part in content]
    return [] if content is None else [{"text": as_text(content)}]


def _is_block(part: Json) -> bool:
    if not isinstance(part, dict):
        return False
    if "type" in part:
        return part["type"] in (*_BLOCKS, "blob", "uri", "file")
    return part.keys() == {"text"} or any(name in part for name in (*_UNTYPED_CALLS, *_UNTYPED_RESULTS, "thought"))


def _text(part: JsonObject) -> str:
    text = _first(part, "text", "content", "refusal")
    return as_text(text) if text is not None and part.get("type") in _TEXTS and not part.get("thought") else ""


def _call_in(part: JsonObject) -> JsonObject | None:
    call = part if part.get("type") in _CALLS else _first(part, *_UNTYPED_CALLS)
    return _call(call) if isinstance(call, dict) else None


def _call(call: JsonObject) -> JsonObject:
    function = as_object(call.get("function")) or call
    arguments = _first(function, "arguments", "args", "input")
    return {
        "id": _first(call, "call_id", "toolCallId", "toolUseId", "id"),
        "type": "function",
        "function": {
            "name": _first(function, "name", "toolName"),
            "arguments": "{}" if arguments is None else as_text(arguments),
        },
    }


def _result(part: JsonObject) -> JsonObject | None:
    result = part if part.get("type") in _RESULTS else _first(part, *_UNTYPED_RESULTS)
    if not isinstance(result, dict):
        return None
    output = _first(result, "response", "result", "output", "content")
    message = {
        "role": "tool",
        "content": "".join(map(_text, _parts(decoded(output)))),
        "tool_call_id": _first(result, "call_id", "tool_use_id", "toolCallId", "toolUseId", "id"),
    }
    return message | ({"status": "error"} if result.get("is_error") or result.get("status") == "error" else {})


def _first(holder: JsonObject, *names: str) -> Json:
    return next((holder[name] for name in names if holder.get(name) is not None), None)
