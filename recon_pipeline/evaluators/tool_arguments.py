"""Every tool call names a known tool, with arguments that fit its schema."""

from typing import Any

import jsonschema_rs

SEMANTIC = False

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
    schemas = schemas or _offered(inputs)
    if not schemas:
        return {
            "score": None,
            "comment": "The run's inputs list no tools. Give their `schemas` in the contract.",
        }
    faults = [
        f"call {number} to {call['name']}: {fault[:200]}"
        for number, call in enumerate(tool_calls, 1)
        if (fault := _fault(call, schemas))
    ]
    if faults:
        return {"score": 0.0, "comment": f"{len(faults)} of {len(tool_calls)} calls: {'; '.join(faults[:5])}"}
    return {"score": 1.0, "comment": f"Every call fits its schema ({len(tool_calls)} made)."}


def validate_settings(schemas: dict[str, dict[str, Any]] | None) -> None:
    for name, schema in (schemas or {}).items():
        try:
            _validator(schema)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            cause = str(error).splitlines()[0]
            raise ValueError(f"`schemas.{name}` is not a valid, self-contained JSON Schema: {cause}") from None


def _offered(inputs: Any) -> dict[str, dict[str, Any]]:
    """The tools that the run's inputs offer the model, in OpenAI's or Anthropic's form."""
    tools = inputs.get("tools") if isinstance(inputs, dict) else None
    if not isinstance(tools, list):
        return {}
    functions = [tool.get("function", tool) for tool in tools if isinstance(tool, dict)]
    return {f["name"]: f.get("parameters") or f.get("input_schema") or {} for f in functions if "name" in f}


def _fault(call: dict[str, Any], schemas: dict[str, dict[str, Any]]) -> str | None:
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
