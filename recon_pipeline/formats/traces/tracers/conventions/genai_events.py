"""The events in which OpenTelemetry's conventions for generative AI carry messages, on a span or in a log."""

from recon_pipeline.core.records import Json, JsonObject
from recon_pipeline.formats.traces.tracers.chat import chat_messages
from recon_pipeline.formats.traces.tracers.conventions import genai
from recon_pipeline.formats.traces.tracers.steps import Step
from recon_pipeline.formats.traces.tracers.values import as_object

_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_WHOLE_CALLS = ("gen_ai.client.inference.operation.details", "gen_ai.content.prompt", "gen_ai.content.completion")


def read_event(name: Json, attributes: JsonObject, body: Json) -> Step | None:
    """None for any other event, and for one whose content was not recorded."""
    name = str(name or attributes.get("event.name") or attributes.get("otel.event.name"))
    if not name.startswith("gen_ai."):
        return None
    said = as_object(body) or as_object(attributes.get("gen_ai.event.content")) or attributes
    step = Step()
    if name in _WHOLE_CALLS:
        call = genai.read(attributes | said)
        step.prompt, step.reply = call.prompt, call.reply
    elif name in _ROLES:
        # Gemini's instrumentation gives a whole message as the content.
        inner = said.get("content")
        step.prompt = _message(inner if isinstance(inner, dict) and "parts" in inner else said, _ROLES[name])
    elif name == "gen_ai.choice" and not said.get("index"):
        message = said.get("message", said.get("content"))
        is_whole = isinstance(message, dict) or as_object(message).keys() & {"role", "content", "tool_calls"}
        beside = {part: said[part] for part in ("finish_reason", "tool_calls") if part in said}
        step.reply = _message(beside | (as_object(message) if is_whole else {"content": message}), "assistant")
    return step if step.prompt or step.reply else None


def _message(said: JsonObject, role: str) -> list[JsonObject] | None:
    is_recorded = any(said.get(part) is not None for part in ("content", "parts", "tool_calls"))
    return chat_messages(said, role) if is_recorded else None
