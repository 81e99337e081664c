"""Langfuse's exports: a trace's download, and the rows of traces and observations in blob storage."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import cache, partial

from recon_pipeline.core.keys import key_text
from recon_pipeline.core.records import JsonObject, Span
from recon_pipeline.formats.traces.spans import time_in
from recon_pipeline.formats.traces.tracers.conventions import read_attributes
from recon_pipeline.formats.traces.tracers.conventions.langfuse import KINDS
from recon_pipeline.formats.traces.tracers.kinds import Kind
from recon_pipeline.formats.traces.tracers.steps import Conversion, Step, Unreadable
from recon_pipeline.formats.traces.tracers.values import as_list, as_object, decoded

_TRACER = "langfuse"
_OF_LANGSMITH = frozenset({"inputs", "outputs", "parent_run_id", "dotted_order", "operation"})
_OF_A_TRACE = frozenset({"input", "output", "environment", "project_id", "projectId", "bookmarked"})
_OF_A_SCORE = frozenset({"data_type", "dataType", "string_value", "observation_id"})
_LABELS = ("release", "version", "environment", "user_id", "session_id", "prompt_name", "prompt_version")


def recognises(record: JsonObject) -> bool:
    if not _OF_LANGSMITH.isdisjoint(record):
        return False
    return isinstance(record.get("observations"), list) or _is_observation(record) or _is_trace_or_score(record)


def _is_observation(row: JsonObject) -> bool:
    return str(row.get("type")) in KINDS and ("traceId" in row or "trace_id" in row)


def _is_trace_or_score(row: JsonObject) -> bool:
    return "timestamp" in row and "start_time" not in row and not (_OF_A_TRACE | _OF_A_SCORE).isdisjoint(row)


def conversions(record: JsonObject) -> Iterator[Conversion]:
    if _is_observation(record):
        yield partial(_observation, record)
        return
    trace = record.get("trace") or record
    if "timestamp" in trace and _OF_A_SCORE.isdisjoint(trace):
        yield partial(_trace, trace)
    # A list of traces gives only the ids of their observations.
    listed = record.get("observations") or trace.get("observations")
    yield from (partial(_observation, one) for one in as_list(listed) if not isinstance(one, str))


def _trace(record: JsonObject) -> Span:
    row = _row(record)
    if not (trace_id := key_text(row.get("id"))) or not (started := _time(row, "timestamp")):
        raise Unreadable("a trace has no `id` or no `timestamp`")
    step, resource = _step(row)
    step.kind = _kind_by_content(step)
    ids = (trace_id, "trace", None)
    return step.as_span(_TRACER, ids, started, None, finished=True, is_trace=True, resource=resource or None)


def _observation(record: JsonObject) -> Span:
    row = _row(record)
    trace_id, own_id = key_text(row.get("trace_id")), key_text(row.get("id"))
    if not trace_id or not own_id or not (started := _time(row, "start_time")):
        raise Unreadable("an observation has no `id`, no trace id or no start time")
    step, resource = _step(row)
    # Before Langfuse had types for them, tools and agents were plain spans.
    if row.get("type") == "SPAN":
        step.kind = step.kind or _kind_by_content(step)
    elif step.kind != Kind.ASIDE:
        step.kind = KINDS.get(row.get("type", ""), Kind.ASIDE)
    if row.get("level") == "ERROR":
        step.error = str(row.get("status_message") or "the observation has the level `ERROR`")
    return step.as_span(
        _TRACER,
        (trace_id, own_id, key_text(row.get("parent_observation_id"))),
        started,
        _time(row, "end_time"),
        resource=resource or None,
        trace_name=key_text(row.get("trace_name")),
    )


def _time(row: JsonObject, field: str) -> datetime | None:
    try:
        return time_in(row, field)
    except ValueError as error:
        raise Unreadable(str(error)) from None


def _kind_by_content(step: Step) -> Kind | None:
    return None if step.input is None and step.output is None else Kind.CHAIN


def _step(row: JsonObject) -> tuple[Step, JsonObject]:
    """With the attributes of the resource. Langfuse keeps those, and the span's own, in the metadata."""
    metadata = dict(as_object(row.get("metadata")))
    attributes, resource = (as_object(metadata.pop(name, None)) for name in ("attributes", "resourceAttributes"))
    if "name" in as_object(metadata.get("scope")):
        del metadata["scope"]
    step = Step(
        input=decoded(row.get("input")),
        output=decoded(row.get("output")),
        model=row.get("model") or row.get("provided_model_name"),
        thread=row.get("session_id"),
        tags=as_list(row.get("tags") or row.get("trace_tags")) or None,
        metadata={name: row[name] for name in _LABELS if name in row} | metadata,
    )
    return step | read_attributes(attributes) | Step(name=row.get("name")), resource


def _row(record: JsonObject) -> JsonObject:
    """Downloads name fields in camel case, and CSV has empty cells for nulls."""
    return {_snake_case(name): value for name, value in record.items() if value is not None and value != ""}


@cache
def _snake_case(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
