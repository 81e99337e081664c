"""OTLP JSON: batches of spans and log records, as a collector, an SDK or Tempo writes them."""

import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from recon_pipeline.core.records import Json, JsonObject, Span, digest
from recon_pipeline.core.times import EPOCH
from recon_pipeline.formats.traces.tracers.conventions import read_attributes
from recon_pipeline.formats.traces.tracers.conventions.genai_events import read_event
from recon_pipeline.formats.traces.tracers.kinds import Kind
from recon_pipeline.formats.traces.tracers.steps import Conversion, Step, Unreadable

_TRACER = "otlp"
_BATCHES = frozenset({"resourceSpans", "batches", "resourceLogs", "resourceMetrics"})
_ENTRY_KINDS = (2, 5, "SPAN_KIND_SERVER", "SPAN_KIND_CONSUMER")
_PARENT_IS_REMOTE = 0x200
_HEX = re.compile("[0-9a-fA-F]+")


def recognises(record: JsonObject) -> bool:
    return "id" not in record and not _BATCHES.isdisjoint(record)


def conversions(batch: JsonObject) -> Iterator[Conversion]:
    for source in batch.get("resourceSpans") or batch.get("batches") or ():
        resource = _attributes(source.get("resource") or {})
        for scope in source.get("scopeSpans") or source.get("instrumentationLibrarySpans") or ():
            yield from (partial(_span, span, resource) for span in scope.get("spans") or ())
    for source in batch.get("resourceLogs") or ():
        for scope in source.get("scopeLogs") or source.get("instrumentationLibraryLogs") or ():
            yield from (partial(_log_record, *placed) for placed in enumerate(scope.get("logRecords") or ()))


def _span(span: JsonObject, resource: JsonObject) -> Span:
    trace_id, span_id = _ids(span)
    if not (started := _time(span.get("startTimeUnixNano"))):
        raise Unreadable("a span has no `startTimeUnixNano`")
    attributes = _attributes(span)
    events = [(event.get("name"), _attributes(event)) for event in span.get("events") or ()]
    told = [step for name, details in events if (step := read_event(name, details, None))]
    prompt = [message for step in told for message in step.prompt or ()]
    reply = [message for step in told for message in step.reply or ()]
    step = read_attributes(attributes) | Step(
        kind=Kind.MODEL if told else None,
        name=span.get("name"),
        prompt=prompt or None,
        reply=reply or None,
        error=_error(span.get("status") or {}, attributes, events),
    )
    is_entry = span.get("kind") in _ENTRY_KINDS or int(span.get("flags") or 0) & _PARENT_IS_REMOTE
    ids = (trace_id, span_id, _id(span.get("parentSpanId"), 8))
    # A span is exported when it has ended.
    ended = _time(span.get("endTimeUnixNano")) or started
    return step.as_span(_TRACER, ids, started, ended, resource=resource or None, is_entry=bool(is_entry) or None)


def _log_record(position: int, record: JsonObject) -> Span | None:
    """Stored by itself, since its span and the other messages of that call may be in any other file."""
    step = read_event(record.get("eventName"), _attributes(record), _value(record.get("body")))
    if not step:
        return None
    trace_id, span_id = _ids(record)
    written = int(record.get("timeUnixNano") or 0) or int(record.get("observedTimeUnixNano") or 0)
    ids = (trace_id, f"{span_id}:{digest([written, step.prompt, step.reply])}", span_id)
    step.kind = Kind.MODEL
    return step.as_span(_TRACER, ids, _time(written), _time(written), log_order=[written, position])


def _error(status: JsonObject, attributes: JsonObject, events: list[tuple[Json, JsonObject]]) -> str | None:
    if status.get("code") not in (2, "2", "STATUS_CODE_ERROR"):
        return None
    raised = next((details for name, details in reversed(events) if name == "exception"), {})
    exception = ": ".join(str(raised[part]) for part in ("exception.type", "exception.message") if raised.get(part))
    return str(status.get("message") or exception or attributes.get("error.type") or "the span has the status `error`")


def _ids(record: JsonObject) -> tuple[str, str]:
    trace_id, span_id = _id(record.get("traceId"), 16), _id(record.get("spanId"), 8)
    if not trace_id or not span_id:
        raise Unreadable("a span or a logged message has no `traceId` or no `spanId`")
    return trace_id, span_id


def _id(text: str | None, size: int) -> str | None:
    """As lower-case hex. All zeros stand for none."""
    if not text:
        return None
    # Tempo leaves out leading zeros. Base64 of these sizes ends in `=`.
    if _HEX.fullmatch(text) and len(text) <= 2 * size:
        return text.lower().zfill(2 * size) if text.strip("0") else None
    with suppress(ValueError):
        if len(raw := b64decode(text, b"-_")) == size:
            return raw.hex() if any(raw) else None
    raise Unreadable("an id is neither hex nor base64")


def _time(nanoseconds: Json) -> datetime | None:
    try:
        count = int(nanoseconds or 0)
        return EPOCH + timedelta(microseconds=count // 1000) if count > 0 else None
    except (ValueError, OverflowError):
        raise Unreadable("a time is not a number of nanoseconds") from None


def _attributes(holder: JsonObject, field: str = "attributes") -> JsonObject:
    return {str(pair["key"]): _value(pair.get("value")) for pair in holder.get(field) or ()}


def _value(value: JsonObject | None) -> Json:
    for kind, held in (value or {}).items():
        if kind in ("stringValue", "boolValue", "doubleValue", "bytesValue") and held is not None:
            return held
        if kind == "intValue" and held is not None:
            return int(held) if re.fullmatch(r"-?\d{1,19}", str(held)) else held
        if kind == "arrayValue" and held is not None:
            return [_value(item) for item in held.get("values") or ()]
        if kind == "kvlistValue" and held is not None:
            return _attributes(held, "values")
    return None
