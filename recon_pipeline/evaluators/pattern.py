"""The answer matches every pattern in `must` and none in `must_not`."""

import re
import unicodedata
from functools import cache
from typing import Any

SEMANTIC = False


def evaluate(
    answer: Any,
    turns: list[dict[str, Any]] | None = None,
    *,
    must: str | list[str] | None = None,
    must_not: str | list[str] | None = None,
    ignore_case: bool = False,
    every_turn: bool = False,
) -> dict[str, Any]:
    if not turns and _meets(unicodedata.normalize("NFC", _text(answer)), must, must_not, ignore_case):
        return {"score": 1.0}
    turns = turns or [{"answer": answer, "is_closing": False}]
    texts = {number: unicodedata.normalize("NFC", _text(turn["answer"])) for number, turn in enumerate(turns, 1)}
    answered = [number for number, turn in enumerate(turns, 1) if _answered(turn)] or list(texts)
    place = {number: f" in turn {number}" if len(turns) > 1 else "" for number in texts}
    faults = []
    for wanted in _listed(must):
        lacking = [number for number, text in texts.items() if not _compiled(wanted, ignore_case).search(text)]
        if every_turn:
            faults += [f"lacks /{wanted}/{place[number]}" for number in answered if number in lacking]
        elif len(lacking) == len(texts):
            faults.append(f"lacks /{wanted}/")
    for banned in _listed(must_not):
        for number, text in texts.items():
            if (text or number in answered) and (match := _compiled(banned, ignore_case).search(text)):
                faults.append(f'has "{match[0][:80]}"{place[number]}, which matches /{banned}/')
    if faults:
        return {"score": 0.0, "comment": f"The answer {'; '.join(faults)}."}
    return {"score": 1.0}


def validate_settings(
    must: str | list[str] | None, must_not: str | list[str] | None, ignore_case: bool, **_: Any
) -> None:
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


def _meets(text: str, must: str | list[str] | None, must_not: str | list[str] | None, ignore_case: bool) -> bool:
    """The usual case, without the work of finding out what is wrong."""
    for patterns, is_wanted in ((must, True), (must_not, False)):
        for pattern in _listed(patterns):
            if bool(_compiled(pattern, ignore_case).search(text)) != is_wanted:
                return False
    return True


def _listed(patterns: str | list[str] | None) -> list[str]:
    return [patterns] if isinstance(patterns, str) else patterns or []


@cache
def _compiled(pattern: str, ignore_case: bool) -> re.Pattern[str]:
    return re.compile(unicodedata.normalize("NFC", pattern), re.IGNORECASE if ignore_case else 0)


def _text(value: Any) -> str:
    """The values in any JSON, one to a line."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict | list):
        return "\n".join(map(_text, value.values() if isinstance(value, dict) else value))
    return "" if value is None or isinstance(value, bool) else str(value)


def _answered(turn: dict[str, Any]) -> bool:
    return not turn["is_closing"] and turn["answer"] is not None and str(turn["answer"]).strip() not in ("", "{}")
