"""The messages of a conversation's turns as one list, whether each turn has only its own or repeats the history."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from recon_pipeline.core.records import canonical
from recon_pipeline.formats.traces.messages import Message


class Transcript:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._known: Counter[object] = Counter()

    def add(self, given: Sequence[Message], added: Sequence[Message], *, follows_pause: bool = False) -> None:
        """Adds what is new in the next turn."""
        if follows_pause:
            # A resumed run repeats what the paused one had done.
            self._extend(self._unknown([*given, *added]))
            return
        spoken = [one for one in given if one.role != "system"]
        if self._awaits_results and all(one.results for one in spoken):
            # The provider keeps the history, so a result is new even if an earlier one was the same.
            self._extend([*spoken, *added])
            return
        replies = [position for position, one in enumerate(given) if one.role != "system" and not one.is_question]
        end = replies[-1] + 1 if replies else 0
        self._extend(self._missed(given[:end]))
        own = [one for one in given[end:] if one.role != "system" or not self._known[_mark(one)]]
        self._extend([*self._without_unanswered(own), *added])

    @property
    def _awaits_results(self) -> bool:
        return bool(self.messages and self.messages[-1].own_calls)

    def _extend(self, messages: Sequence[Message]) -> None:
        self.messages += messages
        self._known.update(map(_mark, messages))

    def _are_known(self, messages: Sequence[Message]) -> list[bool]:
        """Each known message answers for one repeat of it, since people say "yes" more than once."""
        seen: Counter[object] = Counter()
        known = []
        for mark in map(_mark, messages):
            seen[mark] += 1
            known.append(seen[mark] <= self._known[mark])
        return known

    def _unknown(self, messages: Sequence[Message]) -> list[Message]:
        return [one for one, is_known in zip(messages, self._are_known(messages), strict=True) if not is_known]

    def _missed(self, history: Sequence[Message]) -> Sequence[Message]:
        """What was said since the last known message: in a turn that was not traced, or by a person who took over.

        What is unknown before that is a summary or another spelling of what is known.
        """
        if not self.messages:
            return history
        history = [one for one in history if one.role != "system"]
        known = [position for position, is_known in enumerate(self._are_known(history)) if is_known]
        rest = history[known[-1] + 1 :] if known else history
        has_reply = self.messages[-1].role == "assistant"
        if has_reply and not (known and _mark(history[known[-1]]) == _mark(self.messages[-1])):
            return self._after_known_turns(rest, sum(one.is_question for one in history))
        return rest

    def _after_known_turns(self, rest: Sequence[Message], questions: int) -> Sequence[Message]:
        """History may have the known turns in other words, as without a prompt's template. So they are counted."""
        asked = [position for position, one in enumerate(rest) if one.is_question]
        missed = questions - sum(one.is_question for one in self.messages)
        if asked and missed > 0:
            return rest[asked[-missed:][0] :]
        return results_at_end(rest) if self._awaits_results else []

    def _without_unanswered(self, asked: list[Message]) -> list[Message]:
        """A question that got no reply is still there when the user asks the next."""
        for count in range(min(len(asked) - 1, len(self.messages)), 0, -1):
            if list(map(_mark, asked[:count])) == list(map(_mark, self.messages[-count:])):
                return asked[count:]
        return asked


def results_at_end(messages: Sequence[Message]) -> list[Message]:
    return list(takewhile(lambda one: one.results, reversed(messages)))[::-1]


def _mark(message: Message) -> object:
    """What stays the same when a message comes back as history."""
    if message.role == "tool" or not (message.text or message.calls):
        return message.role, canonical([result.output for result in message.results] or message.content)
    return message.role, message.text.strip(), *(call.name for call in message.own_calls)
