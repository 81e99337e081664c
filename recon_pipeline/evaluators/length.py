"""The answer's length is within a range, or near a baseline."""

import json
import re
from typing import Any, Literal

SEMANTIC = False

# Without spaces, a word is one Chinese or Japanese character, or four of Thai, Lao, Burmese or Khmer.
_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_WORD = re.compile(rf"[{_IDEOGRAPHS}]|[{_UNSPACED}]{{1,4}}|\w[^\s{_IDEOGRAPHS}{_UNSPACED}]*")
_as_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


def evaluate(
    answer: Any,
    turns: list[dict[str, Any]] | None = None,
    *,
    at_least: int | None = None,
    at_most: int | None = None,
    baseline: float | None = None,
    factor: float = 3.0,
    unit: Literal["characters", "words"] = "characters",
) -> dict[str, Any]:
    # A conversation has short answers such as "Which order?", so its longest stands for it.
    answers = [turn["answer"] for turn in turns if _answered(turn)] if turns else []
    size = max(_size(one, unit) for one in answers) if answers else _size(answer, unit)
    found = f"The longest answer has {size} {unit}" if len(answers) > 1 else f"{size} {unit}"
    if at_least is not None and size < at_least:
        return {"score": 0.0, "comment": f"{found}, fewer than {at_least}."}
    if at_most is not None and size > at_most:
        return {"score": 0.0, "comment": f"{found}, more than {at_most}."}
    if baseline and not baseline / factor <= size <= baseline * factor:
        comment = f"{found}, {size / baseline:.2f} times the baseline of {baseline:g}."
        return {"score": 0.0, "comment": comment}
    return {"score": 1.0, "comment": f"{found}."}


def validate_settings(
    at_least: int | None, at_most: int | None, baseline: float | None, factor: float, **_: Any
) -> None:
    if not at_least and at_most is None and baseline is None:
        raise ValueError("give `at_least`, `at_most` or `baseline`, or there is nothing to check")
    if any(limit is not None and limit <= 0 for limit in (at_most, baseline)) or (at_least or 0) < 0:
        raise ValueError("`at_least`, `at_most` and `baseline` must be above 0")
    if at_least and at_most and at_least > at_most:
        raise ValueError("`at_least` is above `at_most`, so no answer could pass")
    if factor <= 1:
        raise ValueError("`factor` must be above 1")


def _size(answer: Any, unit: str) -> int:
    text = answer.strip() if isinstance(answer, str) else _as_json(answer)
    return len(text) if unit == "characters" else len(_WORD.findall(text))


def _answered(turn: dict[str, Any]) -> bool:
    return not turn["is_closing"] and turn["answer"] is not None and str(turn["answer"]).strip() not in ("", "{}")
