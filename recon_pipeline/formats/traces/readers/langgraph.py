"""A graph or agent that returns its state. With a checkpointer, that holds the earlier turns of its thread too."""

from recon_pipeline.core.records import Json, JsonObject, is_blank
from recon_pipeline.formats.traces.messages import Message, find_messages
from recon_pipeline.formats.traces.readers import function
from recon_pipeline.formats.traces.reading import Ending, Reading, last_reply
from recon_pipeline.formats.traces.spans import is_threads_node
from recon_pipeline.formats.traces.tool_calls import INTERRUPTS, ToolCall, calls_of_messages, traced_calls
from recon_pipeline.formats.traces.trace import Trace

_NOT_RESULTS = ("messages", "structured_response", "remaining_steps", "is_last_step", "jump_to", "__interrupt__")
# Beside one of these, the messages are the graph's working. In a thread, it may be left from an earlier turn.
_ANSWERS = ("final_answer", "answer")
# The texts with which LangChain answers a call that no tool ran for.
_NOT_RUN = ("Returning structured response", "User rejected the tool call")
_OUT_OF_STEPS = "Sorry, need more steps to process this request."


def read(trace: Trace, given: list[Message]) -> Reading | None:
    root = trace.root
    if root.get("run_type") == "llm":
        return None
    inputs: Json = root.get("inputs")
    outputs = _state_in(root.get("outputs"))
    is_graph = root.get("name") == "LangGraph" or root["metadata"].get("ls_integration") == "langgraph"
    if is_graph and isinstance(outputs, dict) and not is_resumed(inputs):
        outputs = _without_earlier_answers(outputs, trace)
    says_interrupted = isinstance(outputs, dict) and bool(outputs.get("__interrupt__"))
    is_interrupted = says_interrupted or _was_interrupted(trace)
    # An empty list of messages may as well be a validator's.
    if _is_chat_state(outputs) and (outputs["messages"] or given or is_graph):
        reading = _chat(trace, outputs, given, is_interrupted)
    elif is_graph or is_interrupted:
        changed = _changed_fields(inputs, outputs) if is_graph else None
        reading = (
            function.read(inputs, outputs, given) if changed is None else function.read_state(changed, given, outputs)
        )
        # A function around the graph may have resumed it, and then has an answer.
        if is_interrupted and (is_graph or says_interrupted or is_blank(reading.answer)):
            reading = Reading(given, ending=Ending.PAUSED)
        if is_resumed(inputs):
            reading.example_inputs = {}  # a `Command` cannot be put to an application again
    else:
        return None
    reading.calls = _tool_calls(trace, reading)
    return reading


def _state_in(outputs: Json) -> Json:
    """A function around a graph returns its state, the result of a `v2` call, or the stream of its `values`."""
    held = outputs["output"] if isinstance(outputs, dict) and len(outputs) == 1 and "output" in outputs else outputs
    if isinstance(held, dict) and "interrupts" in held and _is_chat_state(held.get("value")):
        return held["value"] | {"__interrupt__": held["interrupts"]}
    if held is not outputs and isinstance(held, list) and held and _is_chat_state(held[0]) and _is_chat_state(held[-1]):
        return held[-1] if held[0]["messages"][:1] == held[-1]["messages"][:1] else outputs
    return held if _is_chat_state(held) else outputs


def _without_earlier_answers(state: JsonObject, trace: Trace) -> JsonObject:
    """Leaves out those that no node wrote, where the trace has the nodes and they say what they wrote."""
    updates = [run.get("outputs") for run in trace.children if is_threads_node(run) and "error" not in run]
    written = {name for update in updates if isinstance(update, dict) for name in update if update[name] is not None}
    # A `Command` is recorded under `output`, or as its own fields.
    if not updates or not all(isinstance(update, dict) for update in updates) or written & {"output", "update", "goto"}:
        return state
    inputs = trace.root.get("inputs")
    earlier = {"messages", "structured_response", *function.ANSWER_NAMES} - written
    return {name: state[name] for name in state if name not in earlier or (isinstance(inputs, dict) and name in inputs)}


def _changed_fields(inputs: Json, outputs: Json) -> JsonObject | None:
    if is_resumed(inputs) and isinstance(outputs, dict):
        return function.written(outputs)
    # A state that is a Pydantic model or a dataclass is recorded under `input`.
    fields = inputs.get("input") if isinstance(inputs, dict) else None
    changed = function.changed_fields(inputs, outputs)
    return function.changed_fields(fields, outputs) if changed is None else changed


def _is_chat_state(value: Json) -> bool:
    if not isinstance(value, dict) or not isinstance(value.get("messages"), list):
        return False
    return not value["messages"] or bool(find_messages(value["messages"][:1] + value["messages"][-1:]))


def _was_interrupted(trace: Trace) -> bool:
    for run in (trace.root, *trace.children):  # noqa: SIM110 - `any` would cost every run twice as much
        if "error" in run and str(run["error"]).startswith(INTERRUPTS):
            return True
    return False


def is_resumed(inputs: Json) -> bool:
    """By a `Command`, or after a breakpoint by None."""
    command = inputs.get("input", inputs) if isinstance(inputs, dict) else inputs
    if isinstance(command, str):
        return command.startswith("Command(")
    return inputs == {"input": None} or (isinstance(command, dict) and {"resume", "goto"} <= command.keys())


def _chat(trace: Trace, state: JsonObject, asked: list[Message], is_interrupted: bool) -> Reading:
    inputs = trace.root.get("inputs")
    has_history = bool(trace.root["thread_id"]) or is_resumed(inputs)
    given, added = _split(asked, find_messages(state["messages"]), has_history)
    reading, last = Reading.of_reply(given, added), last_reply(added)
    if is_resumed(inputs) and given:
        reading.example_inputs = {"messages": [message.plain() for message in given]}
    fields = {
        name: value
        for name, value in state.items()
        if name not in _NOT_RESULTS
        and value is not None
        and not (isinstance(inputs, dict) and inputs.get(name) == value)
    }
    waiting = [call for message in last for call in message.own_calls if not call.error]
    has_spoken = bool(last) and not waiting and bool(last[-1].text)
    if is_interrupted and not has_spoken:
        return Reading(given, added, ending=Ending.PAUSED)
    if state.get("structured_response") is not None and (has_spoken or (not last and (added or not has_history))):
        reading.answer, reading.answer_fields = state["structured_response"], ["structured_response"]
    elif waiting:
        _end_on_a_call(reading, {str(call.name) for call in waiting}, has_history)
    elif reading.answer == _OUT_OF_STEPS:
        reading.error = "the agent ran out of steps"
    elif has_spoken and not has_history and (named := [name for name in _ANSWERS if not is_blank(fields.get(name))]):
        reading.answer, reading.answer_fields = fields[named[0]], named[:1]
    elif not last and (returned := _returned_directly(added)) is not None:
        reading.answer = returned
    elif not any(message.role == "assistant" for message in added) and fields:
        reading = function.read_state(function.written(fields), given)
        reading.added = added
    if fields and has_spoken:
        reading.other_forms.append(fields)
    return reading


def _split(asked: list[Message], state: list[Message], has_history: bool) -> tuple[list[Message], list[Message]]:
    """The messages that the run was given, and those that it added. An earlier turn's answer is not this run's."""
    questions = [position for position, message in enumerate(state) if message.is_question]
    latest = next((position for position in reversed(range(len(asked))) if asked[position].is_question), None)
    repeats = (
        [] if latest is None else [position for position in questions if state[position].text == asked[latest].text]
    )
    if latest is not None and repeats:
        end = repeats[-1] + 1
        for message in asked[latest + 1 :]:
            if end < len(state) and (state[end].role, state[end].text) == (message.role, message.text):
                end += 1
        return (state[:end] if end > len(asked) else asked), state[end:]
    if questions and (has_history or asked):
        return state[: questions[-1] + 1], state[questions[-1] + 1 :]
    return asked, state


def _end_on_a_call(reading: Reading, names: set[str], has_history: bool) -> None:
    """The call is the result only if the graph neither waits to make it nor was stopped before it could."""
    made = {str(one.call.name) for one in calls_of_messages([*reading.given, *reading.added]) if one.result}
    if has_history or names & made or any(message.role == "assistant" for message in reading.given):
        reading.answer, reading.other_forms = None, []
        reading.ending = Ending.PAUSED if has_history else Ending.DONE


def _returned_directly(added: list[Message]) -> Json:
    results = added[-1].results if added else []
    return results[-1].output if results and not results[-1].error else None


def _tool_calls(trace: Trace, reading: Reading) -> list[ToolCall] | None:
    traced = traced_calls(trace)
    # The calls before the pause were the paused run's.
    calls = traced if traced and is_resumed(trace.root.get("inputs")) else reading.tool_calls(traced)
    return calls and [one for one in calls if not (one.result and str(one.result.output).startswith(_NOT_RUN))]
