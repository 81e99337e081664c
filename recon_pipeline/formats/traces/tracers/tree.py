"""The steps of a trace by who called whom, where some parents may be missing."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from recon_pipeline.core.records import JsonObject
from recon_pipeline.formats.traces.tracers.kinds import Kind

_LONGEST_PATH = 200


class Tree:
    def __init__(self, spans: Iterable[JsonObject]) -> None:
        """`spans` has one copy of each."""
        self._by_id = _with_logged_messages([span for span in spans if "tracer" in span])
        self.steps = sorted(self._by_id.values(), key=lambda step: (_start(step), len(self.path(step)), step["id"]))

    def path(self, step: JsonObject) -> list[JsonObject]:
        """From its outermost known caller down to the step."""
        path = {step["id"]: step}
        while (parent := step.get("parent_run_id")) in self._by_id and parent not in path and len(path) < _LONGEST_PATH:
            step = path[parent] = self._by_id[parent]
        return list(reversed(path.values()))

    @cached_property
    def work(self) -> list[JsonObject]:
        """The steps from which the run's question and answer can be told: its own model calls, if it has any."""
        for kinds in ((Kind.MODEL,), (Kind.AGENT, Kind.CHAIN)):
            found = [step for step in self.steps if step.get("kind") in kinds and not self._is_delegated(step)]
            # One call is often wrapped by the spans of two libraries.
            wrappers = {above["id"] for step in found for above in self.path(step)[:-1]}
            if found:
                return [step for step in found if step["id"] not in wrappers] or found
        return []

    def _is_delegated(self, step: JsonObject) -> bool:
        return any(above.get("kind") in (Kind.TOOL, Kind.RETRIEVER, Kind.ASIDE) for above in self.path(step)[:-1])

    @cached_property
    def tops(self) -> list[JsonObject]:
        """The steps that nothing called, with Langfuse's record of the trace first."""
        tops = [step for step in self.steps if "parent_run_id" not in step and not step.get("is_logged")]
        return sorted(tops, key=lambda step: not step.get("is_trace"))

    @cached_property
    def outermost(self) -> JsonObject | None:
        """What stands for the whole run. None while its callers may still come, as they end and are written last."""
        if len(self.tops) > 1 and not self.tops[0].get("is_trace") and self.work:
            return self.path(self.work[-1])[0]
        if self.tops or not self.work:
            return next(iter(self.tops), None)
        # The caller of a service is often traced elsewhere, or not at all.
        first, last = _start(self.work[0]), max(map(end_of, self.work))
        wholes = (step for step in self.steps if step.get("is_entry") or step.get("kind") == Kind.AGENT)
        return next((self.path(step)[0] for step in wholes if _start(step) <= first and end_of(step) >= last), None)


def _start(step: JsonObject) -> str:
    return str(step.get("start_time", ""))


def end_of(step: JsonObject) -> str:
    return str(step.get("end_time") or _start(step))


def _with_logged_messages(spans: list[JsonObject]) -> dict[str, JsonObject]:
    steps = {span["id"]: dict(span) for span in spans if "log_order" not in span}
    logged = defaultdict(list)
    for record in sorted((span for span in spans if "log_order" in span), key=lambda span: span["log_order"]):
        logged[record["parent_run_id"]].append(record)
    for call_id, records in logged.items():
        times: JsonObject = {name: records[-1][name] for name in ("start_time", "end_time") if name in records[-1]}
        call = steps.setdefault(call_id, {"id": call_id, "finished": True, "is_logged": True, **times})
        if "kind" not in call:
            call.update(kind=Kind.MODEL, run_type="llm")
        for side in ("inputs", "outputs"):
            if messages := [message for record in records if side in record for message in record[side]["messages"]]:
                call.setdefault(side, {"messages": messages})
    return steps
