"""Telling what a model's API returned from a user's own value, which may have fields of the same names."""

import re
from collections.abc import Iterable

from recon_pipeline.core.records import Json, JsonObject
from recon_pipeline.formats.traces.messages import STOP_FIELDS

FRAMEWORK_FIELDS = {"additional_kwargs", "system_fingerprint", "usageMetadata"}
_TELLING_FIELDS = {
    *(*FRAMEWORK_FIELDS, *STOP_FIELDS, "role", "type", "object", "choices", "candidates", "generations"),
    *("usage_metadata", "messageStart", "promptFeedback", "prompt_feedback"),
}
_MODELS_STOPS = {
    "stop",
    "length",
    "end_turn",
    "max_tokens",
    "stop_sequence",
    "tool_calls",
    "tool_use",
    "content_filter",
}
_TEXT_BLOCK_FIELDS = {"type", "text", "citations", "annotations", "id", "index", "phase", "parsed_output"}
_DEEPEST = 6
# What a tracer writes for an object that it cannot serialise.
REPR = re.compile(
    r"<[\w.<> ]+ at 0x[0-9a-f]+>$|content=.*additional_kwargs=|RunResult(?::\n|Streaming:\n|\(input=)"
    r"|\w*(?:Completion|Chunk|Response|Message|RunResult)\((?:id=['\"]|content=|candidates=|output=)"
)


def is_envelope(value: Json) -> bool:
    """Whether there is a model's reply somewhere in it. The ends of a list stand for all of it."""
    # Every run comes through here, and a loop costs a third of what recursion does.
    found = [(value, 0)]
    for held, depth in found:
        if type(held) is dict:
            if not _TELLING_FIELDS.isdisjoint(held) and _is_part_of_a_reply(held):
                return True
            items: Iterable[Json] = held.values()
        elif type(held) is list:
            items = held if len(held) < 3 else (held[0], held[-1])
        else:
            continue
        for item in items if depth < _DEEPEST else ():
            if type(item) is dict or type(item) is list:
                found.append((item, depth + 1))
    return False


def are_blocks(items: list[Json]) -> bool:
    """Whether this is the `content` of a reply, without its message."""
    return bool(items) and all(map(_is_block, items))


def _is_block(item: Json) -> bool:
    match item:
        case {"type": "text", "text": str()}:
            return bool(item.keys() <= _TEXT_BLOCK_FIELDS)
        case {"type": "tool_use", "input": dict()} | {"type": "thinking", "thinking": str()}:
            return True
    return False


def _is_part_of_a_reply(value: JsonObject) -> bool:
    match value:
        case {"role": "assistant" | "model"} | {"type": "ai" | "AIMessageChunk"} if not value.keys().isdisjoint(
            ("content", "parts", "tool_calls", "data")
        ):
            return True
        case {"type": str(kind), "call_id": _} if kind.endswith(("_call", "_call_output")):
            return not value.keys().isdisjoint(("arguments", "input", "action", "operation", "output"))
        case (
            {"lc": 1, "id": [*_, "AIMessage" | "AIMessageChunk"]}
            | {"generations": [[{"text": _}, *_], *_]}
            | {"object": "chat.completion" | "chat.completion.chunk" | "text_completion"}
            | {"object": "response", "output": _}
            | {"type": "reasoning", "summary": list()}
            | {"choices": [{"message": {"content": _}} | {"delta": dict()} | {"finish_reason": _}, *_]}
            | {"choices": [] | [{"text": _}, *_], "model": str()}
            | {"type": "message_start", "message": dict()}
            | {"messageStart": dict()}
            | {"candidates": [{"content": {"parts": _}} | {"finishReason": _} | {"finish_reason": _}, *_]}
            | {"content": str(), "usage_metadata": dict()}
            | {"promptFeedback": dict()}
            | {"prompt_feedback": dict()}
        ):
            return True
    stops = (str(value[name]).lower() for name in STOP_FIELDS if name in value)
    return not (FRAMEWORK_FIELDS.isdisjoint(value) and _MODELS_STOPS.isdisjoint(stops))
