"""OpenTelemetry's conventions for generative AI."""

from recon_pipeline.core.records import JsonObject
from recon_pipeline.formats.traces.tracers.chat import chat_messages, finish_reason, prompt_messages, reply_messages
from recon_pipeline.formats.traces.tracers.kinds import Kind
from recon_pipeline.formats.traces.tracers.steps import Step
from recon_pipeline.formats.traces.tracers.values import as_list, below, decoded, whole

OWNS = ("gen_ai.",)
_KINDS = {
    "chat": Kind.MODEL,
    "generate_content": Kind.MODEL,
    "text_completion": Kind.MODEL,
    "execute_tool": Kind.TOOL,
    "retrieval": Kind.RETRIEVER,
    "invoke_agent": Kind.AGENT,
    "invoke_workflow": Kind.AGENT,
    "embeddings": Kind.ASIDE,
    "create_agent": Kind.ASIDE,
}
_CONTENT = ("input.", "output.", "system_instructions", "prompt", "completion", "tool.", "retrieval.", "usage.")


def read(attributes: JsonObject) -> Step:
    said = below(attributes, "gen_ai.")
    step = Step(
        kind=_KINDS.get(str(said.get("operation.name"))),
        prompt=prompt_messages(whole(said.get("input.messages", said.get("prompt")))),
        reply=reply_messages(whole(said.get("output.messages", said.get("completion")))),
        thread=said.get("conversation.id"),
        model=said.get("response.model") or said.get("request.model"),
        metadata={f"gen_ai.{name}": value for name, value in said.items() if not name.startswith(_CONTENT)},
    )
    if "operation.name" not in said:
        is_call = step.model or step.prompt or step.reply
        step.kind = Kind.TOOL if "tool.name" in said else Kind.MODEL if is_call else None
    if step.prompt and step.prompt[0]["role"] != "system" and (system := decoded(said.get("system_instructions"))):
        step.prompt = chat_messages({"parts": system}, "system") + step.prompt
    if step.reply and (ended := as_list(said.get("response.finish_reasons"))):
        step.reply[-1].setdefault("finish_reason", finish_reason(ended[-1]))
    if step.kind == Kind.TOOL:
        step.name, step.tool_call_id = said.get("tool.name"), said.get("tool.call.id")
        step.input, step.output = said.get("tool.call.arguments"), decoded(said.get("tool.call.result"))
    if step.kind == Kind.RETRIEVER:
        step.input = said.get("retrieval.query.text")
        # An id and a score with no text are no evidence, and must not be taken for a text.
        documents = as_list(said.get("retrieval.documents"))
        texts = [one for one in documents if not isinstance(one, dict) or one.keys() - {"id", "score", "metadata"}]
        step.output = texts if "retrieval.documents" in said else None
    return step
