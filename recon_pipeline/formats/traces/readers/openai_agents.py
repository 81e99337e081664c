"""The OpenAI Agents SDK. Its root has the first model call's input and the last one's output, and never an error."""

import ast
from contextlib import suppress

from recon_pipeline.core.records import Json, JsonObject, is_blank, parse_json
from recon_pipeline.formats.traces.messages import Message, find_messages
from recon_pipeline.formats.traces.readers.model_call import case_of_request
from recon_pipeline.formats.traces.reading import Ending, Reading, last_reply
from recon_pipeline.formats.traces.replies import read_reply
from recon_pipeline.formats.traces.spans import AGENTS_SDK
from recon_pipeline.formats.traces.tool_calls import calls_of_messages, is_guardrail, traced_calls
from recon_pipeline.formats.traces.trace import Trace


def read(trace: Trace, given: list[Message]) -> Reading | None:
    root = trace.root
    if root["metadata"].get("ls_integration") != AGENTS_SDK or root.get("run_type") == "llm":
        return None
    # A guardrail may ask a model too, and an agent may be a tool of another.
    own = [child for child in trace.children if not is_guardrail(child) and not _is_subagent(child)]
    model_calls = [child for child in own if child.get("run_type") == "llm"]
    # Older ledgers have only the model calls that failed.
    replies = [_reply(run) for run in (model_calls if any("error" not in run for run in model_calls) else [root])]
    request = next((run["inputs"] for run in model_calls if run.get("inputs")), root.get("inputs"))
    reading = Reading.of_reply(find_messages(request) or given, replies[-1])
    tools = traced_calls(trace)
    hosted = [one for reply in replies for one in calls_of_messages(reply) if one.call.is_hosted]
    reading.calls = hosted + tools
    reading.example_inputs = case_of_request(request) if isinstance(request, dict) else None

    waiting = [call for message in last_reply(replies[-1]) for call in message.own_calls]
    has_spoken = not waiting and reading.answer is not None
    if waiting:
        # With `stop_on_first_tool` the tool's result is the answer. A tool that has not run waits for approval.
        ran = [one for one in tools if (one.call.name, one.call.args) == (waiting[0].name, waiting[0].args)]
        result = ran[-1].result if ran else None
        reading.answer, reading.other_forms = result.output if result and not result.error else None, []
        if not result or not (result.error or result.output):
            reading.ending = Ending.PAUSED
    elif (wrapped := _wrapped(reading.answer, model_calls)) is not None:
        reading.answer, reading.other_forms = wrapped, [{"response": wrapped}]
    elif not replies[-1] and isinstance(request, dict) and is_blank([*request.values()]):
        reading.ending = Ending.NOT_RECORDED  # as with `trace_include_sensitive_data=False`
    if failure := _failure(own, has_spoken):
        reading.answer, reading.ending, reading.error = reading.answer if has_spoken else None, Ending.DONE, failure
    return reading


def _wrapped(answer: Json, model_calls: list[JsonObject]) -> Json:
    """For an `output_type` such as a list or a number, the SDK has the model write it under `response`."""
    if not model_calls or model_calls[-1]["metadata"].get("output_type", "str") == "str":
        return None
    with suppress(ValueError, TypeError, RecursionError):
        match parse_json(answer):
            case {"response": value, **others} if not others and not isinstance(value, str):
                return value
    return None


def _is_subagent(run: JsonObject) -> bool:
    return bool(run.get("metadata", {}).get("ls_agent_type") == "subagent")


def _reply(run: JsonObject) -> list[Message]:
    outputs = run.get("outputs")
    is_wrapped = isinstance(outputs, dict) and outputs.keys() == {"output"}
    return read_reply(outputs["output"] if is_wrapped and outputs else outputs) or []


def _failure(children: list[JsonObject], has_spoken: bool) -> str | None:
    """An agent that ran out of turns or lost its model wrote no last reply, so one that is there is a second try's."""
    failed = [run for run in children if run.get("error") and run.get("name") != "Handoff"]
    lost_its_model = any(run.get("run_type") == "llm" for run in failed)
    for error in reversed([_message(run["error"]) for run in failed if run.get("run_type") == "chain"]):
        if not has_spoken or not (lost_its_model or error.startswith("Max turns")):
            return error
    last_call = next((run for run in reversed(children) if run.get("run_type") == "llm"), {})
    return _message(last_call["error"]) if last_call.get("error") and not has_spoken else None


def _message(error: str) -> str:
    """The tracer writes the SDK's error as a Python dict."""
    with suppress(Exception):
        parsed = ast.literal_eval(error)
        return ": ".join(filter(None, (parsed["message"], (parsed.get("data") or {}).get("error"))))
    return error
