"""Chat Completions, which most other servers also speak, and the Responses API."""

from recon_pipeline.core.records import Json, JsonObject
from recon_pipeline.formats.traces.messages import Message, as_message, find_messages, said, stop_of
from recon_pipeline.formats.traces.replies.plain import at, joined, last_stop, stopped, streamed


def read(value: Json) -> list[Message] | None:
    match value:
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            return stopped(as_message({"role": "assistant", "content": None} | message), stop_of(choice))
        # A quiz has choices with a text too.
        case {"choices": [{"text": str(text)} as choice, *_]} if "finish_reason" in choice or "model" in value:
            return [said("assistant", text, stop_of(choice))]
        case {"choices": [], "model": _}:
            return [said("assistant", "")]
        case {"object": "response"}:
            return _response(value)
        case {"output": list(items)} if "id" in value and find_messages(items):
            return _response(value)
        case [{"type": "reasoning"}, *_]:
            return _response({"output": value})
        case [*_, {"type": str(event), "response": dict(response)}] if event.startswith("response."):
            return _response(response)
        case [{"choices": list()}, *_] if any(at(piece, "choices", 0, "delta") for piece in value):
            has_calls = any(at(piece, "choices", 0, "delta", "tool_calls") for piece in value)
            return streamed(joined(value, "choices", 0, "delta", "content"), last_stop(value, "choices", 0), has_calls)
    return None


def _response(response: JsonObject) -> list[Message]:
    messages = find_messages(response.get("output")) or [said("assistant", "")]
    messages[-1].stop = stop_of(response) or messages[-1].stop
    # A background response is returned before it is written, and an MCP call may wait for approval.
    waits = at(response, "output", -1, "type") == "mcp_approval_request"
    if waits or response.get("status") in ("queued", "in_progress"):
        messages.append(Message("assistant", None, "", stop="paused"))
    return messages
