"""The answer matches every pattern in `must` and none in `must_not`."""

import re
import unicodedata
from functools import cache
from typing import Any

SEMANTIC = False


def evaluate(
    answer: Any,
    *,
    must: str | list[str] | None = None,
    must_not: str | list[str] | None = None,
    ignore_case: bool = False,
) -> dict[str, Any]:
    text = unicodedata.normalize("NFC", answer if isinstance(answer, str) else _text(answer))
    faults = [f"lacks /{wanted}/" for wanted in _listed(must) if not _compiled(wanted, ignore_case).search(text)]
    for banned in _listed(must_not):
        if match := _compiled(banned, ignore_case).search(text):
            faults.append(f'has "{match[0][:80]}", which matches /{banned}/')
    if faults:
        return {"score": 0.0, "comment": f"The answer {'; '.join(faults)}."}
    return {"score": 1.0, "comment": "The answer meets every pattern rule."}


def validate_settings(must: str | list[str] | None, must_not: str | list[str] | None, ignore_case: bool) -> None:
    patterns = _listed(must) + _listed(must_not)
    if not patterns:
        raise ValueError("give `must` or `must_not`, or there is nothing to check")
    for pattern in patterns:
        try:
            compiled = _compiled(pattern, ignore_case)
        except re.error as error:
            raise ValueError(f"/{pattern}/ is not a regular expression: {error}") from None
        if compiled.search("") and compiled.search("\0"):
            raise ValueError(f"/{pattern}/ matches even an empty answer, so it checks nothing")


def _listed(patterns: str | list[str] | None) -> list[str]:
    return [patterns] if isinstance(patterns, str) else patterns or []


@cache
def _compiled(pattern: str, ignore_case: bool) -> re.Pattern[str]:
    return re.compile(unicodedata.normalize("NFC", pattern), re.IGNORECASE if ignore_case else 0)


def _text(value: Any) -> str:
    """The values in any JSON, one to a line."""
    if isinstance(value, dict | list):
        return "\n".join(map(_text, value.values() if isinstance(value, dict) else value))
    return "" if value is None or isinstance(value, bool) else str(value)
