"""No tool call failed, whether the tool raised the error or returned it as text."""

import json
import re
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


def evaluate(
    tool_calls: list[dict[str, Any]] | None = None,
    *,
    pattern: str | None = None,
    ignore: list[str] | None = None,
) -> dict[str, Any]:
    if tool_calls is None:
        return {"score": None, "comment": "The trace does not show whether tools were called."}
    calls = {number: call for number, call in enumerate(tool_calls, 1) if call["name"] not in (ignore or ())}
    faults = [
        f"call {number} to {call['name']}: {failure.strip()[:200]}"
        for number, call in calls.items()
        if (failure := _failure(call) or _matching(call, pattern))
    ]
    if faults:
        return {
            "score": 0.0,
            "comment": f"{len(faults)} of {len(calls)} calls failed: {'; '.join(faults[:5])}",
        }
    if calls and all(call.get("output") is None for call in calls.values()):
        return {"score": None, "comment": "The trace shows tool calls, but none of their results."}
    return {"score": 1.0, "comment": f"No tool call failed ({len(calls)} made)."}


def validate_settings(pattern: str | None, **_: Any) -> None:
    try:
        re.compile(pattern or "")
    except re.error as error:
        raise ValueError(f"`pattern` is not a regular expression: {error}") from None


def _matching(call: dict[str, Any], pattern: str | None) -> str | None:
    if not pattern:
        return None
    output = call.get("output")
    text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
    return (text or "no output") if re.search(pattern, text) else None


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
