"""What an evaluator can ask for where the subject is a conversation."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from itertools import pairwise

from recon_pipeline.contracts.paths import finder
from recon_pipeline.core.keys import is_blank_key
from recon_pipeline.core.records import Json, JsonObject, Reason, is_blank
from recon_pipeline.engine.mapping import Evidence, find_key
from recon_pipeline.engine.turns import Turn
from recon_pipeline.formats.traces.documents import as_text
from recon_pipeline.formats.traces.messages import Message, said
from recon_pipeline.formats.traces.reading import Reading
from recon_pipeline.formats.traces.tool_calls import ToolCall, calls_of_messages
from recon_pipeline.formats.traces.trace import Trace
from recon_pipeline.formats.traces.transcript import Transcript, results_at_end


class Conversation(Evidence):
    """Its `question`, `answer`, `inputs`, `outputs` and `run` are those of the turn that gave the last real answer."""

    def __init__(self, traces: Sequence[Trace], paths: Mapping[str, Sequence[str]] | None = None) -> None:
        self.parts = [Turn(trace, paths) for trace in traces]
        for before, turn in pairwise(self.parts):
            turn.go_on_from(before)
        self._final = _final_turn(self.parts, is_by_path="answer" in (paths or {}))
        final = self.parts[self._final]
        super().__init__(final.trace, paths)
        self.traces = list(traces)
        self.metadata = {name: value for root in reversed(self.roots) for name, value in root["metadata"].items()}
        self.question, self.answer = final.question, final.answer
        self.error = next((self.at(position, one.error) for position, one in enumerate(self.parts) if one.error), None)

    def _read(self) -> Reading:
        return self.parts[self._final]._reading

    def at(self, position: int, remark: str) -> str:
        return f"Turn {position + 1}: {remark}" if len(self.parts) > 1 else remark

    def find(self, path: str) -> Json:
        """In the first turn that has it. A placeholder such as N/A gives way to a later turn's value."""
        found = [value for root in self.roots if not is_blank(value := finder(path)(root))]
        return next((value for value in found if not is_blank_key([as_text(value)])), found[0] if found else None)

    def keys(self, paths: Sequence[str]) -> list[list[str]]:
        """All that its turns have, in their order."""
        found = (find_key(paths, root) for root in self.roots)
        return [list(key) for key in dict.fromkeys(tuple(key) for key in found if key)]

    def key(self, paths: Sequence[str]) -> list[str] | None:
        return next(iter(self.keys(paths)), None)

    @property
    def can_be_checked(self) -> bool:
        return any(one.can_be_checked for one in self.parts)

    @property
    def is_finished(self) -> bool:
        return self.parts[self._final].is_finished

    @property
    def why_no_answer(self) -> tuple[Reason, str] | None:
        return None if self.error else self.parts[self._final].why_no_answer

    @property
    def has_answer(self) -> bool | None:
        """Whether the conversation came to an answer in the end, whatever failed on the way."""
        final = self.parts[self._final]
        return None if final.why_no_answer else not final.error and (self.answer == [] or not is_blank(self.answer))

    def borrow(self, answer: Json) -> None:
        self.answer = answer
        for one in self.parts:
            one.answer = None if is_blank(one.answer) else answer
            one.added = [said("assistant", as_text(answer))]

    @cached_property
    def _transcript(self) -> tuple[list[Message], list[int]]:
        """The messages, and where each turn ends."""
        transcript, ends = Transcript(), []
        for position, one in enumerate(self.parts):
            resumes = position > 0 and self.parts[position - 1].is_paused and not one.brings_messages
            transcript.add(one.given, one.added, follows_pause=resumes)
            ends.append(len(transcript.messages))
        return transcript.messages, ends

    def _messages_through(self, position: int) -> list[Message]:
        messages, ends = self._transcript
        return messages[: ends[position]]

    @cached_property
    def messages(self) -> list[JsonObject] | None:
        return _as_text(self._transcript[0])

    @cached_property
    def documents(self) -> list[JsonObject]:
        if any(one.withholds_context for one in self.parts):
            return []
        found = [document for one in self.parts for document in one.documents]
        found += [document for calls in self._answered_later.values() for one in calls for document in one.documents]
        return list({document["text"]: document for document in found}.values())

    @cached_property
    def _answered_later(self) -> dict[int, list[ToolCall]]:
        """By position, the calls whose results only the next turn has."""
        return {
            position: calls_of_messages([*turn.added, *results_at_end(after.given)])
            for position, (turn, after) in enumerate(pairwise(self.parts))
            if turn.awaits_results
        }

    @cached_property
    def _calls_by_turn(self) -> list[list[JsonObject] | None]:
        """A call that a pause held up is made after it, and a resumed run may list the calls before it again."""
        calls = [one.tool_calls for one in self.parts]
        for position, answered in self._answered_later.items():
            # A turn that traced its tools has their errors too.
            if all(call["output"] is None and not call["error"] for call in calls[position] or ()):
                calls[position] = [one.plain() for one in answered]
        for (position, paused), _ in pairwise(enumerate(self.parts)):
            if paused.is_paused and (before := calls[position]):
                done = [call for call in before if call["output"] is not None or call["error"]]
                calls[position] = [] if (calls[position + 1] or [])[: len(done)] == done else done
        return calls

    @cached_property
    def tool_calls(self) -> list[JsonObject] | None:
        known = [calls for calls in self._calls_by_turn if calls is not None]
        return [call for calls in known for call in calls] if known else None

    @cached_property
    def turns(self) -> list[JsonObject]:  # type: ignore[override]
        return [
            {"question": one.question, "answer": None if one.is_interim else one.answer, "error": one.error}
            | {"context": one.context, "before": before, "tool_calls": calls, "is_closing": one.is_closing}
            for one, before, calls in zip(self.parts, self._lead_ups(), self._calls_by_turn, strict=True)
        ]

    def _lead_ups(self) -> list[list[JsonObject]]:
        """For each turn, the messages between the previous turn's question and its own. The first has the history."""
        messages = self.messages or []
        lead_ups, end = [], len(messages)
        for position, turn in reversed(list(enumerate(self.parts))):
            question = None if position and self.parts[position - 1].awaits_results else turn.question
            asked = [place for place in range(end) if question and messages[place]["role"] == "user"]
            start = ([place for place in asked if messages[place]["content"] == question] or asked or [end])[-1]
            lead_ups.append(messages[start + 1 : end])
            end = start
        return [messages[:end], *lead_ups[:0:-1]]

    def each_turn(self) -> Iterator[tuple[int, Evidence]]:
        """The turns that may have an answer to check, each with the transcript so far and all the context."""
        last = len(self.parts) - 1
        wanted = [
            position
            for position, one in enumerate(self.parts)
            if not (one.is_interim or (one.is_paused and position < last))
            and (one.why_no_answer or not is_blank(one.answer))
        ]
        spoken = [position for position in wanted if not self.parts[position].is_only_courtesy]
        for position in spoken or wanted or [self._final]:
            turn = copy(self.parts[position])
            turn.messages = _as_text(self._messages_through(position))
            turn.tool_calls, turn.context = self._calls_by_turn[position], self.context
            # Citations count through what was retrieved last.
            turn.documents = next((one.documents for one in self.parts[position::-1] if one.documents), [])
            yield position, turn

    def exchanges(self) -> list[JsonObject]:
        """For people: each turn's number and id, what was said in it, and its tool calls and error."""
        messages, ends = self._transcript
        return [
            {"turn": position + 1, "run_id": one.run_id, "error": one.error, "tool_calls": calls or []}
            | {"messages": [_shown(said) for said in messages[start:end] if _is_speech(said)]}
            for position, (one, calls, (start, end)) in enumerate(
                zip(self.parts, self._calls_by_turn, pairwise([0, *ends]), strict=True)
            )
        ]

    def inputs_up_to(self, position: int) -> JsonObject:
        """What would put a turn to the application again: its inputs, with the history under `messages`."""
        while position and self.parts[position - 1].awaits_results:
            position -= 1  # to the user's message, which began the tool loop
        turn, messages = self.parts[position], self._messages_through(position)
        inputs = turn.example_inputs
        if turn.carries_history or (position == 0 and "messages" in inputs):
            return inputs
        asked = [place for place, one in enumerate(messages) if one.is_question]
        return inputs | {"messages": [one.plain() for one in messages[: asked[-1] + 1]]} if asked else inputs

    @property
    def example_inputs(self) -> JsonObject:
        return {} if self.parts[self._final].is_closing else self.inputs_up_to(self._final)

    @cached_property
    def own_reference(self) -> tuple[int, Json] | None:
        """The last answer that is surely no pleasantry, and its turn's position."""
        for position in range(self._final, -1, -1):
            turn = self.parts[position]
            answer = self.answer if position == self._final else turn.answer
            is_no_answer = is_blank(answer) or turn.error or turn.is_interim
            if not (is_no_answer or turn.is_closing or (position and turn.may_be_closing)):
                return position, answer
        return None

    def turn_with(self, reference: JsonObject) -> int:
        """The position of the last turn whose answer has a field of the reference. Talk may follow a result."""
        if reference.keys() != {"answer"}:
            for position in range(self._final, -1, -1):
                if _has_a_field(self.parts[position].answer_to_compare(reference), reference):
                    return position
        return self._final

    def answer_to_compare(self, reference: JsonObject) -> Json:
        if (position := self.turn_with(reference)) == self._final:
            return super().answer_to_compare(reference)
        return self.parts[position].answer_to_compare(reference)

    def needs_trace(self, needs: Collection[str]) -> bool:
        return super().needs_trace(needs) or (bool(needs) and self._final > 0)

    def position_of(self, run_id: str) -> int | None:
        return next((position for position, one in enumerate(self.parts) if one.run_id == run_id), None)

    @property
    def answering_turn(self) -> Turn:
        return self.parts[self._final]

    def to_store(self, needs: Collection[str]) -> JsonObject:
        return super().to_store(needs) | {"own_reference": self.own_reference}


def _as_text(messages: Sequence[Message]) -> list[JsonObject] | None:
    return [text for one in messages for text in one.as_text()] or None


def _has_a_field(answer: Json, reference: JsonObject) -> bool:
    if isinstance(answer, dict):
        return any(answer.get(name) is not None for name in reference)
    return isinstance(answer, str) and any(f'"{name}"' in answer for name in reference)


def _is_speech(message: Message) -> bool:
    return message.role in ("user", "assistant") and bool(message.text)


def _shown(message: Message) -> JsonObject:
    return {"role": message.role, "content": message.text}


def _final_turn(turns: Sequence[Turn], is_by_path: bool) -> int:
    """The last that is more than thanks. `map.answer` may name a result that only one turn has."""
    requests = [position for position, one in enumerate(turns) if not one.is_closing and not one.is_interim]
    requests = requests or [len(turns) - 1]
    last = turns[requests[-1]]
    if is_by_path and last.is_finished and not last.error:
        requests = [position for position in requests if not is_blank(turns[position].answer)] or requests
    return requests[-1]
