"""OpenLLMetry: Traceloop's decorators, and the numbered messages of its older instrumentations."""

from recon_pipeline.core.records import Json, JsonObject
from recon_pipeline.formats.traces.tracers.chat import chat_messages
from recon_pipeline.formats.traces.tracers.kinds import Kind
from recon_pipeline.formats.traces.tracers.steps import Step
from recon_pipeline.formats.traces.tracers.values import as_object, below, numbered, whole

OWNS = ("traceloop.", "llm.request.", "llm.usage.", "llm.headers.")
_KINDS = {"workflow": Kind.AGENT, "agent": Kind.AGENT, "task": Kind.CHAIN, "tool": Kind.TOOL}
_REQUESTS = {"chat": Kind.MODEL, "completion": Kind.MODEL, "embedding": Kind.ASIDE, "rerank": Kind.ASIDE}


def read(attributes: JsonObject) -> Step:
    said = below(attributes, "traceloop.")
    kind = _KINDS.get(str(said.get("span.kind")))
    workflow = {"traceloop.workflow.name": said["workflow.name"]} if "workflow.name" in said else {}
    return Step(
        kind=kind or _REQUESTS.get(str(attributes.get("llm.request.type"))),
        name=said.get("entity.name") if kind == Kind.TOOL else None,
        input=_unwrapped(whole(said.get("entity.input")), "inputs", "input_str"),
        output=_unwrapped(whole(said.get("entity.output")), "outputs", "output"),
        prompt=_messages(attributes, "gen_ai.prompt.", "user"),
        reply=_messages(attributes, "gen_ai.completion.", "assistant"),
        metadata=workflow | as_object(said.get("association.properties")) | below(said, "association.properties."),
    )


def _unwrapped(value: Json, *names: str) -> Json:
    """For LangChain, the value stands beside the other arguments of its callback."""
    if isinstance(value, dict) and "kwargs" in value:
        return next((value[name] for name in names if value.get(name) is not None), value)
    return value


def _messages(attributes: JsonObject, prefix: str, role: str) -> list[JsonObject] | None:
    messages = []
    for said in numbered(attributes, prefix):
        calls = [call | below(call, "function.") for call in numbered(said, "tool_calls.")]
        # With content switched off, a role and a reason for stopping are still written.
        if said.get("role") != "thinking" and (calls or said.keys() & {"content", "refusal", "user"}):
            messages += chat_messages({"content": said.get("user")} | said | {"tool_calls": calls}, role)
    return messages or None
