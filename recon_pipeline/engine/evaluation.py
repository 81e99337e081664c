"""Calling one evaluator: never without its evidence, and never taking a failure for a score."""

import numbers
from collections.abc import Callable, Sequence
from copy import deepcopy
from decimal import Decimal
from typing import Any

from recon_pipeline.contracts.snapshot import Evaluator
from recon_pipeline.contracts.trial import LOAD_SECONDS, load_module
from recon_pipeline.core.records import Json, JsonObject, Reason, is_blank
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.engine.prompts import Llm, NoAnswer, Suspended
from recon_pipeline.engine.tasks import Reply, Score, unscored

MAX_COMMENT = 20_000
_NUMBERS = (float, int, numbers.Real, Decimal)
_functions: dict[str, Callable[..., Any]] = {}


def gather(evaluator: Evaluator, evidence: Evidence, reference: JsonObject | None = None) -> JsonObject:
    """The arguments that the evaluator would get, but for `llm`."""
    arguments = {}
    for need in evaluator.needs + evaluator.optional:
        if need == "reference_outputs":
            value = reference
        elif need == "answer" and reference is not None:
            value = evidence.answer_to_compare(reference)
        else:
            value = None if need == "llm" else getattr(evidence, need)
        if value is not None:
            arguments[need] = value
    return arguments


def evaluate(
    name: str,
    evaluator: Evaluator,
    arguments: JsonObject,
    replies: Sequence[Reply],
    watch: Callable[[str, float], None],
) -> Score:
    if missing := [need for need in evaluator.needs if need != "llm" and is_blank(arguments.get(need))]:
        return unscored(Reason.NO_INPUT, f"no {' or '.join(missing)}")
    arguments = arguments | evaluator.settings
    if not evaluator.is_built_in:
        arguments = deepcopy(arguments)  # what one evaluator changes must not reach the next
    llm = None
    if evaluator.model and evaluator.max_chars:
        llm = arguments["llm"] = Llm(evaluator.model, evaluator.max_chars, replies)
    try:
        if evaluator.source not in _functions:
            watch(name, evaluator.timeout + min(LOAD_SECONDS, 4 * evaluator.timeout))  # its file may import a model
            _functions[evaluator.source] = load_module(evaluator).evaluate
        watch(name, evaluator.timeout)
        score = _as_score(_functions[evaluator.source](**arguments), evaluator.min)
    except Suspended as suspended:
        score = Score(
            "deferred", code=Reason.WAITS_FOR_MODEL, reason="it waits for the model", awaits=suspended.request
        )
    except NoAnswer as why:
        score = unscored(Reason.NO_MODEL_REPLY, str(why))
    except BaseException as error:
        score = unscored(Reason.CRASHED, f"crashed: {type(error).__name__}", _as_comment(error))
    if llm:
        score.calls = llm.calls
    return score


def _as_comment(value: Any) -> str:
    text = value if type(value) is str and value.isascii() else str(value).encode(errors="replace").decode()
    return text if len(text) <= MAX_COMMENT else f"{text[:MAX_COMMENT]}… ({len(text):,} characters in all)"


def _as_score(result: Json, minimum: float) -> Score:
    comment = differs = None
    if isinstance(result, dict) and "score" in result:
        if result.get("comment") is not None:
            comment = _as_comment(result["comment"])
        if result.get("differs"):
            differs = [_as_comment(field) for field in result["differs"]]
        result = result["score"]
        if result is None:
            return unscored(Reason.CANNOT_TELL, "the evaluator could not tell", comment)
    # NumPy's bool is no Python number, and is what `array.any()` gives.
    if not isinstance(result, _NUMBERS) and type(result).__name__ != "bool":
        return unscored(Reason.BAD_SCORE, f"returned {type(result).__name__}, which is no score", comment)
    if not 0 <= (score := float(result)) <= 1:
        return unscored(Reason.BAD_SCORE, "returned a score outside 0 to 1", f"{score}. {comment or ''}".strip())
    return Score("scored", score, score >= minimum, None, None, comment, differs)
