"""The agent seldom had to try a tool again after it failed."""

import json
import re
from collections import Counter
from contextlib import suppress
from typing import Any

SEMANTIC = False

_ERROR_TEXT = re.compile(
    r"""\W{0,3}(?:
        (?!no\ |standard\ |mean\ |margin\ )(?:[\w.]{1,30}\ ){0,2}
        (?:error|exception|[\w.]{1,60}(?-i:Error|Exception))(?:\s?[:：!]|\(|\]|$)
      | error\ (?:\d{3}\b|-|(?:\w+ing|in|while|when|code)\b[^\n]*:)
      | (?:fehler|erreur|erro|errore|ошибка|错误|錯誤|エラー|오류|خطأ|त्रुटि|ข้อผิดพลาด|failed|fatal)\s?[:：]
      | an?\ (?:\w+\ )?(?:error|exception)\ (?:has\ )?occurred
      | traceback\ \(most | failed\ to\ | (?:request|query|command)\ (?:failed|timed\ out)
      | http(?:/[\d.]+)?\ [45]\d\d\b
    )""",
    re.IGNORECASE | re.VERBOSE,
)


def evaluate(tool_calls: list[dict[str, Any]] | None = None, *, at_most: int = 1) -> dict[str, Any]:
    if tool_calls is None:
        return {"score": None, "comment": "The trace does not show whether tools were called."}
    retried: Counter[str] = Counter()
    last_failed: dict[str, bool] = {}
    for call in tool_calls:
        if last_failed.get(call["name"]):
            retried[call["name"]] += 1
        last_failed[call["name"]] = _failure(call) is not None
    if retried:
        tools = ", ".join(f"{name} ({count})" for name, count in retried.most_common(10))
        return {
            "score": float(retried.total() <= at_most),
            "comment": f"Retries: {tools}; {at_most} allowed.",
        }
    if len(tool_calls) > len(last_failed) and all(call.get("output") is None for call in tool_calls):
        return {"score": None, "comment": "A tool was called again, but the trace shows no results."}
    return {"score": 1.0, "comment": f"No tool call was a retry ({len(tool_calls)} made)."}


def validate_settings(at_most: int) -> None:
    if at_most < 0:
        raise ValueError("`at_most` must be 0 or more")


def _failure(call: dict[str, Any]) -> str | None:
    """What went wrong in a call, whether the tool raised it or returned it."""
    if call.get("error"):
        return str(call["error"])
    output = call.get("output")
    match output:
        case [{"type": "text", "text": text}]:
            output = text
    if isinstance(output, str):
        if _ERROR_TEXT.match(output.lstrip()[:300]):
            return output
        with suppress(ValueError):
            output = json.loads(output)
    if isinstance(output, dict) and _is_error_object(output):
        return json.dumps(output, ensure_ascii=False)
    return None


def _is_error_object(output: dict[str, Any]) -> bool:
    code = output.get("status_code", output.get("statusCode"))
    return (
        any(output.get(key) for key in ("error", "errors", "isError", "is_error"))
        or any(output.get(key) is False for key in ("ok", "success"))
        or output.get("status") in ("error", "ERROR")
        or (isinstance(code, int) and 400 <= code < 600)
    )
