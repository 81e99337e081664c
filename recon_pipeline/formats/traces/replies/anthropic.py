"""A stream of the Messages API's events. A whole reply is a plain message."""

from recon_pipeline.core.records import Json
from recon_pipeline.formats.traces.messages import Message
from recon_pipeline.formats.traces.replies.plain import at, joined, last_stop, streamed


def read(value: Json) -> list[Message] | None:
    match value:
        case [{"type": "message_start"}, *_]:
            has_calls = any(str(at(event, "content_block", "type")).endswith("tool_use") for event in value)
            return streamed(joined(value, "delta", "text"), last_stop(value, "delta"), has_calls)
    return None
