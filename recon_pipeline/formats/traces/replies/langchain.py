"""A chat model's `generations`, and a list of message chunks. A whole message is a plain one."""

from recon_pipeline.core.records import Json
from recon_pipeline.formats.traces.blocks import read_content
from recon_pipeline.formats.traces.messages import Message, as_message, said, stop_of
from recon_pipeline.formats.traces.replies.plain import at, last_stop, stopped, streamed


def read(value: Json) -> list[Message] | None:
    match value:
        case {"generations": [[dict(first), *_], *_] | [dict(first), *_]}:
            stop = stop_of(first.get("generation_info"))
            if isinstance(first.get("text"), str) and not first.get("message"):
                return [said("assistant", first["text"], stop)]
            return stopped(as_message(first.get("message")), stop)
        case [{"type": "AIMessageChunk"}, _, *_]:
            text = "".join(text for chunk in value for text in read_content(at(chunk, "content")).texts)
            has_calls = any(at(chunk, "tool_call_chunks") for chunk in value)
            return streamed(text, last_stop(value, "response_metadata"), has_calls)
    return None
