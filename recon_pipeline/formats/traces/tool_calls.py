"""What tools were asked and what they gave, out of a trace's child runs or its messages."""

import ast
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from recon_pipeline.core.records import Json, JsonObject, canonical, is_blank, parse_json
from recon_pipeline.formats.traces.blocks import Call, Result
from recon_pipeline.formats.traces.documents import as_text
from recon_pipeline.formats.traces.messages import Message, as_message
from recon_pipeline.formats.traces.trace import Trace

INTERRUPTS = ("GraphInterrupt", "NodeInterrupt")
"""LangGraph pauses, and hands over to a parent graph, by raising. A tracer records that as an error."""


@dataclass(slots=True)
class ToolCall:
    call: Call
    result: Result | None

    @property
    def error(self) -> str | None:
        return self.call.error or (self.result.error if self.result else None)

    @property
    def documents(self) -> list[JsonObject]:
        if not self.result or self.error or is_blank(self.result.output):
            return []
        whole = {"text": as_text(self.result.output), "id": None, "metadata": {"tool": self.call.name}}
        return [whole] if self.result.documents is None else self.result.documents

    def plain(self) -> JsonObject:
        """As evaluators get it."""
        output = self.result.output if self.result else None
        plain = {"name": self.call.name, "args": self.call.args, "output": output, "error": self.error}
        return plain | {"hosted": True} if self.call.is_hosted else plain


def traced_calls(trace: Trace) -> list[ToolCall]:
    return [_call_of_run(run) for run in trace.children_of_type("tool") if not is_guardrail(run)]


def is_guardrail(run: JsonObject) -> bool:
    """The Agents SDK traces one as a tool, and marks all that runs inside it."""
    metadata = run.get("metadata", {})
    return "ls_integration" in metadata and ("triggered" in metadata or metadata.get("ls_agent_type") == "middleware")


def _call_of_run(run: JsonObject) -> ToolCall:
    outputs = run.get("outputs")
    result = Result(None, outputs["output"] if isinstance(outputs, dict) and outputs.keys() == {"output"} else outputs)
    if (message := as_message(result.output)) and message.results:
        result = message.results[0]
    result.error = run.get("error") or result.error
    is_unrecorded = "tracer" in run and "inputs" not in run
    call = Call(result.call_id, run.get("name"), None if is_unrecorded else _arguments(run.get("inputs") or {}))
    return ToolCall(call, None if str(result.error).startswith((*INTERRUPTS, "ParentCommand")) else result)


def _arguments(inputs: Json) -> Json:
    """LangChain records a tool's arguments as JSON or a Python repr under `input`."""
    text = inputs.get("input") if isinstance(inputs, dict) and len(inputs) == 1 else None
    if isinstance(text, str) and text.startswith("{"):
        for parse in (parse_json, ast.literal_eval):
            with suppress(Exception):
                return parse_json(canonical(parse(text)))
    return inputs


def calls_of_messages(messages: Iterable[Message]) -> list[ToolCall]:
    """A result goes to the call with its id. Where ids are missing, calls are answered in order."""
    calls: list[ToolCall] = []
    waiting: dict[str, list[ToolCall]] = {}
    for message in messages:
        made = [ToolCall(call, None) for call in message.calls]
        calls += made
        for one in made:
            waiting.setdefault(str(one.call.id), []).append(one)
        for result in message.results:
            if same_id := waiting.get(str(result.call_id)):
                same_id.pop(0 if result.call_id is None else -1).result = result
    return calls
