"""A message by itself, or under `message` as Ollama and Cohere give it."""

from recon_pipeline.core.records import Json
from recon_pipeline.formats.traces.messages import Message, as_message, said, stop_of


def read(value: Json) -> list[Message] | None:
    match value:
        case {"message": dict(message)} if stop_of(value) or len(value) == 1:
            return stopped(as_message(message), stop_of(value))
        case [{"message": {"role": "assistant"}, "done": _}, *_]:
            return [said("assistant", joined(value, "message", "content"), stop_of(value[-1]))]
        case list():
            # Messages further down are in a graph's events, which do not say which of them is the answer.
            found = [one for one in map(as_message, value) if one]
            return found if any(one.role == "assistant" for one in found) else None
    return stopped(as_message(value), None)


def stopped(message: Message | None, stop: str | None) -> list[Message] | None:
    """For an envelope that says beside its message why the model stopped."""
    if message is None or message.role != "assistant":
        return None
    message.stop = stop or message.stop
    return [message]


def at(value: Json, *path: str | int) -> Json:
    for step in path:
        try:
            value = value[step]
        except (LookupError, TypeError):
            return None
    return value


def joined(pieces: list[Json], *path: str | int) -> str:
    return "".join(text for piece in pieces if isinstance(text := at(piece, *path), str))


def last_stop(pieces: list[Json], *path: str | int) -> str | None:
    return next(filter(None, (stop_of(at(piece, *path)) for piece in reversed(pieces))), None)


def streamed(text: str, stop: str | None, has_calls: bool) -> list[Message]:
    """Tool calls that come in fragments are not put together, so such a reply is left unread."""
    message = said("assistant", "" if has_calls else text, stop)
    message.has_unread = has_calls
    return [message]
