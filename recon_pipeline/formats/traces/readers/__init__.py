"""One reader for each framework. The first that knows a trace reads it; a new one is a file and a place in the list."""

from recon_pipeline.formats.traces.messages import find_messages
from recon_pipeline.formats.traces.readers import function, langgraph, model_call, openai_agents
from recon_pipeline.formats.traces.reading import Ending, Reading
from recon_pipeline.formats.traces.tool_calls import INTERRUPTS
from recon_pipeline.formats.traces.trace import Trace

_READERS = (openai_agents.read, langgraph.read, model_call.read)


def read_trace(trace: Trace) -> Reading:
    given = find_messages(trace.root.get("inputs"))
    if trace.root.get("content_recorded") is False:
        return Reading(given, ending=Ending.NOT_RECORDED)
    for read in _READERS:
        if reading := read(trace, given):
            error = trace.root.get("error")
            if reading.ending is Ending.PAUSED and error and not error.startswith(INTERRUPTS):
                reading.ending = Ending.DONE  # it failed, and nothing will resume it
            return reading
    return function.read(trace.root.get("inputs"), trace.root.get("outputs"), given)
