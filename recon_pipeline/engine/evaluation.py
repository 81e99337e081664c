"""Calling one evaluator: never without its evidence, and never taking a failure for a score."""

from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from functools import cache
from inspect import isawaitable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from recon_pipeline.contracts.evaluator_files import imports_of
from recon_pipeline.contracts.functions import function_in, load_module
from recon_pipeline.contracts.snapshot import Evaluator
from recon_pipeline.contracts.trial import LOAD_SECONDS
from recon_pipeline.core.records import JsonObject, Reason, is_blank
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.engine.prompts import Llm, NoAnswer, Suspended
from recon_pipeline.engine.returned import as_comment, as_score
from recon_pipeline.engine.tasks import Reply, Score, unscored

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_MODEL_LIBRARIES = {
    *("openai", "anthropic", "google", "boto3", "cohere", "mistralai", "groq", "ollama", "litellm", "langchain"),
    *("openevals", "agentevals", "autoevals", "deepeval", "ragas", "phoenix", "dspy", "httpx", "requests", "aiohttp"),
}
_modules: dict[str, ModuleType] = {}
_functions: dict[tuple[str, str], Callable[..., Any]] = {}


def calls_a_model(evaluator: Evaluator) -> bool:
    """Through `llm`, or by itself as far as its imports show."""
    libraries = (name.partition("_")[0] for name in imports_of(evaluator.source))
    return bool(evaluator.model) or not _MODEL_LIBRARIES.isdisjoint(libraries)


def gather(evaluator: Evaluator, evidence: Evidence, reference: JsonObject | None = None) -> JsonObject:
    """The arguments that the evaluator would get, as JSON and but for `llm`."""
    arguments = {}
    for need in evaluator.needs + evaluator.optional:
        if need == "reference_outputs":
            value = reference
        elif need == "answer" and reference is not None:
            value = evidence.answer_to_compare(reference)
        elif need == "run":
            value = evidence.trace.root | {"children": evidence.trace.children}
        elif need == "example":
            value = reference and {
                "inputs": evidence.example_inputs,
                "outputs": reference,
                "metadata": evidence.metadata,
            }
        else:
            value = None if need == "llm" else getattr(evidence, need)
        if need in ("question", "answer") and evaluator.is_built_in and "turns" in evaluator.optional:
            # It reads every turn, so a last one with no answer must not keep it from being called.
            said = [value, *(turn[need] for turn in reversed(evidence.turns or ()))]
            value = next((one for one in said if not is_blank(one)), value)
        if value is not None:
            arguments[need] = value
    return arguments


def evaluate_on(
    name: str,
    evaluator: Evaluator,
    evidence: Evidence,
    reference: JsonObject | None,
    replies: Sequence[Reply],
    watch: Callable[[str, float], None],
) -> Score:
    reads_answer = "answer" in evaluator.needs or "answer" in evaluator.optional
    if reads_answer and (no_answer := evidence.why_no_answer):
        return unscored(*no_answer)
    return evaluate(name, evaluator, gather(evaluator, evidence, reference), replies, watch)


def evaluate_turns(
    name: str,
    evaluator: Evaluator,
    conversation: Conversation,
    replies: Sequence[Reply],
    watch: Callable[[str, float], None],
) -> Score:
    """The worst turn's score. A turn that could not be scored keeps the others from passing for it."""
    scores: dict[int, Score] = {}
    calls: list[str] = []
    for position, turn in conversation.each_turn():
        score = scores[position] = evaluate_on(name, evaluator, turn, None, replies[len(calls) :], watch)
        calls += score.calls or ()
        if score.awaits:
            return score

    def rank(position: int) -> tuple[int, float]:
        score = scores[position]
        has_nothing_to_judge = score.code in (Reason.NO_INPUT, Reason.CANNOT_TELL)
        return 3 if has_nothing_to_judge else {False: 0, None: 1, True: 2}[score.passed], score.score or 0

    worst = min(scores, key=rank)
    comment = scores[worst].comment
    return replace(scores[worst], comment=comment and conversation.at(worst, comment), calls=calls or None)


def evaluate(
    name: str,
    evaluator: Evaluator,
    arguments: JsonObject,
    replies: Sequence[Reply],
    watch: Callable[[str, float], None],
) -> Score:
    if missing := [need for need in evaluator.needs if need != "llm" and _is_missing(need, evaluator, arguments)]:
        return unscored(Reason.NO_INPUT, f"no {' or '.join(missing)}")
    arguments = arguments | evaluator.settings
    if not evaluator.is_built_in:
        arguments = deepcopy(arguments)  # what one evaluator changes must not reach the next
    llm = None
    if evaluator.model and evaluator.max_chars:
        llm = arguments["llm"] = Llm(evaluator.model, evaluator.max_chars, replies)
    try:
        if (key := (evaluator.source, evaluator.use)) not in _functions:
            watch(name, evaluator.timeout + min(LOAD_SECONDS, 4 * evaluator.timeout))  # its file may import a model
            _functions[key] = _load(evaluator)
        watch(name, evaluator.timeout)
        returned = _functions[key](**arguments)
        score = as_score(_awaited(returned) if isawaitable(returned) else returned, name, evaluator.min)
    except Suspended as suspended:
        score = Score(
            "deferred", code=Reason.WAITS_FOR_MODEL, reason="it waits for the model", awaits=suspended.request
        )
    except NoAnswer as why:
        score = unscored(why.code, why.reason, why.comment and as_comment(why.comment))
    except BaseException as error:
        score = unscored(Reason.CRASHED, f"crashed: {type(error).__name__}", as_comment(error))
    if llm:
        score.calls = llm.calls
    return score


def _is_missing(need: str, evaluator: Evaluator, arguments: JsonObject) -> bool:
    if need == "answer" and arguments.get(need) == []:
        # It can be the right answer and have the right form, but has no meaning to judge.
        return evaluator.semantic and arguments.keys().isdisjoint(("reference_outputs", "example"))
    return is_blank(arguments.get(need))


def _load(evaluator: Evaluator) -> Callable[..., Any]:
    if evaluator.source not in _modules:
        _modules[evaluator.source] = load_module(evaluator.use, evaluator.source)
    function = function_in(_modules[evaluator.source], evaluator)
    if not (objects := {"run", "example"}.intersection(evaluator.needs + evaluator.optional)):
        return function
    from recon_pipeline.langsmith.evaluator_arguments import as_example, as_run

    makers = {"run": as_run, "example": as_example}
    return lambda **given: function(**given | {name: makers[name](given[name]) for name in objects & given.keys()})


@cache
def _event_loop() -> "AbstractEventLoop":
    """One for the process: an async client keeps connections that work only in the loop that opened them."""
    from asyncio import new_event_loop

    return new_event_loop()


def _awaited(result: Awaitable[Any]) -> Any:
    return _event_loop().run_until_complete(result)
