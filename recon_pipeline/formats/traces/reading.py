"""The one record that every framework's trace is read into."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Self

from recon_pipeline.core.records import Json, JsonObject
from recon_pipeline.formats.traces.documents import find_documents
from recon_pipeline.formats.traces.messages import Message
from recon_pipeline.formats.traces.tool_calls import ToolCall, calls_of_messages

_CUT_OFF = {
    *("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded", "pause_turn"),
    *("incomplete", "failed", "cancelled", "error", "malformed_function_call"),
    *("content_filter", "content_filtered", "refusal", "safety", "recitation", "prohibited_content", "blocklist"),
}
_AT_THE_LIMIT = ("length", "max_tokens")
_LONGEST_LABEL = 24


class Ending(Enum):
    DONE = auto()
    """With or without an answer."""
    PAUSED = auto()
    UNKNOWN_SHAPE = auto()
    NOT_RECORDED = auto()


@dataclass(slots=True)
class Reading:
    given: list[Message]
    """The conversation before the run's own work, earlier turns included."""
    added: list[Message] = field(default_factory=list)
    answer: Json = None
    answer_fields: list[str] = field(default_factory=list)
    """The output that the answer was taken out of."""
    other_forms: list[Json] = field(default_factory=list)
    """What else a reference may be about, such as the whole call where the answer is its arguments."""
    ending: Ending = Ending.DONE
    error: str | None = None
    """Why the run failed, where its root does not say."""
    calls: list[ToolCall] | None = None
    """Set by a reader that knows better than `tool_calls` would."""
    example_inputs: JsonObject | None = None
    """Likewise."""

    @classmethod
    def of_reply(cls, given: list[Message], added: list[Message]) -> Self:
        """The answer is in the last message. Text before a tool call only announces it."""
        reading, last = cls(given, added), last_reply(added)
        if not last:
            return reading
        if calls := [call for message in last for call in message.own_calls]:
            # Arguments that are still text did not parse.
            if not any(call.error or isinstance(call.args, str) for call in calls):
                whole = [{"name": call.name, "args": call.args} for call in calls]
                args = [call.args for call in calls]
                is_one_tool = all(call.name == calls[0].name for call in calls)
                reading.answer = (args[0] or whole) if len(calls) == 1 else args if is_one_tool else whole
                reading.other_forms = [whole, whole[0], args] if len(calls) == 1 else [whole]
        elif last[-1].text:
            reading.answer = last[-1].text
        elif last[-1].stop == "paused":
            reading.ending = Ending.PAUSED
        elif last[-1].has_unread:
            reading.ending = Ending.UNKNOWN_SHAPE
        if _is_cut_off(last[-1]):
            reading.error = f"the model's reply is incomplete ({last[-1].stop})"
        return reading

    def tool_calls(self, traced: list[ToolCall]) -> list[ToolCall] | None:
        """[] if the conversation shows that none were made; None if the trace does not say."""
        if self.calls is not None:
            return self.calls
        in_messages = calls_of_messages(self.added)
        never_traced = [one for one in in_messages if one.call.is_hosted or one.call.error]
        calls = never_traced + traced if len(traced) + len(never_traced) >= len(in_messages) else in_messages
        return calls if calls or self.added else None

    def withholds(self, calls: Sequence[ToolCall]) -> bool:
        """Whether the model was shown something that the trace does not have."""
        return any(one.result and one.result.is_withheld for one in (*calls_of_messages(self.given), *calls))

    def documents(self, retrievers: Sequence[JsonObject], calls: Sequence[ToolCall]) -> list[JsonObject]:
        """All that the model was shown, or nothing: part of it would make true statements look invented."""
        if self.withholds(calls):
            return []
        earlier = calls_of_messages(self.given)
        # An agent with no retriever learns what it knows from its tools.
        sources = [*earlier, *(one for one in calls if one.call.is_hosted or not retrievers)]
        return [
            *(document for run in retrievers for document in find_documents(run.get("outputs"))),
            *(document for message in self.given for document in message.documents),
            *(document for one in sources for document in one.documents),
        ]


def last_reply(added: Sequence[Message]) -> Sequence[Message]:
    """The assistant's messages at the end, or before the user's last word. Empty if a tool had the last word."""
    end = len(added)
    while end and (added[end - 1].is_question or added[end - 1].role == "system"):
        end -= 1
    start = end
    while start and added[start - 1].role == "assistant":
        start -= 1
    replies = added[start:end]
    # Text after a call that nobody answered is a later reply, as from another node of a graph.
    return replies[-1:] if replies and replies[-1].text and not replies[-1].own_calls else replies


def _is_cut_off(message: Message) -> bool:
    stop = (message.stop or "").lower().rpartition(".")[2]
    label = message.text.strip()
    # A classifier is given a limit of a token or two on purpose.
    is_label = stop in _AT_THE_LIMIT and label.replace("_", "").isalnum() and len(label) <= _LONGEST_LABEL
    return stop in _CUT_OFF and not is_label
