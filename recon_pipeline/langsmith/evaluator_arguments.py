"""The `run` and `example` that evaluators written for LangSmith take, as the SDK's own classes."""

from typing import Any
from uuid import UUID

from langsmith.schemas import Example, Run

from recon_pipeline.core.records import Json, JsonObject, digest

_NOT_RECORDED = frozenset(
    {"feedback_stats", "first_token_time", "events"}
    | {name for name in Run.model_fields if name.endswith(("_tokens", "_cost", "_details"))}
)


class NotRecorded(Exception):
    """Not an AttributeError, which `getattr` with a default would hide."""


class _RecordedRun(Run):
    def __getattribute__(self, name: str) -> Any:
        # As None, these would pass a test such as `(run.total_cost or 0) < 1`.
        if name in _NOT_RECORDED:
            raise NotRecorded(f"recon does not record a run's `{name}`")
        return super().__getattribute__(name)


def as_run(trace: JsonObject) -> Run:
    """`trace` is a root span with `children`. A child whose parent is not among them hangs from the root."""
    root = _run(trace, trace)
    runs = {span["id"]: _run(span, trace) for span in trace["children"]}
    for span in trace["children"]:
        parent, child = runs.get(span.get("parent_run_id"), root), runs[span["id"]]
        child.parent_run_id = parent.id
        parent.child_runs = [*(parent.child_runs or ()), child]
    return root


def as_example(example: JsonObject) -> Example:
    return Example(id=digest([example["inputs"], example["outputs"]]), **example)


def _run(span: JsonObject, root: JsonObject) -> Run:
    return _RecordedRun(
        id=_uuid(span["id"]),
        trace_id=_uuid(root.get("trace_id") or root["id"]),
        name=span.get("name", ""),
        run_type=span.get("run_type", "chain"),
        start_time=span.get("start_time") or root["start_time"],
        end_time=span.get("end_time"),
        status="error" if span.get("error") else "success" if span["finished"] else "pending",
        error=span.get("error"),
        inputs=_as_object("input", span.get("inputs")),
        outputs=_as_object("output", span.get("outputs")),
        tags=[str(tag) for tag in tags] if isinstance(tags := span.get("tags", []), list) else [str(tags)],
        extra={"metadata": span.get("metadata", {})},
        child_runs=[],
    )


def _uuid(run_id: str) -> UUID:
    try:
        return UUID(run_id)
    except ValueError:
        return UUID(digest(run_id))  # other tracers' ids are no UUIDs


def _as_object(name: str, value: Json) -> Json:
    return value if isinstance(value, dict | None) else {name: value}
