"""A run that is one call of a model, as `wrap_openai` and its like record it."""

from recon_pipeline.core.records import Json, JsonObject
from recon_pipeline.formats.traces.messages import Message
from recon_pipeline.formats.traces.readers import function
from recon_pipeline.formats.traces.reading import Reading
from recon_pipeline.formats.traces.trace import Trace

_THE_CASE = ("input", "prompt", "prompts", "contents", "previous_response_id", "conversation")


def read(trace: Trace, given: list[Message]) -> Reading | None:
    inputs = trace.root.get("inputs")
    if trace.root.get("run_type") != "llm" or not isinstance(inputs, dict):
        return None
    reading = function.read(inputs, trace.root.get("outputs"), given)
    if "messages" in inputs and given:
        system = {"system": inputs["system"]} if "system" in inputs else {}
        reading.example_inputs = system | {"messages": [message.plain() for message in given]}
    else:
        reading.example_inputs = case_of_request(inputs)
    return reading


def case_of_request(request: JsonObject) -> JsonObject | None:
    """The model, its instructions and its parameters are the release under test, not part of the case."""
    case = {name: request[name] for name in _THE_CASE if request.get(name)}
    if isinstance(case.get("prompt"), dict):
        case["prompt"] = {"variables": case["prompt"].get("variables")}
    if isinstance(case.get("input"), list):
        case["input"] = [item for item in case["input"] if not _is_thinking(item)]
    return case or None


def _is_thinking(item: Json) -> bool:
    return isinstance(item, dict) and item.get("type") == "reasoning"
