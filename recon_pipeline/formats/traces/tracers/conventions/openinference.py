"""OpenInference, which Arize Phoenix's instrumentations write."""

from recon_pipeline.core.records import Json, JsonObject
from recon_pipeline.formats.traces.tracers.chat import chat_messages, finish_reason
from recon_pipeline.formats.traces.tracers.kinds import Kind
from recon_pipeline.formats.traces.tracers.steps import Step
from recon_pipeline.formats.traces.tracers.values import as_list, as_object, below, numbered, whole

OWNS = (
    *("openinference.", "input.value.", "input.mime_type.", "output.value.", "output.mime_type.", "tag.tags."),
    *("llm.input_messages.", "llm.output_messages.", "llm.prompts.", "llm.tools.", "llm.token_count.", "metadata."),
    *("llm.invocation_parameters.", "llm.prompt_template.template.", "llm.prompt_template.variables."),
    *("llm.model_name.", "retrieval.documents.", "embedding.", "reranker.", "tool."),
)
_KINDS = {"LLM": Kind.MODEL, "TOOL": Kind.TOOL, "RETRIEVER": Kind.RETRIEVER, "AGENT": Kind.AGENT}
_ASIDES = ("GUARDRAIL", "EVALUATOR", "EMBEDDING", "RERANKER")
_HIDDEN = "__REDACTED__"


def read(attributes: JsonObject) -> Step:
    said = {name: value for name, value in attributes.items() if value != _HIDDEN}
    named = str(said.get("openinference.span.kind") or "").upper()
    step = Step(
        kind=_KINDS.get(named, Kind.ASIDE if named in _ASIDES else Kind.CHAIN) if named else None,
        name=said.get("tool.name") if named == "TOOL" else None,
        input=_value(said, "input"),
        output=_value(said, "output"),
        prompt=_messages(attributes, "llm.input_messages.", "user"),
        reply=_messages(attributes, "llm.output_messages.", "assistant"),
        tool_call_id=said.get("tool.id"),
        model=said.get("llm.model_name"),
        tags=as_list(said.get("tag.tags")) or None,
        metadata=below(said, "metadata.") | as_object(said.get("metadata")),
    )
    if step.reply and (ended := said.get("llm.finish_reason")):
        step.reply[-1]["finish_reason"] = finish_reason(ended)
    if documents := numbered(said, "retrieval.documents."):
        found = [below(document, "document.") for document in documents]
        step.output = [one | {"metadata": as_object(one.get("metadata"))} for one in found if "content" in one]
    return step


def _value(said: JsonObject, side: str) -> Json:
    value = said.get(f"{side}.value")
    if form := said.get(f"{side}.mime_type"):
        return whole(value) if form == "application/json" else value
    # Some instrumentations write a function's arguments as JSON without saying so.
    return as_object(value) or value if side == "input" else value


def _messages(attributes: JsonObject, prefix: str, role: str) -> list[JsonObject] | None:
    messages = []
    for flat in numbered(attributes, prefix):
        if _HIDDEN in flat.values():
            return None
        said = below(flat, "message.")
        parts = [{"type": "text"} | below(part, "message_content.") for part in numbered(said, "contents.")]
        calls = [
            {"id": call.get("tool_call.id"), **below(call, "tool_call.function.")}
            for call in numbered(said, "tool_calls.")
        ]
        if parts and not calls and all(part["type"] == "reasoning" for part in parts):
            continue
        messages += chat_messages(said | {"content": said.get("content") or parts or None, "tool_calls": calls}, role)
    return messages or None
