"""Checks traffic against LangSmith's published API description, when that lies beside the checkout."""

import json
from functools import cache

import jsonschema_rs

from ..shared_data import SHARED
from .wire import path_pattern

DESCRIPTION = SHARED / "langsmith" / "openapi.json"

# The description is older than the SDK, and is an extract.
UNDESCRIBED = ("GET /api/v2/sessions/", "POST /api/v1/runs", "PATCH /api/v1/runs/")
NEWER_VALUES = {"status": {"open", "waiting_on_others"}}


class Description:
    def __init__(self, document):
        self._components = document["components"]
        self._validators = {}
        # Literal paths first, so that /examples/bulk is not read as an example's id.
        self._operations = [
            (method.upper(), path_pattern(path), operation)
            for path in sorted(document["paths"], key=lambda path: path.count("{"))
            for method, operation in document["paths"][path].items()
        ]

    def breaches(self, request, reply):
        for method, pattern, operation in self._operations:
            if method == request.method and pattern.fullmatch(request.path):
                return [*self._in_request(operation, request), *self._in_reply(operation, request, reply)]
        return [] if str(request).startswith(UNDESCRIBED) else ["not in the API description"]

    def _in_request(self, operation, request):
        for parameter in operation.get("parameters", []):
            if parameter["in"] == "query":
                yield from self._in_parameter(parameter, request.query.get(parameter["name"]))
        if (schema := _json_schema(operation.get("requestBody", {}))) and not request.is_multipart:
            yield from self._errors("request", schema, request.json, formats=True)

    def _in_parameter(self, parameter, texts):
        name, schema = parameter["name"], parameter["schema"]
        if texts is None:
            return [f"parameter {name} is missing"] if parameter.get("required") else []
        if texts[0] in NEWER_VALUES.get(name, ()):
            return []
        # A query string has no types, so one reading that fits is enough.
        readings = [texts] if len(texts) > 1 else [texts, texts[0], _scalar(texts[0])]
        return min((self._errors(name, schema, value, formats=True) for value in readings), key=len)

    def _in_reply(self, operation, request, reply):
        # Few errors are described, so only successes can be held to it.
        if reply.status >= 300:
            return []
        if str(reply.status) not in operation["responses"]:
            return [f"status {reply.status} is not described"]
        schema = _json_schema(operation["responses"][str(reply.status)])
        is_newer_api = "/v2/" in request.path or "/platform/" in request.path
        body = _without_nulls(reply.body) if is_newer_api else reply.body
        # The server itself breaks the formats: v1 times have no offset, and a thread id is any text.
        return self._errors("reply", schema, body, formats=False) if schema else []

    def _errors(self, place, schema, value, *, formats):
        if id(schema) not in self._validators:
            self._validators[id(schema)] = jsonschema_rs.Draft202012Validator(
                schema | {"components": self._components}, validate_formats=formats
            )
        return [f"{place}: {error.message[:200]}" for error in self._validators[id(schema)].iter_errors(value)]


def _json_schema(message):
    return message.get("content", {}).get("application/json", {}).get("schema")


def _scalar(text):
    return int(text) if text.isdigit() else {"true": True, "false": False}.get(text.lower(), text)


def _without_nulls(body):
    """The newer schemas allow no null, though their descriptions do."""
    if not isinstance(body, dict):
        return body
    kept = {name: value for name, value in body.items() if value is not None}
    if isinstance(kept.get("items"), list):
        kept["items"] = [_without_nulls(item) for item in kept["items"]]
    return kept


@cache
def description():
    return Description(json.loads(DESCRIPTION.read_bytes())) if DESCRIPTION.is_file() else None
