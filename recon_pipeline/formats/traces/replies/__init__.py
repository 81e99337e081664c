"""What a model call returns, whole or as streamed pieces. Each provider's file reads its own shapes into messages."""

from recon_pipeline.core.records import Json
from recon_pipeline.formats.traces.messages import Message
from recon_pipeline.formats.traces.replies import anthropic, bedrock, gemini, langchain, openai, plain

_PROVIDERS = (openai, bedrock, gemini, anthropic, langchain, plain)


def read_reply(value: Json) -> list[Message] | None:
    """None if the value is no reply that recon knows."""
    return next((found for provider in _PROVIDERS if (found := provider.read(value)) is not None), None)
