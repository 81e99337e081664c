"""The content blocks of a message. LangChain passes each provider's blocks on, so any message may hold any of them."""

from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from recon_pipeline.core.records import Json, JsonObject, parse_json
from recon_pipeline.formats.traces.documents import as_text, find_documents

_TEXT = (None, "text", "input_text", "output_text", "text_delta")
_THINKING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content", "mcp_list_tools", "compaction")
HOSTED_ITEMS = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call")
"""Of OpenAI's Responses API: the call and its result in one."""


@dataclass(slots=True)
class Call:
    id: Json
    name: Json
    args: Json
    is_hosted: bool = False
    """The provider ran it."""
    error: str | None = None
    """Why the call could not be made at all."""


@dataclass(slots=True)
class Result:
    call_id: Json
    output: Json
    error: str | None = None
    documents: list[JsonObject] | None = None
    """What a search found, where that is not simply `output`."""
    is_withheld: bool = False
    """The model saw more than the trace shows."""


@dataclass(slots=True)
class Content:
    texts: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    documents: list[JsonObject] = field(default_factory=list)
    has_unread: bool = False
    """An image, say, or a block of an unknown kind."""


def read_content(content: Json) -> Content:
    found = Content()
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, str):
            found.texts.append(block)
        elif isinstance(block, dict):
            # Google's SDK writes every field of a part, and null in all but one.
            _add(found, {name: value for name, value in block.items() if value is not None})
    return found


def as_call(call: JsonObject, *, is_hosted: bool = False) -> Call:
    function = call["function"] if isinstance(call.get("function"), dict) else call
    args: Json = next((function[name] for name in ("args", "arguments", "input") if name in function), {})
    if isinstance(args, str):
        # What does not parse stays text, for a check on arguments to find fault with.
        with suppress(msgspec.DecodeError, RecursionError):
            args = parse_json(args or "{}")
    name = function.get("name")
    return Call(call.get("call_id") or call.get("id") or call.get("toolUseId"), name, args, is_hosted)


def as_result(call_id: Json, content: Json, failed: bool = False) -> Result:
    is_text_or_blocks = not isinstance(content, dict)
    output = (is_text_or_blocks and "\n".join(read_content(content).texts)) or content
    return Result(call_id, output, as_text(output or "the tool failed") if failed else None)


def _add(found: Content, block: JsonObject) -> None:
    kind = block.get("type")
    match block:
        case {"thought": True} | {"reasoningContent": _} | {"cachePoint": _}:
            pass
        case {"text": str(text)} if kind in _TEXT:
            found.texts.append(text)
        case {"refusal": str(text)}:
            found.texts.append(text)
        case {"citationsContent": {"content": list(cited)}}:
            found.texts += read_content(cited).texts
        case {"toolUse": dict(call)} | {"functionCall": dict(call)} | {"function_call": dict(call)}:
            found.calls.append(as_call(call))
        case {"type": "tool_use" | "tool_call" | "function_call" | "custom_tool_call"}:
            found.calls.append(as_call(block))
        case {"type": "computer_call" | "shell_call" | "local_shell_call" | "apply_patch_call"}:
            found.calls.append(Call(block.get("call_id"), str(kind).removesuffix("_call"), block.get("action", {})))
        case {"type": "tool_result"}:
            found.results.append(as_result(block.get("tool_use_id"), block.get("content"), bool(block.get("is_error"))))
        case {"toolResult": dict(result)}:
            failed = result.get("status") == "error"
            found.results.append(as_result(result.get("toolUseId"), result.get("content"), failed))
        case {"functionResponse": dict(result)} | {"function_response": dict(result)}:
            found.results.append(Result(result.get("id"), result.get("response")))
        case {"type": "document", "source": {"type": "text", "data": str(text)}}:
            found.documents += find_documents({"text": text, "title": block.get("title")})
        case {"type": "search_result", "content": list(texts)}:
            found.documents += find_documents({"text": "\n".join(read_content(texts).texts), "id": block.get("source")})
        case _ if kind not in _THINKING and not _add_hosted(found, block):
            found.has_unread = True


def _add_hosted(found: Content, block: JsonObject) -> bool:
    kind = str(block.get("type"))
    if kind in HOSTED_ITEMS:
        args = block.get("action") or {name: block[name] for name in ("queries", "code") if name in block}
        found.calls.append(as_call({"name": kind.removesuffix("_call"), "args": args} | _mcp(block), is_hosted=True))
        found.results.append(_result_of_item(kind, block))
        found.has_unread |= kind == "image_generation_call"
    elif kind in ("server_tool_use", "mcp_tool_use", "server_tool_call"):
        found.calls.append(as_call(block, is_hosted=True))
    elif kind.endswith("_tool_result"):
        found.results.append(_server_result(kind, block))
    else:
        return False
    found.texts.clear()  # what came before the tool only announced it
    return True


def _mcp(item: JsonObject) -> JsonObject:
    return {"name": item.get("name"), "args": item.get("arguments", {})} if item["type"] == "mcp_call" else {}


def _result_of_item(kind: str, item: JsonObject) -> Result:
    status = item.get("status", "completed")
    error = item.get("error") or (status in ("failed", "incomplete") and f"its status is {status}")
    shown = item.get("results") or item.get("output") or item.get("outputs")
    is_search = kind.endswith("search_call")
    documents = find_documents(shown) if is_search or not shown else None
    is_withheld = not error and not shown and kind != "mcp_call" and item.get("results") != []
    return Result(None, shown or {"status": status}, as_text(error) if error else None, documents, is_withheld)


def _server_result(kind: str, block: JsonObject) -> Result:
    """Anthropic's, or LangChain's standard form of any provider's."""
    call_id, content = block.get("tool_use_id") or block.get("tool_call_id"), block.get("content", block.get("output"))
    details = content if isinstance(content, dict) else {}
    failed = block.get("is_error") or block.get("status") == "error"
    result = as_result(call_id, content, bool(failed or details.get("error_code") or details.get("return_code")))
    if page := read_content(details.get("content")).documents:
        result.documents = page
    is_encrypted = isinstance(content, list) and any("encrypted_content" in as_text(item) for item in content[:1])
    if not result.error and (content is None or is_encrypted or kind == "web_search_tool_result"):
        result.output, result.documents, result.is_withheld = content or {"status": "completed"}, [], content != []
    return result
