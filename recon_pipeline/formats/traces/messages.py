"""Chat messages as frameworks and providers write them, in one form."""

from dataclasses import dataclass, field

import msgspec

from recon_pipeline.core.records import Json, JsonObject
from recon_pipeline.core.thinking import without_thinking
from recon_pipeline.formats.traces.blocks import HOSTED_ITEMS, Call, Result, as_call, as_result, read_content
from recon_pipeline.formats.traces.documents import as_text

_ROLES = {
    **dict.fromkeys(("user", "human", "humanmessage"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "aimessage", "aimessagechunk"), "assistant"),
    **dict.fromkeys(("system", "developer", "systemmessage"), "system"),
    **dict.fromkeys(("tool", "function", "toolmessage"), "tool"),
}
_WRAPPERS = ("messages", "message", "input", "contents")
STOP_FIELDS = ("finish_reason", "stop_reason", "stopReason", "finishReason", "done_reason")


@dataclass(slots=True)
class Message:
    role: str
    content: Json
    text: str
    calls: list[Call] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    documents: list[JsonObject] = field(default_factory=list)
    stop: str | None = None
    """Why the model stopped, in the provider's word."""
    has_unread: bool = False

    @property
    def own_calls(self) -> list[Call]:
        """Those that the application is to make."""
        return [call for call in self.calls if not call.is_hosted]

    @property
    def is_question(self) -> bool:
        """Some providers send tool results under the user's role."""
        return self.role == "user" and (bool(self.text) or not self.results)

    def plain(self) -> JsonObject:
        """In OpenAI's form, without the ids and usage figures that differ from run to run."""
        plain = {"role": self.role, "content": self.content}
        if calls := self.own_calls:
            plain["tool_calls"] = [
                {"id": call.id, "type": "function", "function": _as_function(call)} for call in calls
            ]
        if self.role == "tool" and self.results:
            plain["tool_call_id"] = self.results[0].call_id
        return plain

    def as_text(self) -> list[JsonObject]:
        """Likewise, with only text. A tool's result is never taken for what the user said."""
        results = [
            {"role": "tool", "content": as_text(result.output), "tool_call_id": result.call_id}
            for result in (() if self.role == "assistant" else self.results)
        ]
        is_only_results = self.role == "tool" or (results and not self.text)
        return results if is_only_results else [*results, self.plain() | {"content": self.text}]


def _as_function(call: Call) -> JsonObject:
    return {"name": call.name, "arguments": msgspec.json.encode(call.args).decode()}


def said(role: str, text: str, stop: str | None = None) -> Message:
    return _message(role, {"content": text, "finish_reason": stop})


def stop_of(value: Json) -> str | None:
    if not isinstance(value, dict):
        return None
    if value.get("status") in ("incomplete", "failed", "cancelled"):
        details = value.get("incomplete_details")
        return str((isinstance(details, dict) and details.get("reason")) or value["status"])
    return next((str(value[name]) for name in STOP_FIELDS if value.get(name)), None)


def find_messages(value: Json) -> list[Message]:
    """The conversation in a run's inputs or a graph's state, or [] if they do not hold one."""
    if message := as_message(value):
        return [message]
    if isinstance(value, list):
        return [message for item in value for message in find_messages(item)]
    if not isinstance(value, dict):
        return []
    for name in _WRAPPERS:
        if not (held := value.get(name)):
            continue
        if isinstance(held, dict | list) and (messages := find_messages(held)):
            return messages
        # LangGraph and Gemini take bare text for a user's message.
        if name in ("messages", "contents"):
            texts = held if isinstance(held, list) else [held]
            return [said("user", text) for text in texts if isinstance(text, str)]
    return []


def as_message(value: Json) -> Message | None:
    if isinstance(value, dict) and "role" not in value and "type" not in value and "lc" not in value:
        return None
    match value:
        case ["user" | "human" | "assistant" | "ai" | "system" as role, content]:
            return as_message({"role": role, "content": content})
        case {"lc": _, "kwargs": dict(fields), "id": [*_, kind]} | {"type": kind, "data": {"content": _} as fields}:
            return as_message({"type": kind, **fields})
        case {"type": str(kind), "call_id": call_id} if kind.endswith("call_output"):
            return _message("tool", {"content": value.get("output"), "tool_call_id": call_id})
        case {"type": str(kind)} if kind in HOSTED_ITEMS or (kind.endswith("_call") and "call_id" in value):
            message = _message("assistant", {"content": [value]})
            message.content = None
            return message
        case {"content": _} | {"tool_calls": _} | {"parts": _} | {"function_call": _}:
            role = _ROLES.get(str(value.get("role") or value.get("type")).lower())
            return _message(role, value) if role else None
        case {"role": "assistant" | "model"} if stop_of(value):
            return _message("assistant", value)
    return None


def _message(role: str, value: JsonObject) -> Message:
    content = value.get("content") or value.get("parts") or value.get("refusal")
    if role == "tool":
        result = as_result(value.get("tool_call_id"), content, value.get("status") == "error")
        return Message(role, content, result.output if isinstance(result.output, str) else "", results=[result])
    extras = _object(value.get("additional_kwargs"))
    found, beside = read_content(content), read_content(extras.get("tool_outputs"))
    if role == "assistant":
        spoken = extras.get("refusal") or _object(value.get("audio")).get("transcript") or ""
        text = without_thinking("".join(found.texts)) or str(spoken)
    else:
        text = "\n".join(filter(str.strip, found.texts))
    return Message(
        role,
        content,
        text if text.strip() else "",
        beside.calls + _calls(value, extras, found.calls),
        beside.results + found.results,
        found.documents,
        stop_of(value) or stop_of(value.get("response_metadata")),
        found.has_unread,
    )


def _calls(message: JsonObject, extras: JsonObject, in_blocks: list[Call]) -> list[Call]:
    """LangChain lists a call beside the block that holds it, and apart if its arguments do not parse."""
    listed = [as_call(call) for call in _objects(message.get("tool_calls"))]
    for call in _objects(message.get("invalid_tool_calls")):
        listed.append(
            Call(call.get("id"), call.get("name"), call.get("args") or "", error="its arguments do not parse")
        )
    listed = listed or [
        as_call(call) for call in _objects([message.get("function_call") or extras.get("function_call")])
    ]
    return [call for call in in_blocks if call.is_hosted or not listed] + listed


def _object(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {}


def _objects(value: Json) -> list[JsonObject]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
