"""One run as a turn of a conversation: what the user said in it, and what was said back."""

from dataclasses import replace
from functools import cached_property

from recon_pipeline.core.records import Json, Reason, is_blank
from recon_pipeline.engine import pleasantries
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.formats.traces.documents import as_text
from recon_pipeline.formats.traces.messages import Message, find_messages, said
from recon_pipeline.formats.traces.readers import read_trace
from recon_pipeline.formats.traces.readers.function import ANSWER_NAMES
from recon_pipeline.formats.traces.readers.langgraph import is_resumed
from recon_pipeline.formats.traces.reading import Reading

UNFINISHED = (Reason.UNFINISHED, "the run has not finished")
_QUESTION_NAMES = (
    *("question", "user_message", "user_input", "user_query", "message", "query", "utterance"),
    *("input", "text", "prompt", "content"),
)


class Turn(Evidence):
    awaits_results = False
    """It ends with a model's call of tools, and the next turn has their results."""

    def _read(self) -> Reading:
        """Whatever groups the turns, the state of a graph may hold the earlier ones."""
        root = self.trace.root
        return read_trace(replace(self.trace, root=root | {"thread_id": root["thread_id"] or root["id"]}))

    @property
    def run_id(self) -> str:
        return str(self.trace.root["id"])

    @property
    def why_no_answer(self) -> tuple[Reason, str] | None:
        return super().why_no_answer if self.can_be_checked else UNFINISHED

    @cached_property
    def question(self) -> Json:
        """Without the history or settings that are passed beside it."""
        if "question" in self._paths or self._ends_in_question:
            return super().question
        return None if is_resumed(self.inputs) else _named_text(self.inputs, _QUESTION_NAMES) or super().question

    @property
    def _ends_in_question(self) -> bool:
        return any(one.is_question for one in (*self._reading.given[-1:], *self._reading.added[:1]))

    def go_on_from(self, before: "Turn") -> None:
        """Where each call of a model is a run, a tool loop spreads one answer over several."""
        given, said_before = self._reading.given, before._reading.added
        if given and given[-1].results and said_before and said_before[-1].own_calls and not before.is_paused:
            before.awaits_results, self.given = True, given
            self.question = before.question

    @property
    def is_interim(self) -> bool:
        """Such a call is no answer to the user, unless a path says so."""
        return self.awaits_results and "answer" not in self._paths

    @cached_property
    def given(self) -> list[Message]:
        """Ends with what the user said, also where the run was not given that as a message."""
        given = self._reading.given
        is_apart = "question" in self._paths or _named_text(self.inputs, _QUESTION_NAMES)
        is_asked = self._ends_in_question or (not is_apart and any(one.is_question for one in given))
        return given if is_asked or is_blank(self.question) else [*given, said("user", as_text(self.question))]

    @cached_property
    def added(self) -> list[Message]:
        """Ends with the answer, also where the run did not return that as a message."""
        added, answer = self._reading.added, self._spoken
        is_a_result = bool(added) and (added[-1].role == "tool" or bool(added[-1].own_calls))
        if is_blank(answer) or is_a_result or any(one.role == "assistant" and one.text for one in added):
            return added
        return [*added, said("assistant", self.reply or as_text(answer))]

    @cached_property
    def _spoken(self) -> Json:
        """`map.answer` may name a result that only one turn has."""
        return self._reading.answer if is_blank(self.answer) and not self.is_paused else self.answer

    @cached_property
    def reply(self) -> str | None:
        """The answer's words for the user, if it has such."""
        return self._spoken if isinstance(self._spoken, str) else _named_text(self._spoken, sorted(ANSWER_NAMES))

    @cached_property
    def _words(self) -> tuple[str, str] | None:
        if not isinstance(self.question, str) or (self.reply is None and not is_blank(self._spoken)):
            return None
        return self.question, self.reply or ""

    @cached_property
    def is_closing(self) -> bool:
        return bool(self._words and self.is_finished and pleasantries.is_closing(*self._words))

    @property
    def is_only_courtesy(self) -> bool:
        """Whether it leaves nothing to check."""
        return self.is_closing and isinstance(self.answer, str) and pleasantries.is_courtesy(self.answer)

    @property
    def may_be_closing(self) -> bool:
        return bool(self._words and pleasantries.may_be_closing(*self._words))

    @property
    def withholds_context(self) -> bool:
        return "context" not in self._paths and self._reading.withholds(self._calls or [])

    @property
    def brings_messages(self) -> bool:
        """Unlike a run that only takes up a paused one."""
        return not is_resumed(self.inputs) and bool(find_messages(self.inputs))

    @property
    def carries_history(self) -> bool:
        """Whether its own inputs would put the earlier turns to the application again."""
        return any(one.role == "assistant" for value in self.example_inputs.values() for one in find_messages(value))


def _named_text(value: Json, names: tuple[str, ...] | list[str]) -> str | None:
    if not isinstance(value, dict):
        return None
    return next((value[name] for name in names if isinstance(value.get(name), str)), None)
