"""`generateContent`, as the REST API and the SDK spell it."""

from recon_pipeline.core.records import Json
from recon_pipeline.formats.traces.messages import Message, as_message, said
from recon_pipeline.formats.traces.replies.plain import at, last_stop, stopped


def read(value: Json) -> list[Message] | None:
    match value:
        case {"candidates": [_, *_]}:
            return _candidate([value])
        case [{"candidates": [_, *_]}, *_]:
            return _candidate(value)
        case {"promptFeedback": {"blockReason": str()}} | {"prompt_feedback": {"block_reason": str()}}:
            return [said("assistant", "", "prohibited_content")]
        # LangSmith's wrapper gives a stream no role.
        case {"content": str(text), "usage_metadata": dict()} if len(value) == 2:
            return [said("assistant", text)]
    return None


def _candidate(pieces: list[Json]) -> list[Message] | None:
    held = [at(piece, "candidates", 0, "content", "parts") for piece in pieces]
    parts = [part for some in held if isinstance(some, list) for part in some]
    stop = last_stop(pieces, "candidates", 0)
    return stopped(as_message({"role": "model", "parts": parts}), stop) if parts or stop else None
