"""What a step of a trace can be. One of no kind has nothing to do with a model, such as an HTTP request."""

from enum import StrEnum


class Kind(StrEnum):
    AGENT = "agent"
    """Or a workflow: what may be a whole run."""
    CHAIN = "chain"
    MODEL = "model"
    TOOL = "tool"
    RETRIEVER = "retriever"
    ASIDE = "aside"
    """Guardrails, evaluators, embeddings and the like, which never give the answer."""


RUN_TYPES: dict[Kind | None, str] = {
    Kind.AGENT: "chain",
    Kind.CHAIN: "chain",
    Kind.MODEL: "llm",
    Kind.TOOL: "tool",
    Kind.RETRIEVER: "retriever",
}
