"""Hand-written YAML into a pydantic model, with errors that name the file, the line and the fix."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from recon_pipeline.core.errors import InvalidFile, ReconError, suggest
from recon_pipeline.core.text import as_typed, decode_text

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_HINTS = {
    "'\\t'": "indent with spaces, not tabs",
    "'`'": "remove any ``` lines that were copied with it",
    "unknown escape": "put text that has a backslash in single quotes",
}
_CURLY_QUOTED = re.compile("[\u201c\u201e\u2018][^\u201c\u201d]*[\u201c\u201d\u2019]")

Model = TypeVar("Model", bound=BaseModel)
Place = Sequence[str | int]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


def listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def empty_if_null(value: Any) -> Any:
    return {} if value is None else value


def to_timedelta(duration: str) -> timedelta:
    found = re.fullmatch(r"(\d{1,9})\s*([smhd])", duration.strip().lower())
    if not found or not 0 < (seconds := int(found[1]) * _SECONDS[found[2]]) <= 3650 * 86400:
        raise ValueError("write a whole number and s, m, h or d, such as 14d (at most 3650d)")
    return timedelta(seconds=seconds)


def _in_largest_unit(duration: str) -> str:
    seconds = int(to_timedelta(duration).total_seconds())
    unit = next(unit for unit in "dhms" if seconds % _SECONDS[unit] == 0)
    return f"{seconds // _SECONDS[unit]}{unit}"


Duration = Annotated[str, AfterValidator(_in_largest_unit)]
Words = Annotated[list[str], BeforeValidator(listed), Field(min_length=1)]

_NULL = re.compile(r"~|null|Null|NULL|")
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]*)")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")


def _typed(text: str) -> Any:
    """JSON's types only: YAML 1.1 would read `no` as false, `007` as 7 and `12:30` as 750."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else text


@dataclass(frozen=True)
class YamlFile:
    label: str
    data: Any
    lines: dict[tuple[str | int, ...], int]

    def error(self, place: Place, cause: str) -> ReconError:
        known = (tuple(place[:depth]) for depth in range(len(place), 0, -1))
        line = next((self.lines[prefix] for prefix in known if prefix in self.lines), None)
        setting = ".".join(map(str, place))
        return InvalidFile(self.label + (f":{line}" if line else ""), f"{setting}: {cause}" if setting else cause)

    def validate(self, model: type[Model]) -> Model:
        try:
            return model.model_validate(empty_if_null(self.data))
        except ValidationError as invalid:
            # A misspelt key is also reported as a missing one; the misspelling is the news.
            errors = sorted(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
            raise self._explain(errors[0], model) from None

    def _explain(self, error: ErrorDetails, model: type[BaseModel]) -> ReconError:
        place = [step for step in error["loc"] if not str(step).startswith(("<", "[key]"))]
        match error["type"]:
            case "extra_forbidden":
                owner = _model_at(model, place[:-1])
                names = [field.alias or name for name, field in owner.model_fields.items()]
                cause = f"unknown key. {suggest(str(place[-1]), names)}"
            case "missing":
                cause = "this is required"
            case "model_type" | "dict_type":
                cause = "expected `name: value` pairs here"
            case _:
                cause = error["msg"].removeprefix("Value error, ")
        return self.error(place, cause)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _model_at(model: type[BaseModel], place: Place) -> type[BaseModel]:
    steps = iter(place)
    for step in steps:
        if field := model.model_fields.get(str(step)):
            model = next(_models_in(field.annotation), model)
            if "dict[" in str(field.annotation):
                next(steps, None)  # a name of the user's choosing
    return model


def read_yaml(path: Path, label: str, *, typed: bool) -> YamlFile:
    """Read a file. Unless `typed`, every scalar but null stays the text that was written."""
    lines: dict[tuple[str | int, ...], int] = {}

    def build(node: yaml.Node, place: tuple[str | int, ...]) -> Any:
        lines.setdefault(place, node.start_mark.line + 1)
        if len(lines) > MAX_VALUES or len(place) > 64:
            raise InvalidFile(label, f"more than {MAX_VALUES:,} values, or nested more than 64 deep")
        if isinstance(node, yaml.ScalarNode):
            if node.style:
                return node.value
            # The quotes would become part of the word, which would then match nothing.
            if _CURLY_QUOTED.fullmatch(node.value):
                raise InvalidFile(f"{label}:{node.start_mark.line + 1}", 'use straight quotes ("), not curly ones')
            return None if _NULL.fullmatch(node.value) else _typed(node.value) if typed else node.value
        if isinstance(node, yaml.SequenceNode):
            return [build(item, (*place, index)) for index, item in enumerate(node.value)]
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            at = f"{label}:{key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                raise InvalidFile(at, "a key must be text; put it in quotes")
            if key.value in own:
                raise InvalidFile(at, f"`{key.value}` is given twice")
            lines[(*place, key.value)] = key.start_mark.line + 1
            built = build(value, (*place, key.value))
            if key.value != "<<":
                own[key.value] = built
            elif all(isinstance(base, dict) for base in listed(built)):
                merged = {name: item for base in reversed(listed(built)) for name, item in base.items()}
            else:
                raise InvalidFile(at, "`<<` merges mappings only")
        return merged | own

    try:
        if path.stat().st_size > MAX_BYTES:
            raise ReconError(f"larger than {MAX_BYTES:,} bytes")
        root = yaml.compose(as_typed(decode_text(path.read_bytes())), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = next((f" ({hint})" for sign, hint in _HINTS.items() if sign in str(error.problem)), "")
        raise InvalidFile(label + line, f"not valid YAML: {error.problem}{hint}") from None
    except (OSError, ReconError, yaml.YAMLError, RecursionError) as error:
        raise InvalidFile(label, f"cannot be read: {error}") from None
    return YamlFile(label, build(root, ()) if root else None, lines)
