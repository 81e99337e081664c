"""A conversation's turns, as `Conversation.exchanges` gives them, in lines for people."""

from collections.abc import Sequence

from recon_pipeline.core.records import JsonObject


def message_lines(messages: Sequence[JsonObject]) -> list[str]:
    return [f"{one['role'].capitalize()}: {one['content']}" for one in messages]


def turn_lines(turn: JsonObject) -> list[str]:
    said = message_lines(turn["messages"])
    tools = [
        f"Tool {call['name']} failed: {call['error'][:200]}" if call["error"] else f"Tool {call['name']} was called"
        for call in turn["tool_calls"]
    ]
    asked = max((place + 1 for place, one in enumerate(turn["messages"]) if one["role"] == "user"), default=0)
    return [*said[:asked], *tools, *said[asked:], *([f"Error: {turn['error']}"] if turn["error"] else [])]


def transcript_text(turns: Sequence[JsonObject]) -> str:
    """With each turn's number, by which a reviewer names it."""
    return "\n\n".join("\n".join([f"[Turn {turn['turn']}]", *turn_lines(turn)]) for turn in turns)
