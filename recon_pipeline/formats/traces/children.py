"""What retrievers found and what tools were asked, out of a trace's child runs or its messages."""

import ast
from contextlib import suppress

from recon_pipeline.core.records import Json, JsonObject, canonical, is_blank, parse_json
from recon_pipeline.formats.traces.messages import Message, as_message

_TEXT_FIELDS = ("page_content", "pageContent", "text", "content")
_LIST_FIELDS = ("documents", "docs", "output", "outputs", "results")


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else canonical(value).decode()


def find_documents(value: Json) -> list[JsonObject]:
    """Retrieved items as `text`, `id` and `metadata`. Those with no text are no evidence and are left out."""
    if is_blank(value):
        return []
    if isinstance(value, list):
        is_scored = len(value) == 2 and isinstance(value[0], dict | str) and isinstance(value[1], float)
        return [document for item in (value[:1] if is_scored else value) for document in find_documents(item)]
    if isinstance(value, dict):
        if "lc" in value and "kwargs" in value:
            return find_documents(value["kwargs"])
        if text_field := next((name for name in _TEXT_FIELDS if name in value), None):
            metadata = value["metadata"] if isinstance(value.get("metadata"), dict) else {}
            others = {name: item for name, item in value.items() if name not in (text_field, "metadata", "id", "type")}
            found = {"text": as_text(value[text_field]), "id": value.get("id"), "metadata": others | metadata}
            return [] if is_blank(value[text_field]) else [found]
        if list_field := next((name for name in _LIST_FIELDS if name in value), None):
            return find_documents(value[list_field])
        lists = [item for item in value.values() if isinstance(item, list)]
        if (len(lists) == 1 and all(isinstance(item, dict) for item in lists[0])) or len(value) == 1:
            return find_documents(lists[0] if lists else next(iter(value.values())))
    return [{"text": as_text(value), "id": None, "metadata": {}}]


def call_of_run(run: JsonObject) -> JsonObject:
    outputs = run.get("outputs")
    output = outputs["output"] if isinstance(outputs, dict) and outputs.keys() == {"output"} else outputs
    error = run.get("error")
    if (message := as_message(output)) and message.results:
        output, error = message.results[0]["output"], error or message.results[0]["error"]
    return {
        "name": run.get("name"),
        "args": _arguments(run.get("inputs") or {}),
        "output": output,
        "error": error,
    }


def _arguments(inputs: Json) -> Json:
    """LangChain records a tool's arguments as JSON or a Python repr under `input`."""
    text = inputs.get("input") if isinstance(inputs, dict) and len(inputs) == 1 else None
    if isinstance(text, str) and text.startswith("{"):
        for parse in (parse_json, ast.literal_eval):
            with suppress(Exception):
                return parse_json(canonical(parse(text)))
    return inputs


def calls_of_messages(messages: list[Message]) -> list[JsonObject]:
    calls: list[JsonObject] = []
    unanswered: dict[str, JsonObject] = {}
    for message in messages:
        for asked in message.calls:
            calls.append({"name": asked["name"], "args": asked["args"], "output": None, "error": None})
            unanswered[str(asked["id"])] = calls[-1]
        for result in message.results:
            unanswered.pop(str(result["id"]), {}).update(output=result["output"], error=result["error"])
    return calls
