"""Chat messages as LangChain, LangGraph and the model providers' SDKs write them, in one form."""

from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from recon_pipeline.core.records import Json, JsonObject, parse_json

_ROLES = {
    **dict.fromkeys(("user", "human", "humanmessage"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "aimessage", "aimessagechunk"), "assistant"),
    **dict.fromkeys(("system", "developer", "systemmessage"), "system"),
    **dict.fromkeys(("tool", "function", "toolmessage"), "tool"),
}
_TEXT_BLOCKS = ("text", "input_text", "output_text", "refusal")
_WRAPPERS = ("messages", "message", "output", "input")


@dataclass(frozen=True)
class Message:
    role: str
    content: Json
    text: str
    calls: list[JsonObject] = field(default_factory=list)
    """Tool calls asked for: id, name and args."""
    results: list[JsonObject] = field(default_factory=list)
    """Tool results carried: id, output and error."""

    def plain(self) -> JsonObject:
        """In OpenAI's form, without the ids and usage figures that differ from run to run."""
        plain = {"role": self.role, "content": self.content}
        if self.calls:
            plain["tool_calls"] = [
                {"id": call["id"], "type": "function", "function": _as_function(call)} for call in self.calls
            ]
        if self.role == "tool" and self.results:
            plain["tool_call_id"] = self.results[0]["id"]
        return plain


def _as_function(call: JsonObject) -> JsonObject:
    return {"name": call["name"], "arguments": msgspec.json.encode(call["args"]).decode()}


def find_messages(value: Json) -> list[Message]:
    """The conversation in a run's inputs or outputs, or [] if they do not hold one."""
    if message := as_message(value):
        return [message]
    if isinstance(value, list):
        found = [find_messages(item) for item in value]
        return [message for messages in found for message in messages]
    if not isinstance(value, dict):
        return []
    for alternatives in ("choices", "generations"):
        first = value.get(alternatives)
        while isinstance(first, list) and first:
            first = first[0]
        if isinstance(first, dict) and isinstance(first.get("text", ""), str):
            if messages := find_messages(first.get("message")):
                return messages
            if "text" in first:
                return [Message("assistant", first["text"], first["text"])]
    for name in _WRAPPERS:
        if isinstance(value.get(name), dict | list) and (messages := find_messages(value[name])):
            return messages
    return []


def as_message(value: Json) -> Message | None:
    if isinstance(value, list):
        is_pair = len(value) == 2 and value[0] in ("user", "human", "assistant", "ai", "system")
        return as_message({"role": value[0], "content": value[1]}) if is_pair else None
    if not isinstance(value, dict):
        return None
    if "lc" in value and isinstance(value.get("kwargs"), dict) and isinstance(value.get("id"), list):
        return as_message({"type": "".join(map(str, value["id"][-1:])), **value["kwargs"]})
    if value.get("type") == "function_call" and "call_id" in value:
        return Message("assistant", None, "", [_call({**value, "id": value["call_id"]})])
    if value.get("type") == "function_call_output":
        return as_message({"role": "tool", "content": value.get("output"), "tool_call_id": value.get("call_id")})
    if "content" not in value and "tool_calls" not in value:
        return None
    role = _ROLES.get(str(value.get("role") or value.get("type")).lower())
    return _message(role, value) if role else None


def _message(role: str, value: JsonObject) -> Message:
    content = value.get("content") or value.get("refusal")
    blocks = _objects(content)
    asked = _objects(value.get("tool_calls")) or [block for block in blocks if block.get("type") == "tool_use"]
    results = [
        _result(block.get("tool_use_id"), block.get("content"), bool(block.get("is_error")))
        for block in blocks
        if block.get("type") == "tool_result"
    ]
    if role == "tool":
        results = [_result(value.get("tool_call_id"), content, value.get("status") == "error")]
    return Message(role, content, _text(content), [_call(call) for call in asked], results)


def _objects(value: Json) -> list[JsonObject]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _text(content: Json) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    if isinstance(content, dict) and content.get("type") in _TEXT_BLOCKS:
        content = content.get("text") or content.get("refusal")
    return content if isinstance(content, str) and content.strip() else ""


def _result(call_id: Json, content: Json, failed: bool) -> JsonObject:
    output = _text(content) or content
    return {"id": call_id, "output": output, "error": str(output or "the tool failed") if failed else None}


def _call(call: JsonObject) -> JsonObject:
    function = call["function"] if isinstance(call.get("function"), dict) else call
    args: Json = next((function[name] for name in ("args", "arguments", "input") if name in function), {})
    if isinstance(args, str):
        # What does not parse stays text, for a check on arguments to find fault with.
        with suppress(msgspec.DecodeError, RecursionError):
            args = parse_json(args)
    return {"id": call.get("id"), "name": function.get("name"), "args": args}
