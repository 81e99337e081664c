"""Every tool call names a known tool, with arguments that fit its schema."""

import re
from typing import Any

import jsonschema_rs

SEMANTIC = False

_GEMINI_COUNTS = {f"{end}{what}" for end in ("min", "max") for what in ("Items", "Length", "Properties")}
# Keyed by identity, since hashing a schema costs more than validating. Holding the schema keeps its id taken.
_validators: dict[int, tuple[dict[str, Any], jsonschema_rs.Validator]] = {}


def evaluate(
    tool_calls: list[dict[str, Any]] | None = None,
    inputs: Any = None,
    *,
    schemas: dict[str, dict[str, Any]] | None = None,
) -> dict[str, Any]:
    if tool_calls is None:
        return {"score": None, "comment": "The trace does not show whether tools were called."}
    if not tool_calls:
        return {"score": 1.0, "comment": "No tool was called."}
    # A provider checks the arguments of the tools that it runs itself.
    calls = {
        n: call for n, call in enumerate(tool_calls, 1) if not call.get("hosted") or call["name"] in (schemas or ())
    }
    if not calls:
        return {"score": 1.0, "comment": "Only hosted tools were called, and the contract has no schema for them."}
    schemas = schemas or _offered(inputs)
    faults = [
        f"call {number} to {call['name']}: {fault[:200]}"
        for number, call in calls.items()
        if call["args"] is not None and (fault := _fault(call, schemas))
    ]
    if faults:
        return {"score": 0.0, "comment": f"{len(faults)} of {len(tool_calls)} calls: {'; '.join(faults[:5])}"}
    if not schemas:
        return {"score": None, "comment": "The run's inputs list no tools. Give their `schemas` in the contract."}
    if any(call["args"] is None for call in calls.values()):
        return {"score": None, "comment": "The trace does not show every call's arguments."}
    return {"score": 1.0, "comment": f"Every call fits its schema ({len(calls)} checked)."}


def validate_settings(schemas: dict[str, dict[str, Any]] | None) -> None:
    for name, schema in (schemas or {}).items():
        try:
            _validator(schema)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            cause = str(error).splitlines()[0]
            raise ValueError(f"`schemas.{name}` is not a valid, self-contained JSON Schema: {cause}") from None


def _offered(inputs: Any) -> dict[str, dict[str, Any]]:
    """The tools that the run's inputs offer the model, in OpenAI's, Anthropic's, Bedrock's or Gemini's form."""
    schemas = {}
    for holder in (inputs, _first(inputs, "toolConfig"), _first(inputs, "config")):
        for tool in _listed(_first(holder, "tools", "functions")):
            for declared in _listed(_first(tool, "function_declarations", "functionDeclarations")):
                given = _first(declared, "parameters_json_schema", "parametersJsonSchema")
                schemas[declared.get("name")] = given or _from_gemini(declared.get("parameters") or {})
            spec = _first(tool, "function", "toolSpec", "custom") or tool
            schema = _first(spec, "parameters", "input_schema") or _first(_first(spec, "inputSchema"), "json")
            schemas[_first(spec, "name")] = schema or ({"type": "string"} if tool.get("type") == "custom" else {})
    return {name: schema for name, schema in schemas.items() if name}


def _first(record: Any, *names: str) -> Any:
    return next(filter(None, map(record.get, names)), None) if isinstance(record, dict) else None


def _listed(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _from_gemini(schema: dict[str, Any]) -> dict[str, Any]:
    """Gemini's dialect as JSON Schema. Its SDK writes unset keywords as null, and others in snake case."""
    plain: dict[str, Any] = {}
    for name, value in schema.items():
        keyword = re.sub(r"_(.?)", lambda match: match[1].upper(), name)
        if value is None or value == "TYPE_UNSPECIFIED":
            continue
        if keyword in ("properties", "defs", "$defs"):
            value = {field: _from_gemini(inner) for field, inner in value.items()}
        elif keyword == "anyOf":
            value = list(map(_from_gemini, value))
        elif keyword in ("items", "additionalProperties") and isinstance(value, dict):
            value = _from_gemini(value)
        elif keyword == "type" and isinstance(value, str):
            value = value.lower()
        elif keyword in _GEMINI_COUNTS:
            value = int(value)
        plain["$ref" if keyword == "ref" else keyword] = value
    if "enum" in plain and plain.get("type") in ("integer", "number"):
        plain["enum"] = list(map(float, plain["enum"]))
    return {"anyOf": [plain, {"type": "null"}]} if plain.get("nullable") else plain


def _fault(call: dict[str, Any], schemas: dict[str, dict[str, Any]]) -> str | None:
    if not schemas:
        # Arguments that could not be parsed are wrong under any schema.
        is_unparsed = isinstance(call["args"], str) and call.get("error")
        return f"the arguments are not a JSON object: {call['args']}" if is_unparsed else None
    if call["name"] not in schemas:
        return "no such tool"
    schema, arguments = schemas[call["name"]], call["args"]
    if isinstance(arguments, str) and schema.get("type") != "string":
        return f"the arguments are not a JSON object: {arguments}"
    error = next(_validator(schema).iter_errors(arguments), None)
    if error is None:
        return None
    return f"{'.'.join(map(str, error.instance_path)) or 'arguments'}: {error.message}"


def _validator(schema: dict[str, Any]) -> jsonschema_rs.Validator:
    if id(schema) not in _validators:
        if len(_validators) > 256:
            _validators.clear()
        _validators[id(schema)] = (
            schema,
            jsonschema_rs.validator_for(schema, offline=True, validate_formats=True),
        )
    return _validators[id(schema)][1]
