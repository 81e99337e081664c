"""A run in any of the shapes that LangSmith's SDKs, API and exports give it, as one plain record."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from recon_pipeline.core.keys import key_text, thread_text
from recon_pipeline.core.records import Json, JsonObject, Span, is_blank, parse_json
from recon_pipeline.formats.traces.trace import thread_of

MAX_DEPTH = 200
AGENTS_SDK = "openai-agents-sdk"
_ENDED = ("success", "error", "interrupted", "cancelled")
_ORDER_STEP = re.compile(r"(\d{8}T\d{12})Z(.+)")
_SURROGATE = re.compile("[\ud800-\udfff]")


def parse_run_json(text: bytes | str) -> Json:
    """Raises ValueError. Takes the NaN that Python writes, and the half emoji that JavaScript leaves."""
    try:
        try:
            value = parse_json(text)
        except msgspec.DecodeError:
            lenient = json.dumps(json.loads(text, parse_constant=str), ensure_ascii=False)
            value = parse_json(_SURROGATE.sub("\ufffd", lenient))
    except RecursionError:
        raise ValueError(f"nested more than {MAX_DEPTH} deep") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON ({error.msg}, at {error.lineno}:{error.colno})") from None
    except UnicodeError:
        raise ValueError("not valid UTF-8") from None
    opened = text.count("[") + text.count("{") if isinstance(text, str) else text.count(b"[") + text.count(b"{")
    if opened > MAX_DEPTH and _is_too_deep(value):
        raise ValueError(f"nested more than {MAX_DEPTH} deep")
    return value


def _is_too_deep(value: Json) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            item
            for holder in level
            if isinstance(holder, dict | list)
            for item in (holder.values() if isinstance(holder, dict) else holder)
            if isinstance(item, dict | list)
        ]
        if not level:
            return False
    return True


def spans_of(run: Json, parent: Span | None = None) -> Iterator[Span]:
    """The run and any children nested in it. Raises ValueError, with a cause that quotes nothing."""
    if not isinstance(run, dict):
        raise ValueError("not a JSON object")
    span = _span(run, parent)
    yield span
    for child in _unpacked(run.get("child_runs")) or ():
        yield from spans_of(child, span)


def pulled_spans(run: JsonObject) -> list[Span]:
    """Through text, so that a run from the API meets the same limits and repairs as one from a file."""
    return list(spans_of(parse_run_json(json.dumps(run))))


def _span(run: JsonObject, nested_in: Span | None) -> Span:
    order = _dotted_order(run)
    run_id = key_text(run.get("id") or run.get("run_id")) or (order[-1][2] if order else None)
    if not run_id:
        raise ValueError("the run has no `id`")
    ancestors = _ancestors(run, order, nested_in)
    trace_id = key_text(run.get("trace_id")) or (ancestors[0] if ancestors else run_id)
    says_no_parent = run.get("is_root") or "parent_run_id" in run
    is_root = not ancestors and run.get("is_root") is not False and bool(says_no_parent or trace_id == run_id)
    is_patch = run.get("operation") == "patch"
    names_trace = bool(run.get("trace_id") or order or run.get("is_root"))
    # A patch leaves out what has not changed, its parent too.
    is_root = is_root and (not is_patch or (names_trace and trace_id == run_id))

    started, ended = time_in(run, "start_time"), time_in(run, "end_time")
    if started is None and order and not is_patch:
        started = datetime.strptime(order[-1][1], "%Y%m%dT%H%M%S%f").replace(tzinfo=UTC)
    if started is None and is_root and not is_patch:
        raise ValueError("the run has no `start_time`")

    status = str(run.get("status") or "").lower()
    outputs = _unpacked(run.get("outputs"))
    error = run.get("error") or ("the run has the status `error`" if status == "error" else None)
    # An export may leave out both columns that would say so; then having outputs must.
    silent_on_end = not status and "end_time" not in run and "operation" not in run
    finished = bool(ended or error or status in _ENDED or (silent_on_end and not is_blank(outputs)))
    name, run_type = key_text(run.get("name")), str(run.get("run_type") or "").lower() or None
    payload = {
        "id": run_id,
        "trace_id": trace_id,
        "name": name,
        "run_type": run_type,
        "start_time": started and _iso(started),
        "end_time": ended and _iso(ended),
        "finished": finished,
        "error": error and str(error),
        "inputs": _unpacked(run.get("inputs")),
        "outputs": outputs,
        "metadata": _metadata(run),
        "tags": _unpacked(run.get("tags")) or None,
        "parent_run_id": ancestors[-1] if ancestors else None,
    }
    payload = {field: value for field, value in payload.items() if value is not None}
    project_id = key_text(run.get("project_id") or run.get("session_id"))
    thread = thread_key(payload["metadata"]) if is_root else None
    guess = not is_root and not names_trace
    # An agent's error or pause may lie on any child.
    is_read = bool(error) or (needs_model_calls(payload["metadata"]) if run_type == "llm" else is_threads_node(payload))
    facts = (run_id, trace_id, is_root, name, run_type, started, finished, project_id, thread)
    return Span(*facts, payload, None, guess, is_read)


def needs_model_calls(metadata: Json) -> bool:
    """The Agents SDK's root has the output of whichever model call ended last, which may be a guardrail's."""
    return isinstance(metadata, dict) and metadata.get("ls_integration") == AGENTS_SDK


def is_threads_node(run: JsonObject) -> bool:
    """Only its nodes show which part of a checkpointed graph's state is left from an earlier turn."""
    metadata = run.get("metadata", {})
    return "langgraph_node" in metadata and "thread_id" in metadata and run.get("parent_run_id") == run.get("trace_id")


def thread_key(metadata: JsonObject) -> str | None:
    return thread_text(thread_of(metadata))


def _iso(time: datetime) -> str:
    """As `isoformat` gives a time in UTC with microseconds, in a fifth of its time."""
    return msgspec.to_builtins(time)[:-1] + ("+00:00" if time.microsecond else ".000000+00:00")  # type: ignore[no-any-return]


def _dotted_order(run: JsonObject) -> list[re.Match[str]]:
    steps = run.get("dotted_order")
    return [step for step in map(_ORDER_STEP.fullmatch, steps.split(".")) if step] if isinstance(steps, str) else []


def _ancestors(run: JsonObject, order: list[re.Match[str]], nested_in: Span | None) -> list[str]:
    """The root first and the parent last, as far as they are known."""
    if len(order) > 1:
        return [step[2] for step in order[:-1]]
    if nested_in:
        return [nested_in.trace_id, nested_in.run_id]
    if not run.get("parent_run_ids") and run.get("parent_run_id") is None:
        return []
    listed = _unpacked(run.get("parent_run_ids"))
    known = [*(listed if isinstance(listed, list) else []), run.get("parent_run_id")]
    return [run_id for value in known if (run_id := key_text(value))]


def _unpacked(value: Json) -> Json:
    """Bulk exports hold objects and lists as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[", "null")):
        with suppress(ValueError):
            return parse_run_json(value)
    return value


def _metadata(run: JsonObject) -> JsonObject:
    extra = _unpacked(run.get("extra"))
    places = (
        extra.get("metadata") if isinstance(extra, dict) else None,
        run.get("custom_metadata"),
        run.get("metadata"),
    )
    metadata: JsonObject = {"thread_id": run["thread_id"]} if run.get("thread_id") else {}
    for place in places:
        if place and isinstance(place := _unpacked(place), dict):
            metadata |= place
    return metadata


def time_in(run: JsonObject, field: str) -> datetime | None:
    value = run.get(field)
    if value is None or value == "":
        return None
    try:
        if not isinstance(value, str):
            # JavaScript writes milliseconds; no time in seconds is as large before the year 5000.
            time = datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)
        else:
            time = datetime.fromisoformat(value)
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (TypeError, ValueError, OverflowError, OSError):
        raise ValueError(f"`{field}` is not an ISO time") from None
    # Go writes the year 1 for a time that is not set.
    return time if 1970 <= time.year < 9000 else None
