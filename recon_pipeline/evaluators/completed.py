"""The run ended without an error and gave an answer."""

from typing import Any

SEMANTIC = False


def evaluate(answer: Any = None, error: str | None = None) -> dict[str, Any]:
    if error and error.strip():
        return {"score": 0.0, "comment": f"The run failed: {error.strip().splitlines()[0][:300]}"}
    # Finding nothing is an answer.
    if answer != [] and _is_blank(answer):
        return {"score": 0.0, "comment": "The run gave no answer."}
    return {"score": 1.0}


def _is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, list):
        return all(map(_is_blank, value))
    return value is None or value == {}
