"""The answer, or the JSON inside a text answer, fits a JSON Schema."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import jsonschema_rs
import msgspec

SEMANTIC = False
EACH_TURN = True

_DECODER = msgspec.json.Decoder()
_NO_JSON = object()
_FENCED_VALUE = re.compile(r"```(?:(?i:json)|\w*+(?=\n))?([^`]*+)```")
_OPENING = re.compile(r"""\{(?=\s*+(?:["'}/]|\w++\s*:|\Z))|\[(?=[\s\d.,eE+-]*+(?:[][{"']|true|false|null|\Z))""")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[][{}]', re.DOTALL)
_KEY = re.compile(r'"([^"\n]{1,100})"\s*:')
_LIKE_A_MARK = re.compile(r"\[\[?\d{1,3}(?:, ?\d{1,3})*\]\]?|\[\s*\]|\{\s*\}")
_LEAD_IN = re.compile(r"(?i)(?:\n|(?<!source)(?<!sources)(?<!references)(?<!citations)(?:[:=]|\bis|\bare))[ *`]*\Z")
_LINE_END = re.compile(r"[ *`]*(?:\.\s|\.?\r?\n|\.?\Z)")
# Keyed by identity, since hashing a schema costs more than validating. Holding the schema keeps its id taken.
_validators: dict[int, tuple[dict[str, Any], jsonschema_rs.Validator]] = {}


def evaluate(answer: Any, *, schema: dict[str, Any], bare: bool = False) -> dict[str, Any]:
    validator = _validator(schema)
    if validator.is_valid(answer):
        return {"score": 1.0}
    if isinstance(answer, str) and schema.get("type") != "string":
        found, *others = [_parse(answer)] if bare else _json_candidates(answer)
        if others and any(value is not _NO_JSON and validator.is_valid(value) for value in (found, *others)):
            return {"score": None, "comment": "It is unclear which part of the text is its JSON."}
        if found is _NO_JSON:
            return {"score": 0.0, "comment": f"The answer is not valid JSON: {_clip(answer)}"}
        if validator.is_valid(found):
            return {"score": 1.0, "comment": "The JSON in the answer fits the schema."}
        answer = found
    errors = islice(validator.iter_errors(answer), 5)
    return {"score": 0.0, "comment": "; ".join(map(_describe, errors))}


def validate_settings(schema: dict[str, Any], **_: Any) -> None:
    if not schema:
        raise ValueError("`schema` is empty, so every answer would pass")
    try:
        _validator(schema)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"`schema` is not a valid, self-contained JSON Schema: {cause}") from None


def _validator(schema: dict[str, Any]) -> jsonschema_rs.Validator:
    if id(schema) not in _validators:
        if len(_validators) > 256:
            _validators.clear()
        validator = jsonschema_rs.validator_for(_typed(schema), offline=True, validate_formats=True)
        _validators[id(schema)] = schema, validator
    return _validators[id(schema)][1]


def _typed(schema: dict[str, Any]) -> dict[str, Any]:
    """State the type that a schema implies: by the standard, any text satisfies `{required: [total]}`."""
    if schema.keys() & {"properties", "required"}:
        return {"type": "object", **schema}
    if schema.keys() & {"items", "prefixItems", "minItems"}:
        return {"type": "array", **schema}
    return schema


def _json_candidates(text: str) -> list[Any]:
    """The different values that a text may be giving as its JSON. `_NO_JSON` stands for giving none that is valid.

    The same in `fields`, `json_schema` and `values_in_source`.
    """
    if (whole := _parse(text)) is not _NO_JSON:
        return [whole]
    fenced, loose, set_off, marks = (list[str]() for _ in range(4))
    for start, end in _bracketed(text):
        stretch, before = text[start:end], ("\n" if start <= 40 else "") + text[max(start - 40, 0) : start]
        if re.search(r"```\w*\s*\Z", before) and (before.rstrip()[-1] != "`" or text.count("```", 0, start) % 2):
            fenced.append(stretch)
        elif _LIKE_A_MARK.fullmatch(stretch):
            is_set_off = _LEAD_IN.search(before) and _LINE_END.match(text, end)
            if not stretch[1:-1].strip():
                ends_text = re.search(r"[.!]\s+\Z", before) and not text[end:].strip()
                (loose if is_set_off or ends_text else marks).append(stretch)
            else:
                (set_off if is_set_off else marks).append(stretch)
        elif _KEY.search(stretch) or (_parse(stretch) is not _NO_JSON and not re.search(r"\w\Z", before, re.ASCII)):
            loose.append(stretch)
    if fenced:
        # A fence marks the answer, unless the prose gives one of its fields again, or another list.
        keys = set(_KEY.findall("".join(fenced)))
        stretches = fenced + [s for s in loose if keys.intersection(_KEY.findall(s)) or s[0] == fenced[0][0] == "["]
    else:
        stretches = [block for block in _FENCED_VALUE.findall(text) if _parse(block) is not _NO_JSON] + loose
        if not any('"' in stretch for stretch in stretches):
            stretches += set_off
    # In mid-sentence, [1] may be a list, or a citation in a text that has no JSON.
    values = map(_parse, stretches or [*marks, ""])
    return list({json.dumps(value, sort_keys=True, default=repr): value for value in values}.values())


def _bracketed(text: str) -> Iterator[tuple[int, int]]:
    """The outermost stretches that open as JSON does. A piece of one that is broken or cut off is not an answer."""
    end = 0
    while opening := _OPENING.search(text, end):
        depth, end = 0, len(text)
        for token in _STRING_OR_BRACKET.finditer(text, opening.start()):
            depth += (token[0] in "[{") - (token[0] in "]}")
            if not depth:
                end = token.end()
                break
        yield opening.start(), end


def _parse(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return _NO_JSON


def _describe(error: jsonschema_rs.ValidationError) -> str:
    return f"{'.'.join(map(str, error.instance_path)) or 'answer'}: {_clip(error.message)}"


def _clip(text: str) -> str:
    return text if len(text) <= 200 else f"{text[:100]}…{text[-99:]}"
