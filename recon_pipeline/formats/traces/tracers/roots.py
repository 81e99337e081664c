"""The root run of a trace whose outermost span may know nothing of the question, the answer or the user's keys."""

from contextlib import suppress

from recon_pipeline.core.records import Json, JsonObject, is_blank, parse_json
from recon_pipeline.formats.traces.tracers.kinds import Kind
from recon_pipeline.formats.traces.tracers.tree import Tree, end_of

# What these say of an inner span is not true of the run.
_PLUMBING = ("http.", "url.", "net.", "network.", "server.", "db.", "rpc.", "asgi.", "code.", "error.", "langgraph_")
_MAX_STEPS = 8


def root_and_children(run_id: str, tree: Tree) -> tuple[JsonObject, list[JsonObject]]:
    work = tree.work or [tree.outermost or tree.steps[0]]
    first, last = work[0], max(reversed(work), key=end_of)
    top = tree.outermost or tree.path(last)[0]
    to_first, to_last = ([top, *tree.path(step)] for step in (first, last))
    asked = next((step for step in to_first if _is_readable(step.get("inputs"))), {})
    ended = next((step for step in to_last if _is_readable(step.get("outputs")) or step.get("error")), {})
    is_one_call = len(work) == 1 and ended.get("kind") == Kind.MODEL
    root = {
        "id": run_id,
        "trace_id": run_id,
        "name": next((step["trace_name"] for step in to_last if "trace_name" in step), None)
        or next((step["name"] for step in to_last if "name" in step), None),
        "run_type": "llm" if is_one_call else "chain",
        "start_time": top.get("start_time"),
        "end_time": top.get("end_time"),
        "finished": "outputs" in top or all(step["finished"] for step in tree.tops),
        "error": ended.get("error"),
        "inputs": asked.get("inputs"),
        "outputs": _with_steps_between(first, ended) if ended.get("kind") == Kind.MODEL else ended.get("outputs"),
        "metadata": _metadata(tree, top, to_last),
        "tags": list(dict.fromkeys(str(tag) for step in tree.steps for tag in step.get("tags", ()))) or None,
        "content_recorded": bool(ended),
    }
    is_only_the_root = top.get("kind") not in (Kind.TOOL, Kind.RETRIEVER)
    children = [step for step in tree.steps if not (step is top and is_only_the_root)]
    _fill_tools(children, work)
    return {name: value for name, value in root.items() if value is not None}, children


def _is_readable(content: JsonObject | None) -> bool:
    """Some tracers print a graph's messages as Python would. The model calls below have them whole."""
    if not content:
        return False
    listed = content.get("messages")
    return not (isinstance(listed, list) and any(isinstance(one, str) and "content=" in one for one in listed))


def _messages(step: JsonObject, side: str) -> list[JsonObject]:
    listed = step.get(side, {}).get("messages")
    return [one for one in listed if isinstance(one, dict)] if isinstance(listed, list) else []


def _with_steps_between(first: JsonObject, last: JsonObject) -> Json:
    """The last prompt of an agent's loop holds the tool calls and results since its first, which may have no spans."""
    opening, closing, reply = _messages(first, "inputs"), _messages(last, "inputs"), _messages(last, "outputs")
    opening, closing = ([one for one in prompt if one.get("role") != "system"] for prompt in (opening, closing))
    between = closing[len(opening) :]
    if opening and reply and closing[: len(opening)] == opening and all(one.get("role") != "user" for one in between):
        return {"messages": between + reply}
    return last.get("outputs")


def _fill_tools(children: list[JsonObject], calls: list[JsonObject]) -> None:
    """A tool's span often has only the id of the call. The model's messages have the rest."""
    tools = [one for one in children if "tool_call_id" in one and not {"inputs", "outputs"} <= one.keys()]
    if not (bare := {tool["tool_call_id"]: tool for tool in tools}):
        return
    for message in (one for call in calls for side in ("inputs", "outputs") for one in _messages(call, side)):
        if tool := bare.get(str(message.get("tool_call_id"))):
            tool.setdefault("outputs", {"output": message.get("content")})
        listed = message.get("tool_calls")
        for asked in listed if isinstance(listed, list) else ():
            with suppress(ValueError, KeyError, TypeError, RecursionError):
                bare[asked["id"]].setdefault("inputs", parse_json(asked["function"]["arguments"]))


def _metadata(tree: Tree, top: JsonObject, to_answer: list[JsonObject]) -> JsonObject:
    """An outer span's value goes before an inner one's, and any span's before the resource's."""
    ranked = [*to_answer, *sorted(tree.steps, key=lambda step: len(tree.path(step)))]
    metadata: JsonObject = {}
    for step in ranked:
        for name, value in step.get("metadata", {}).items():
            if not is_blank(value) and (step is top or not name.startswith(_PLUMBING)):
                metadata.setdefault(name, value)
    # The service that answered, before the gateway in front of it.
    for step in [*reversed(to_answer), *ranked]:
        metadata = step.get("resource", {}) | metadata
    return _nested(metadata) | metadata


def _nested(metadata: JsonObject) -> JsonObject:
    """So that the path `metadata.order.id` finds the attribute `order.id`."""
    nested: JsonObject = {}
    holders: dict[tuple[str, ...], JsonObject] = {(): nested}
    # Longer names first: `a.b.c` has no other unquoted path, should there be an `a.b` too.
    for name in sorted((name for name in metadata if "." in name), key=lambda name: -name.count(".")):
        *steps, leaf = name.split(".", _MAX_STEPS)
        for depth in range(1, len(steps) + 1):
            if (place := tuple(steps[:depth])) not in holders:
                holders[place] = holders[place[:-1]][place[-1]] = {}
        holders[tuple(steps)].setdefault(leaf, metadata[name])
    return nested
