"""What an evaluator can ask for, found by the contract's `map` or else in the usual trace shapes."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from recon_pipeline.contracts.paths import finder
from recon_pipeline.core.keys import is_blank_key, key_text
from recon_pipeline.core.records import Json, JsonObject, Reason, digest, hash_json, is_blank, parse_json
from recon_pipeline.core.thinking import without_thinking
from recon_pipeline.engine.tasks import Judged
from recon_pipeline.formats.traces.documents import as_text, find_documents
from recon_pipeline.formats.traces.messages import Message
from recon_pipeline.formats.traces.readers import read_trace
from recon_pipeline.formats.traces.reading import Ending, Reading
from recon_pipeline.formats.traces.tool_calls import ToolCall, traced_calls
from recon_pipeline.formats.traces.trace import Trace

MAPPED = frozenset({"question", "answer", "messages", "turns", "context", "documents", "tool_calls"})
RAW = frozenset({"inputs", "outputs", "metadata", "error", "run", "example"})
ANSWER_CHANGED = "this release reads another answer from the run than was judged; `recon rejudge` judges it again"
_NO_ANSWER_TO_JUDGE = {
    Ending.PAUSED: (Reason.PAUSED, "the run paused, to be resumed"),
    Ending.UNKNOWN_SHAPE: (Reason.UNKNOWN_SHAPE, "recon cannot tell the answer in these outputs; set `map.answer`"),
    Ending.NOT_RECORDED: (Reason.NOT_RECORDED, "the tracer did not record the messages"),
}


def selects(runs: Mapping[str, Sequence[str]], root: JsonObject) -> bool:
    for path, wanted in runs.items():
        found = finder(path)(root)
        for value in found if isinstance(found, list) else [found]:
            # Contracts are read with their accents composed.
            if (text := key_text(value)) and (text in wanted or unicodedata.normalize("NFC", text) in wanted):
                break
        else:
            return False
    return True


def find_key(paths: Sequence[str], root: JsonObject) -> list[str] | None:
    """None if any part is blank, or a placeholder such as N/A."""
    parts = []
    for path in paths:
        if not (part := key_text(finder(path)(root))):
            return None
        parts.append(part)
    return None if is_blank_key(parts) else parts


def find_thread(paths: Sequence[str], root: JsonObject) -> str | None:
    """The digest of the run's value at `conversation.by`."""
    value = find_key(paths, root)
    return digest(value[0] if len(value) == 1 else value) if value else None


def _lone_value(value: Json) -> Json:
    return next(iter(value.values())) if isinstance(value, dict) and len(value) == 1 else value


def _without_thinking(answer: Json) -> Json:
    if isinstance(answer, dict):
        return {name: without_thinking(value) if isinstance(value, str) else value for name, value in answer.items()}
    return without_thinking(answer) if isinstance(answer, str) else answer


def _shape(value: Json) -> object:
    """Enough to tell the forms of an answer apart: text, a list, fields or whole tool calls."""
    if isinstance(value, list):
        return list, bool(value) and _shape(value[0]) == "call"
    return "call" if isinstance(value, dict) and value.keys() == {"name", "args"} else type(value)


class Evidence:
    """Each attribute named like an evaluator's parameter is its value, or None if the trace has none."""

    turns: list[JsonObject] | None = None
    """Only a conversation has them."""

    def __init__(self, trace: Trace, paths: Mapping[str, Sequence[str]] | None = None) -> None:
        self.trace, self._paths = trace, paths or {}
        self.traces = [trace]
        self.inputs: Json = trace.root.get("inputs")
        self.outputs: Json = trace.root.get("outputs")
        self.metadata: JsonObject = trace.root["metadata"]
        self.answer_changed = False
        self._reading = self._read()
        self.is_paused = self._reading.ending is Ending.PAUSED
        self.error: str | None = None if self.is_paused else trace.root.get("error") or self._reading.error
        # The output that the answer was taken out of, where no path says what the answer is.
        self.answer_fields: list[str] = [] if "answer" in self._paths else self._reading.answer_fields
        self.other_forms: list[Json] = [] if "answer" in self._paths else self._reading.other_forms

    def _read(self) -> Reading:
        # A comparison of a stored answer has no trace to read.
        return read_trace(self.trace) if self.trace.is_loaded else Reading([])

    @property
    def roots(self) -> list[JsonObject]:
        return [trace.root for trace in self.traces]

    @property
    def recorded(self) -> list[Json]:
        """All the user's data in its traces."""
        runs = (run for trace in self.traces for run in (trace.root, *trace.children))
        return [run.get(part) for run in runs for part in ("inputs", "outputs", "metadata")]

    def find(self, path: str) -> Json:
        return finder(path)(self.trace.root)

    def key(self, paths: Sequence[str]) -> list[str] | None:
        return find_key(paths, self.trace.root)

    @property
    def can_be_checked(self) -> bool:
        return bool(self.trace.root["finished"])

    @property
    def is_finished(self) -> bool:
        return self.trace.root["finished"] and not self.is_paused

    def borrow(self, answer: Json) -> None:
        """For a probe."""
        self.answer = answer

    def _mapped(self, slot: str) -> Json:
        return finder(self._paths[slot][0])(self.trace.root)

    def label(self, slot: str) -> str | None:
        """The run's `case` or `release`."""
        if slot not in self._paths:
            return None
        parts = []
        for path in self._paths[slot]:
            value = self.find(path)
            parts.append(None if is_blank(value) else key_text(value) or as_text(value))
        return parts[0] if len(parts) == 1 else " / ".join(part or "-" for part in parts) if any(parts) else None

    @property
    def why_no_answer(self) -> tuple[Reason, str] | None:
        """Set where it would be a guess to say that the run gave none."""
        if self._reading.ending is Ending.DONE:
            return None
        is_known = self.error or not is_blank(self.answer)
        is_by_path = "answer" in self._paths and self._reading.ending is Ending.UNKNOWN_SHAPE
        return None if is_known or is_by_path else _NO_ANSWER_TO_JUDGE.get(self._reading.ending)

    @cached_property
    def _prompt(self) -> list[Message]:
        """The conversation up to the last user message before the answer."""
        given, added = self._reading.given, self._reading.added
        replies = [position for position, message in enumerate(added) if message.role != "user"]
        asked = [position for position in range(replies[-1] if replies else 0) if added[position].is_question]
        return [*given, *added[: asked[-1] + 1]] if asked else given

    @cached_property
    def messages(self) -> list[JsonObject] | None:
        return [said for one in (*self._reading.given, *self._reading.added) for said in one.as_text()] or None

    @cached_property
    def question(self) -> Json:
        if "question" in self._paths:
            return self._mapped("question")
        if self._prompt:
            return next((one.text for one in reversed(self._prompt) if one.role == "user" and one.text), None)
        case = self._reading.example_inputs or {}
        return case.get("input") or _lone_value(case or self.inputs)

    @cached_property
    def answer(self) -> Json:
        if self.is_paused:
            return None
        return _without_thinking(self._mapped("answer") if "answer" in self._paths else self._reading.answer)

    def answer_to_compare(self, reference: JsonObject) -> Json:
        """The lone output `{"total": 5}` is the answer 5, except beside a reference that has a `total`."""
        wanted = reference["answer"] if reference.keys() == {"answer"} else reference
        if self.other_forms and _shape(wanted) != _shape(self.answer):
            for form in self.other_forms:
                if _shape(form) == _shape(wanted) and (not isinstance(form, dict) or form.keys() & wanted.keys()):
                    return form
        if "answer" in reference or reference.keys().isdisjoint(self.answer_fields):
            return self.answer
        is_that_object = isinstance(self.answer, dict) and reference.keys() <= self.answer.keys()
        return self.answer if is_that_object else (self.outputs or {}) | dict.fromkeys(self.answer_fields, self.answer)

    def to_store(self, needs: Collection[str]) -> JsonObject:
        """The answer, and whatever else of `needs` is the result of mapping, which a later release may do otherwise."""
        stored = {"answer": self.answer}
        for slot in MAPPED.intersection(needs):
            stored[slot] = getattr(self, slot)
        if self.answer_fields:
            stored["answer_fields"] = self.answer_fields
        if self.other_forms:
            stored["other_forms"] = self.other_forms
        return stored

    def needs_trace(self, needs: Collection[str]) -> bool:
        """Whether a comparison with these needs takes more than `to_store` gives."""
        return not RAW.isdisjoint(needs) or bool(self.answer_fields and len(self.outputs) > 1)

    def restore(self, judged: Judged) -> None:
        """Keep to what the run was judged on. Format 1 stored only the answer's hash."""
        mapped = parse_json(judged.details).get("mapped")
        if mapped is None and hash_json(self.answer) != judged.outputs_hash:
            self.answer, self.answer_changed = None, True
        elif mapped:
            vars(self).update({"answer_fields": [], "other_forms": [], **mapped})

    @cached_property
    def _calls(self) -> list[ToolCall] | None:
        return self._reading.tool_calls(traced_calls(self.trace))

    @cached_property
    def documents(self) -> list[JsonObject]:
        if "context" in self._paths:
            return find_documents(self._mapped("context"))
        return self._reading.documents(self.trace.children_of_type("retriever"), self._calls or [])

    @cached_property
    def context(self) -> list[str]:
        return [document["text"] for document in self.documents]

    @cached_property
    def tool_calls(self) -> list[JsonObject] | None:
        return None if self._calls is None else [one.plain() for one in self._calls]

    @property
    def example_inputs(self) -> JsonObject:
        if "inputs" not in self._paths and self._reading.example_inputs is not None:
            return self._reading.example_inputs
        inputs = self._mapped("inputs") if "inputs" in self._paths else self.inputs
        if not isinstance(inputs, dict):
            return {} if inputs is None else {"input": inputs}
        if "inputs" in self._paths or "messages" not in inputs or not self._prompt:
            return inputs
        return inputs | {"messages": [message.plain() for message in self._prompt]}
