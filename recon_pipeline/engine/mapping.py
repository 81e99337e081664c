"""What an evaluator can ask for, found by the contract's `map` or else in the usual trace shapes."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Self

from recon_pipeline.contracts.paths import finder
from recon_pipeline.contracts.snapshot import Terms
from recon_pipeline.core.keys import is_blank_key, key_text
from recon_pipeline.core.records import Json, JsonObject, hash_json, is_blank, parse_json
from recon_pipeline.engine.tasks import Judged, Task
from recon_pipeline.formats.traces.children import as_text, call_of_run, calls_of_messages, find_documents
from recon_pipeline.formats.traces.messages import Message, find_messages
from recon_pipeline.formats.traces.trace import Trace

MAPPED = frozenset({"question", "answer", "messages", "context", "documents", "tool_calls"})
RAW = frozenset({"inputs", "outputs", "metadata", "error"})
ANSWER_CHANGED = "this release reads another answer from the run than was judged; `recon rejudge` judges it again"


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
    parts = [part for path in paths if (part := key_text(finder(path)(root)))]
    return parts if len(parts) == len(paths) and not is_blank_key(parts) else None


def trace_of(task: Task) -> Trace:
    only_an_id = {"id": task.run_id, "finished": True}
    return Trace.assemble(map(parse_json, task.spans) if task.spans else [only_an_id], task.run_id)


def _lone_value(value: Json) -> Json:
    return next(iter(value.values())) if isinstance(value, dict) and len(value) == 1 else value


def _last(messages: Sequence[Message], role: str) -> int | None:
    indexes = reversed(range(len(messages)))
    return next((index for index in indexes if messages[index].role == role and messages[index].text), None)


class Evidence:
    """Each attribute named like an evaluator's parameter is its value, or None if the trace has none."""

    def __init__(self, trace: Trace, paths: Mapping[str, Sequence[str]] | None = None) -> None:
        self.trace, self._paths = trace, paths or {}
        self.inputs: Json = trace.root.get("inputs")
        self.outputs: Json = trace.root.get("outputs")
        self.metadata: JsonObject = trace.root["metadata"]
        self.error: str | None = trace.root.get("error")
        self.answer_changed = False

    @classmethod
    def of(cls, task: Task, trace: Trace, terms: Terms) -> Self:
        evidence = cls(trace, terms.map)
        if task.judged:
            evidence.restore(task.judged)
        if task.answer is not None:
            evidence.answer = parse_json(task.answer)
        return evidence

    def _mapped(self, slot: str) -> Json:
        return finder(self._paths[slot][0])(self.trace.root)

    def label(self, slot: str) -> str | None:
        """The run's `case` or `release`."""
        if slot not in self._paths:
            return None
        found = [finder(path)(self.trace.root) for path in self._paths[slot]]
        parts = [None if is_blank(value) else key_text(value) or as_text(value) for value in found]
        return " / ".join(part or "-" for part in parts) if any(parts) else None

    @cached_property
    def _conversation(self) -> tuple[list[Message], list[Message]]:
        """The messages that the run was given, and those that it added.

        A graph's outputs repeat the history. An answer from an earlier turn must not pass for this run's.
        """
        given, state = find_messages(self.inputs), find_messages(self.outputs)
        asked = _last(given, "user")
        if asked is None:
            return given, state
        repeats = [i for i, m in enumerate(state) if m.role == "user" and m.text == given[asked].text]
        if not repeats:
            return given, state
        end = repeats[-1] + 1
        for message in given[asked + 1 :]:
            if end < len(state) and (state[end].role, state[end].text) == (message.role, message.text):
                end += 1
        return (state[:end] if end > len(given) else given), state[end:]

    @cached_property
    def _prompt(self) -> list[Message]:
        """The conversation up to the last user message before the answer."""
        given, added = self._conversation
        asked = _last(added[: _last(added, "assistant")], "user")
        return given if asked is None else [*given, *added[: asked + 1]]

    @cached_property
    def messages(self) -> list[JsonObject] | None:
        given, added = self._conversation
        return [message.plain() | {"content": message.text} for message in [*given, *added]] or None

    @cached_property
    def question(self) -> Json:
        if "question" in self._paths:
            return self._mapped("question")
        if self._prompt:
            asked = _last(self._prompt, "user")
            return None if asked is None else self._prompt[asked].text
        if isinstance(self.inputs, dict) and self.trace.root.get("run_type") == "llm":
            return self.inputs.get("input") or self.inputs.get("prompt") or _lone_value(self.inputs)
        return _lone_value(self.inputs)

    @cached_property
    def answer(self) -> Json:
        if "answer" in self._paths:
            return self._mapped("answer")
        if not isinstance(self.outputs, dict):
            return self.outputs
        if self.outputs.get("structured_response"):
            return self.outputs["structured_response"]
        added = self._conversation[1]
        if (answered := _last(added, "assistant")) is not None:
            return added[answered].text
        is_chat = "messages" in self.outputs and find_messages(self.outputs["messages"])
        if is_chat or any(message.role == "assistant" for message in added):
            # A bare model call that only calls a function has that call as its whole answer.
            calls = [] if is_chat else calls_of_messages(added)
            return [{"name": call["name"], "args": call["args"]} for call in calls] or None
        return self._text_added_to_state() or _lone_value(self.outputs)

    def _text_added_to_state(self) -> str | None:
        """A chain or graph returns its inputs and its documents beside the one text that it wrote."""
        if not isinstance(self.inputs, dict) or not self.inputs or len(self.outputs) < 2:
            return None
        if any(self.outputs.get(name) != value for name, value in self.inputs.items()):
            return None
        new = [
            value
            for name, value in self.outputs.items()
            if name not in self.inputs and name not in ("context", "documents", "source_documents")
        ]
        return new[0] if len(new) == 1 and isinstance(new[0], str) else None

    @cached_property
    def answer_fields(self) -> list[str]:
        """The output that the answer was taken out of, where no path says what the answer is."""
        if "answer" in self._paths or not isinstance(self.outputs, dict):
            return []
        return [name for name, value in self.outputs.items() if value is self.answer]

    def answer_to_compare(self, reference: JsonObject) -> Json:
        """The lone output `{"total": 5}` is the answer 5, except beside a reference that has a `total`."""
        if "answer" in reference or reference.keys().isdisjoint(self.answer_fields):
            return self.answer
        is_that_object = isinstance(self.answer, dict) and reference.keys() <= self.answer.keys()
        return self.answer if is_that_object else self.outputs or dict.fromkeys(self.answer_fields, self.answer)

    def to_store(self, needs: Collection[str]) -> JsonObject:
        """The answer, and whatever else of `needs` is the result of mapping, which a later release may do otherwise."""
        slots = ["answer", *MAPPED.intersection(needs), *["answer_fields"] * bool(self.answer_fields)]
        return {slot: getattr(self, slot) for slot in slots}

    def needs_trace(self, needs: Collection[str]) -> bool:
        """Whether a comparison with these needs takes more than `to_store` gives."""
        return not RAW.isdisjoint(needs) or bool(self.answer_fields and len(self.outputs) > 1)

    def restore(self, judged: Judged) -> None:
        """Keep to what the run was judged on. Format 1 stored only the answer's hash."""
        mapped = parse_json(judged.details).get("mapped")
        if mapped is None and hash_json(self.answer) != judged.outputs_hash:
            self.answer, self.answer_changed = None, True
        elif mapped:
            vars(self).update({"answer_fields": [], **mapped})

    @cached_property
    def documents(self) -> list[JsonObject]:
        if "context" in self._paths:
            return find_documents(self._mapped("context"))
        if retrievers := self.trace.children_of_type("retriever"):
            return [document for run in retrievers for document in find_documents(run.get("outputs"))]
        # An agent with no retriever learns what it knows from its tools.
        results = [call for call in self.tool_calls or [] if not call["error"] and not is_blank(call["output"])]
        return [{"text": as_text(call["output"]), "id": None, "metadata": {"tool": call["name"]}} for call in results]

    @cached_property
    def context(self) -> list[str]:
        return [document["text"] for document in self.documents]

    @cached_property
    def tool_calls(self) -> list[JsonObject] | None:
        """[] if the conversation shows that none were made; None if the trace does not say."""
        added = self._conversation[1]
        traced = [call_of_run(run) for run in self.trace.children_of_type("tool")]
        in_messages = calls_of_messages(added)
        calls = traced if len(traced) >= len(in_messages) else in_messages
        return calls if calls or added else None

    @property
    def example_inputs(self) -> JsonObject:
        inputs = self._mapped("inputs") if "inputs" in self._paths else self.inputs
        if not isinstance(inputs, dict):
            return {} if inputs is None else {"input": inputs}
        if "inputs" in self._paths or "messages" not in inputs or not self._prompt:
            return inputs
        # The model and its parameters are the release under test, not part of the case.
        others = {} if self.trace.root.get("run_type") == "llm" else inputs
        if "system" in inputs:
            others = others | {"system": inputs["system"]}
        return others | {"messages": [message.plain() for message in self._prompt]}
