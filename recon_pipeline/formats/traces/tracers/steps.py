"""What a tracer says of one step of a trace, and the span that is stored for it."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from datetime import datetime

from recon_pipeline.core.keys import key_text
from recon_pipeline.core.records import Json, JsonObject, Span
from recon_pipeline.formats.traces.tracers.chat import is_message, prompt_messages, reply_messages
from recon_pipeline.formats.traces.tracers.kinds import RUN_TYPES, Kind
from recon_pipeline.formats.traces.tracers.values import decoded, named_arguments

Conversion = Callable[[], Span | None]
"""Of one span, so that a bad one costs no other of its batch."""


class Unreadable(ValueError):
    """Its message quotes nothing."""


@dataclass
class Step:
    """None stands for what was not recorded."""

    kind: Kind | None = None
    name: str | None = None
    input: Json = None
    output: Json = None
    prompt: list[JsonObject] | None = None
    """In OpenAI's chat form, like `reply`. They go before `input` and `output`."""
    reply: list[JsonObject] | None = None
    error: str | None = None
    tool_call_id: Json = None
    thread: Json = None
    model: Json = None
    tags: list[Json] | None = None
    metadata: JsonObject = field(default_factory=dict)

    def __or__(self, other: "Step") -> "Step":
        """With its gaps filled from the other."""
        pairs = ((name, getattr(self, name), getattr(other, name)) for name in _FIELDS)
        merged: JsonObject = {name: theirs if own is None else own for name, own, theirs in pairs}
        merged["metadata"] = other.metadata | self.metadata
        return Step(**merged)

    def as_span(
        self,
        tracer: str,
        ids: tuple[str, str, str | None],
        started: datetime | None,
        ended: datetime | None,
        **more: Json,
    ) -> Span:
        """`ids` are those of the trace, the step and its parent. A step's own is unique within its trace only."""
        trace_id, step_id, parent_id = ids
        run_id, run_type = f"{trace_id}:{step_id}", RUN_TYPES.get(self.kind, "other")
        known = {name: value for name, value in (("thread_id", self.thread), ("model", self.model)) if value}
        payload: JsonObject = {
            "id": run_id,
            "trace_id": trace_id,
            "parent_run_id": parent_id and f"{trace_id}:{parent_id}",
            "tracer": tracer,
            "kind": self.kind,
            "name": key_text(self.name),
            "run_type": run_type,
            "start_time": started and started.isoformat(timespec="microseconds"),
            "end_time": ended and ended.isoformat(timespec="microseconds"),
            "finished": bool(ended or self.error),
            "error": self.error,
            "inputs": self._inputs(),
            "outputs": self._outputs(),
            "tool_call_id": key_text(self.tool_call_id),
            "metadata": known | self.metadata,
            "tags": self.tags or None,
        }
        payload = {name: value for name, value in (payload | more).items() if value is not None}
        # The name stays with the content, which can be erased: that of an HTTP span may hold a whole path.
        return Span(run_id, trace_id, False, None, run_type, started, payload["finished"], None, None, payload, tracer)

    def _inputs(self) -> JsonObject | None:
        given = named_arguments(decoded(self.input) if self.kind == Kind.TOOL else self.input)
        if self.kind != Kind.TOOL and (prompt := self.prompt or (self._is_chat(given) and prompt_messages(given))):
            return {"messages": prompt}
        return given if given is None or isinstance(given, dict) else {"input": given}

    def _outputs(self) -> JsonObject | None:
        output = self.output
        if self.kind == Kind.TOOL:
            return None if output is None else {"output": output}
        raw = reply_messages(output) if self._is_chat(output) else None
        if reply := self.reply or raw:
            # Often only the raw response says that it was cut off.
            ended = {"finish_reason": raw[-1]["finish_reason"]} if raw and "finish_reason" in raw[-1] else {}
            return {"messages": [*reply[:-1], ended | reply[-1]]}
        if output is None or isinstance(output, dict):
            return output
        return {"documents" if self.kind == Kind.RETRIEVER else "output": output}

    def _is_chat(self, value: Json) -> bool:
        return self.kind == Kind.MODEL or (isinstance(value, list) and all(map(is_message, value)))


_FIELDS = [one.name for one in fields(Step)]
