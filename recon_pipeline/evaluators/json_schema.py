"""The answer, or the JSON inside a text answer, fits a JSON Schema."""

import re
from itertools import islice
from typing import Any

import jsonschema_rs
import msgspec

SEMANTIC = False

_NO_JSON = object()
_FENCED = re.compile(r"```\w*+(.*?)```", re.DOTALL)
# Keyed by identity, since hashing a schema costs more than validating. Holding the schema keeps its id taken.
_validators: dict[int, tuple[dict[str, Any], jsonschema_rs.Validator]] = {}


def evaluate(answer: Any, *, schema: dict[str, Any], bare: bool = False) -> dict[str, Any]:
    validator = _validator(schema)
    if validator.is_valid(answer):
        return {"score": 1.0, "comment": "The answer fits the schema."}
    if isinstance(answer, str) and schema.get("type") != "string":
        found = _parse(answer) if bare else _json_within(answer)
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


def _json_within(text: str) -> Any:
    """The whole text as JSON, or else the longest fenced block or bracketed stretch that is JSON."""
    whole = _parse(text)
    if whole is not _NO_JSON:
        return whole
    candidates = _FENCED.findall(text)
    for opener, closer in ("{}", "[]"):
        start = text.find(opener)
        # A stretch after an unclosed bracket is only a piece of something that was cut off.
        if start >= 0 and _is_balanced(text[:start]):
            candidates.append(text[start : text.rfind(closer) + 1])
    parsed = map(_parse, sorted(candidates, key=len, reverse=True))
    return next((value for value in parsed if value is not _NO_JSON), _NO_JSON)


def _is_balanced(text: str) -> bool:
    return text.count("{") <= text.count("}") and text.count("[") <= text.count("]")


def _parse(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return _NO_JSON


def _describe(error: jsonschema_rs.ValidationError) -> str:
    return f"{'.'.join(map(str, error.instance_path)) or 'answer'}: {_clip(error.message)}"


def _clip(text: str) -> str:
    return text if len(text) <= 200 else f"{text[:100]}…{text[-99:]}"
