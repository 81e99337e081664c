"""The attributes that Langfuse's SDKs write on OpenTelemetry spans."""

from recon_pipeline.core.records import JsonObject
from recon_pipeline.formats.traces.tracers.kinds import Kind
from recon_pipeline.formats.traces.tracers.steps import Step
from recon_pipeline.formats.traces.tracers.values import as_list, as_object, below, decoded

OWNS = ("langfuse.",)
KINDS = {
    "SPAN": Kind.CHAIN,
    "CHAIN": Kind.CHAIN,
    "AGENT": Kind.AGENT,
    "GENERATION": Kind.MODEL,
    "TOOL": Kind.TOOL,
    "RETRIEVER": Kind.RETRIEVER,
    **dict.fromkeys(("EVENT", "EVALUATOR", "EMBEDDING", "GUARDRAIL"), Kind.ASIDE),
}


def read(attributes: JsonObject) -> Step:
    said = below(attributes, "langfuse.")
    metadata: JsonObject = {name: said[name] for name in ("release", "version", "environment") if name in said}
    for place in ("trace.metadata", "observation.metadata"):
        metadata |= as_object(said.get(place)) | below(said, f"{place}.")
    return Step(
        kind=KINDS.get(str(said.get("observation.type")).upper()),
        input=decoded(said.get("observation.input")),
        output=decoded(said.get("observation.output")),
        thread=said.get("session.id"),
        model=said.get("observation.model.name"),
        tags=as_list(said.get("trace.tags")) or None,
        metadata=metadata,
    )
