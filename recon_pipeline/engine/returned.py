"""What an evaluator returned, as a score: a number, a result, or several results as LangSmith has them."""

import numbers
from decimal import Decimal
from typing import Any

from msgspec.structs import replace

from recon_pipeline.core.records import Reason
from recon_pipeline.engine.tasks import Score, unscored

MAX_COMMENT = 20_000
_NUMBERS = (float, int, numbers.Real, Decimal)


def as_comment(value: Any) -> str:
    text = value if type(value) is str and value.isascii() else str(value).encode(errors="replace").decode()
    return text if len(text) <= MAX_COMMENT else f"{text[:MAX_COMMENT]}… ({len(text):,} characters in all)"


def as_score(returned: Any, check: str, minimum: float) -> Score:
    if type(returned) is dict and type(score := returned.get("score")) is float and 0 <= score <= 1:  # as most are
        comment, differs = returned.get("comment"), returned.get("differs")
        if not differs:
            return Score(
                "scored", score, score >= minimum, None, None, None if comment is None else as_comment(comment)
            )
    if isinstance(returned, dict) and "score" not in returned:
        returned = returned.get("results", returned)
    if not isinstance(returned, list):
        return _one(_plain(returned), minimum)
    results = list(map(_plain, returned))
    if not results or not all(isinstance(result, dict) for result in results):
        return unscored(Reason.BAD_SCORE, "returned list, which is no score")
    results = [result for result in results if result.get("key") == check] or results
    return _one(results[0], minimum) if len(results) == 1 else _worst(results, minimum)


def _plain(result: Any) -> Any:
    """An `EvaluationResult` is known by its fields, so that other evaluators need not load LangSmith."""
    if hasattr(result, "score") and hasattr(result, "key"):
        return {name: getattr(result, name, None) for name in ("key", "score", "value", "comment")}
    return result


def _worst(results: list[dict[str, Any]], minimum: float) -> Score:
    """A failure stands whatever the others say. A pass needs them all."""
    scores = [(result.get("key"), _one(result, minimum)) for result in results]
    worst = min((score for _, score in scores), key=lambda one: (one.passed is not False, one.score or 0))
    lines = (f"{key}: {one.reason or format(one.score, 'g')}. {one.comment or ''}".strip() for key, one in scores)
    return replace(worst, comment=as_comment("\n".join(lines)))


def _one(result: Any, minimum: float) -> Score:
    comment = differs = None
    if isinstance(result, dict) and ("score" in result or "value" in result):
        if result.get("comment") is not None:
            comment = as_comment(result["comment"])
        if result.get("differs"):
            differs = [as_comment(field) for field in result["differs"]]
        result, value = result.get("score"), result.get("value")
        if result is None and value is None:
            return unscored(Reason.CANNOT_TELL, "the evaluator could not tell", comment)
        if result is None and not isinstance(value, bool):  # a label or a count does not say what is good
            comment = as_comment(f"{value}. {comment or ''}".strip())
            return unscored(Reason.BAD_SCORE, "returned a value and no score", comment)
        result = value if result is None else result
    # NumPy's bool is no Python number, and is what `array.any()` gives.
    if not isinstance(result, _NUMBERS) and type(result).__name__ != "bool":
        return unscored(Reason.BAD_SCORE, f"returned {type(result).__name__}, which is no score", comment)
    if not 0 <= (score := float(result)) <= 1:
        return unscored(Reason.BAD_SCORE, "returned a score outside 0 to 1", f"{score}. {comment or ''}".strip())
    return Score("scored", score, score >= minimum, None, None, comment, differs)
