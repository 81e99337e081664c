"""Google's Agent Development Kit, which keeps content in attributes of its own."""

from recon_pipeline.core.records import JsonObject
from recon_pipeline.formats.traces.tracers.chat import prompt_messages, reply_messages
from recon_pipeline.formats.traces.tracers.kinds import Kind
from recon_pipeline.formats.traces.tracers.steps import Step
from recon_pipeline.formats.traces.tracers.values import below, whole

OWNS = ("gcp.vertex.agent.",)


def read(attributes: JsonObject) -> Step:
    said = below(attributes, OWNS[0])
    # With content switched off, each of these is `{}`.
    result = whole(said.get("tool_response")) or None
    return Step(
        # Calls that ran side by side get one more span, which repeats them.
        kind=Kind.ASIDE if attributes.get("gen_ai.tool.name") == "(merged tools)" else None,
        input=whole(said.get("tool_call_args")) or ({} if result else None),
        output=result,
        prompt=prompt_messages(whole(said.get("llm_request"))),
        reply=reply_messages(whole(said.get("llm_response"))),
        thread=said.get("session_id"),
    )
