"""Any traced function or chain: it returns a value, a model's reply, or fields of which one may be the answer."""

from collections.abc import Sequence

from recon_pipeline.core.records import Json, JsonObject, is_blank
from recon_pipeline.formats.traces.envelopes import FRAMEWORK_FIELDS, REPR, are_blocks, is_envelope
from recon_pipeline.formats.traces.messages import STOP_FIELDS, Message, said, stop_of
from recon_pipeline.formats.traces.reading import Ending, Reading
from recon_pipeline.formats.traces.replies import read_reply

ANSWER_NAMES = {
    *("answer", "final_answer", "output", "final_output", "response", "reply", "result"),
    *("text", "content", "completion", "generation", "message"),
}
_WORKING_NAMES = {"context", "documents", "docs", "source_documents", "intermediate_steps"}
_ENVELOPE_FIELDS = {*STOP_FIELDS, *FRAMEWORK_FIELDS}
_RAW_AND_PARSED = {"raw", "parsed", "parsing_error"}
_ASIDE_NAMES = {
    *("raw", "raw_response", "history", "chat_history", "intermediate_steps", "messages"),
    *("meta", "metadata", "response_metadata", *STOP_FIELDS),
}


def read(inputs: Json, outputs: Json, given: list[Message]) -> Reading:
    if not isinstance(outputs, dict):
        return _value(outputs, given, [])
    has_envelope = is_envelope(outputs)
    if "parsed" in outputs and "raw" in outputs and (has_envelope or outputs.keys() <= _RAW_AND_PARSED):
        error = "the model's reply could not be parsed" if outputs.get("parsing_error") else None
        return Reading(given, read_reply(outputs["raw"]) or [], outputs["parsed"], ["parsed"], error=error)
    if has_envelope and (reply := read_reply(outputs)) is not None:
        return Reading.of_reply(given, reply)
    if len(outputs) == 1:
        [(name, value)] = outputs.items()
        if name == "output" and isinstance(value, dict) and has_envelope:
            return read(inputs, value, given)
        return _value(value, given, [name], has_envelope)
    new = changed_fields(inputs, outputs)
    if has_envelope:
        return _beside_envelopes(outputs if new is None else new, given)
    if new and len(new) == 1 and isinstance(text := next(iter(new.values())), str):
        return _value(text, given, [*new])
    return Reading(given, answer=outputs)


def read_state(changed: JsonObject, given: list[Message], whole: JsonObject | None = None) -> Reading:
    """The fields that a graph set. Where none of them stands out, the answer is `whole`, or else all of them."""
    if is_envelope(changed):
        return _beside_envelopes(changed, given)
    names = list(changed) if len(changed) == 1 else [name for name in changed if name in ANSWER_NAMES]
    if len(names) == 1:
        reading = _value(changed[names[0]], given, names)
        reading.other_forms += [changed] if len(changed) > 1 else []
        return reading
    return Reading(given, answer=None if is_blank([*changed.values()]) else whole or changed)


def changed_fields(inputs: Json, outputs: Json) -> JsonObject | None:
    """A chain or graph returns its inputs and its documents beside what it wrote. None if this is no such state."""
    if not isinstance(inputs, dict) or not isinstance(outputs, dict) or not inputs.keys() <= outputs.keys():
        return None
    if not any(outputs[name] == value and not is_blank(value) for name, value in inputs.items()):
        return None
    return written({name: value for name, value in outputs.items() if name not in inputs or inputs[name] != value})


def written(fields: JsonObject) -> JsonObject:
    """Without the documents that were looked up on the way, unless finding those was the whole work."""
    return {name: value for name, value in fields.items() if name not in _WORKING_NAMES} or fields


def _value(value: Json, given: list[Message], fields: list[str], may_be_envelope: bool = True) -> Reading:
    if isinstance(value, str):
        return Reading(given, ending=Ending.UNKNOWN_SHAPE) if REPR.match(value) else Reading(given, [], value, fields)
    if may_be_envelope and is_envelope(value):
        reply = read_reply(value)
        return Reading(given, ending=Ending.UNKNOWN_SHAPE) if reply is None else Reading.of_reply(given, reply)
    if not isinstance(value, list):
        return Reading(given, [], value, fields)
    if are_blocks(value):
        reading = Reading.of_reply(given, read_reply({"role": "assistant", "content": value}) or [])
        reading.other_forms.append(value)
        return reading
    # A traced generator has its pieces here, and a function that returns a list has its items.
    if fields == ["output"] and value and all(isinstance(item, str) for item in value):
        answer, other = ("".join(value), value) if _are_pieces(value) else (value, "".join(value))
        return Reading(given, [], answer, fields, [other])
    return Reading(given, [], value, fields)


def _are_pieces(texts: Sequence[str]) -> bool:
    """Items stand by themselves. Pieces begin or end with a space, or are bare punctuation."""
    seams = sum(text != text.strip() or not any(map(str.isalnum, text)) for text in texts)
    # Scripts without spaces have few seams, and very short pieces.
    is_unspaced = sum(map(len, texts)) <= 3 * len(texts) and not "".join(texts).isascii()
    return len(texts) > 1 and (seams >= len(texts) / 3 or bool(seams and is_unspaced))


def _beside_envelopes(fields: JsonObject, given: list[Message]) -> Reading:
    """Some of the fields hold messages, or say why a model stopped."""
    envelopes = {name for name, value in fields.items() if name in _ENVELOPE_FIELDS or is_envelope(value)}
    rest = {name: value for name, value in fields.items() if name not in envelopes}
    named = [name for name in fields if name in ANSWER_NAMES]
    if len(named) == 1 or len(fields) == 1:
        [name] = named or fields
        reading = _value(fields[name], given, [name])
        reading.other_forms += [rest] if rest and rest.keys() != {name} else []
        if isinstance(fields[name], str):
            reading.error = Reading.of_reply(given, [said("assistant", fields[name], stop_of(fields))]).error
        return reading
    if rest and envelopes and envelopes <= _ASIDE_NAMES:
        return read_state(rest, given)
    return Reading(given, ending=Ending.UNKNOWN_SHAPE)
