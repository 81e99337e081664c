"""The ways in which tracers pack structured values into text and flat attributes."""

from contextlib import suppress

from recon_pipeline.core.records import Json, JsonObject
from recon_pipeline.formats.traces.spans import parse_run_json


def decoded(value: Json) -> Json:
    """JSON text, which may be encoded twice, as its value. Other text is left as it is."""
    for _ in range(2):
        if isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
            with suppress(ValueError):
                value = parse_run_json(value)
    return None if value == "null" else value


def whole(value: Json) -> Json:
    """The value of text that is known to be JSON, or None if a limit on its length has cut it."""
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[", '"')):
        return decoded(value)
    try:
        return decoded(parse_run_json(value))
    except ValueError:
        return None


def as_object(value: Json) -> JsonObject:
    return found if isinstance(found := decoded(value), dict) else {}


def as_list(value: Json) -> list[Json]:
    return found if isinstance(found := decoded(value), list) else []


def below(attributes: JsonObject, prefix: str) -> JsonObject:
    return {name.removeprefix(prefix): value for name, value in attributes.items() if name.startswith(prefix)}


def numbered(attributes: JsonObject, prefix: str) -> list[JsonObject]:
    """`PREFIX0.role`, `PREFIX1.role` and so on, as one flat object for each number."""
    items: dict[int, JsonObject] = {}
    for name, value in below(attributes, prefix).items():
        number, _, rest = name.partition(".")
        if number.isdecimal():
            items.setdefault(int(number), {})[rest] = value
    return [items[number] for number in sorted(items)]


def named_arguments(value: Json) -> Json:
    """A decorator records a call as `args` and `kwargs`, and does not know the names of the first."""
    if not isinstance(value, dict) or not (isinstance(value.get("args"), list) and "kwargs" in value):
        return value
    args = value["args"]
    return ({"input": args[0]} if len(args) == 1 else {"args": args} if args else {}) | as_object(value["kwargs"])
