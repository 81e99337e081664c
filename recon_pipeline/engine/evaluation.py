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
from recon_pipeline.core.records import Json, JsonObject, Reason, is_blank
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.engine.prompts import Llm, NoAnswer, Suspended
from recon_pipeline.engine.returned import as_comment, as_score
from recon_pipeline.engine.tasks import Reply, Score, unscored

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

Watch = Callable[[bytes, float], None]
"""Hears of each evaluator that starts, and its time limit."""
_MODEL_LIBRARIES = {
    *("openai", "anthropic", "google", "boto3", "cohere", "mistralai", "groq", "ollama", "litellm", "langchain"),
    *("openevals", "agentevals", "autoevals", "deepeval", "ragas", "phoenix", "dspy", "httpx", "requests", "aiohttp"),
}
_modules: dict[str, ModuleType] = {}


def calls_a_model(evaluator: Evaluator) -> bool:
    """Through `llm`, or by itself as far as its imports show."""
    libraries = (name.partition("_")[0] for name in imports_of(evaluator.source))
    return bool(evaluator.model) or not _MODEL_LIBRARIES.isdisjoint(libraries)


class Caller:
    """An evaluator under its name in a contract, with all worked out that is the same for every run."""

    def __init__(self, name: str, evaluator: Evaluator) -> None:
        self.name, self.evaluator, self._step = name, evaluator, name.encode()
        self._wanted = [need for need in evaluator.needs + evaluator.optional if need != "llm"]
        self._required = [need for need in evaluator.needs if need != "llm"]
        self._is_built_in, self._reads_answer = evaluator.is_built_in, "answer" in self._wanted
        self._needs_no_building = {"reference_outputs", "run", "example"}.isdisjoint(self._wanted)
        self._reads_turns = self._is_built_in and "turns" in evaluator.optional
        self._function: Callable[..., Any] | None = None

    def arguments(self, evidence: Evidence, reference: JsonObject | None = None) -> JsonObject:
        """What the evaluator would get, as JSON and but for `llm`."""
        arguments, is_as_found = {}, self._needs_no_building and reference is None
        for need in self._wanted:
            value = getattr(evidence, need) if is_as_found else _built(need, evidence, reference)
            if self._reads_turns and evidence.turns and need in ("question", "answer"):
                # It reads every turn, so a last one with no answer must not keep it from being called.
                said = [value, *(turn[need] for turn in reversed(evidence.turns))]
                value = next((one for one in said if not is_blank(one)), value)
            if value is not None:
                arguments[need] = value
        return arguments

    def on_turns(self, conversation: Conversation, replies: Sequence[Reply], watch: Watch) -> Score:
        """The worst turn's score. A turn that could not be scored keeps the others from passing for it."""
        scores: dict[int, Score] = {}
        calls: list[str] = []
        for position, turn in conversation.each_turn():
            score = scores[position] = self.on(turn, None, replies[len(calls) :], watch)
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

    def on(self, evidence: Evidence, reference: JsonObject | None, replies: Sequence[Reply], watch: Watch) -> Score:
        if self._reads_answer and (no_answer := evidence.why_no_answer):
            return unscored(*no_answer)
        evaluator, arguments, llm = self.evaluator, self.arguments(evidence, reference), None
        for need in self._required:
            if is_blank(arguments.get(need)) and (missing := self._missing(arguments)):
                return unscored(Reason.NO_INPUT, f"no {' or '.join(missing)}")
        arguments.update(evaluator.settings)
        if not self._is_built_in:
            arguments = deepcopy(arguments)  # what one evaluator changes must not reach the next
        if evaluator.model and evaluator.max_chars:
            llm = arguments["llm"] = Llm(evaluator.model, evaluator.max_chars, replies)
        try:
            if self._function is None:
                watch(self._step, evaluator.timeout + min(LOAD_SECONDS, 4 * evaluator.timeout))  # it may import a model
                self._function = _load(evaluator)
            watch(self._step, evaluator.timeout)
            returned = self._function(**arguments)
            if type(returned) is not dict and isawaitable(returned):
                returned = _awaited(returned)
            score = as_score(returned, self.name, evaluator.min)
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

    def _missing(self, arguments: JsonObject) -> list[str]:
        missing = [need for need in self._required if is_blank(arguments.get(need))]
        # It can be the right answer and have the right form, but has no meaning to judge.
        has_reference = "reference_outputs" in arguments or "example" in arguments
        takes_empty_list = has_reference or not self.evaluator.semantic
        return [need for need in missing if not (need == "answer" and arguments.get(need) == [] and takes_empty_list)]


def _built(need: str, evidence: Evidence, reference: JsonObject | None) -> Json:
    if need == "reference_outputs":
        return reference
    if need == "answer" and reference is not None:
        return evidence.answer_to_compare(reference)
    if need == "run":
        return evidence.trace.root | {"children": evidence.trace.children}
    if need == "example":
        return reference and {"inputs": evidence.example_inputs, "outputs": reference, "metadata": evidence.metadata}
    return getattr(evidence, need)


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
