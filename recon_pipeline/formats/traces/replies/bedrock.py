"""The Converse API."""

from recon_pipeline.core.records import Json
from recon_pipeline.formats.traces.messages import Message, as_message, stop_of
from recon_pipeline.formats.traces.replies.plain import at, joined, last_stop, stopped, streamed


def read(value: Json) -> list[Message] | None:
    match value:
        case {"output": {"message": dict(message)}} if stop_of(value):
            return stopped(as_message(message), stop_of(value))
        case [{"messageStart": _}, *_]:
            has_calls = any(at(event, "contentBlockStart", "start", "toolUse") for event in value)
            text = joined(value, "contentBlockDelta", "delta", "text")
            return streamed(text, last_stop(value, "messageStop"), has_calls)
    return None
