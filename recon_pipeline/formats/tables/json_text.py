"""JSON with exact numbers and bounded nesting, for whole files and for single cells."""

import json
import math
import re
from collections.abc import Callable
from datetime import date, time
from decimal import Decimal

from recon_pipeline.core.records import Json, JsonObject, canonical
from recon_pipeline.formats.tables.cells import FromJson, Unreadable, tidy
from recon_pipeline.formats.tables.limits import MAX_NESTING
from recon_pipeline.formats.tables.numbers import json_number

_TOO_DEEP = f"is nested more than {MAX_NESTING} deep"


class NotJson(Unreadable):
    def __init__(self, cause: str, line: int) -> None:
        super().__init__(cause)
        self.line = line


def _object(pairs: list[tuple[str, Json]]) -> JsonObject:
    found = dict(pairs)
    if len(found) < len(pairs) and any(found[name] != value for name, value in pairs):
        raise Unreadable("gives one name twice in an object, with different values")
    return found


# Python and pandas write NaN for a missing number.
_DECODER = json.JSONDecoder(
    parse_float=Decimal,
    parse_constant=lambda name: None if name == "NaN" else name,
    object_pairs_hook=_object,
    strict=False,
)
_BETWEEN_DOCUMENTS = re.compile(r"[\s\ufeff]*")


def load(text: str) -> Json:
    return _decoded(_DECODER.decode, text)


def load_all(text: str) -> list[Json]:
    """The documents of a text that has one or more, one after another."""
    return list(_decoded(_documents, text))


def _documents(text: str) -> list[Json]:
    documents: list[Json] = []
    end = 0
    while (space := _BETWEEN_DOCUMENTS.match(text, end)) and (space.end() < len(text) or not documents):
        document, end = _DECODER.raw_decode(text, space.end())
        documents.append(document)
    return documents


def _decoded(decode: Callable[[str], Json], text: str) -> Json:
    try:
        return decode(text)
    except json.JSONDecodeError as error:
        raise NotJson(f"is not valid JSON ({error.msg}: character {error.colno})", error.lineno) from None
    except RecursionError:
        raise Unreadable(_TOO_DEEP) from None
    except Unreadable:
        raise
    except (ValueError, ArithmeticError):
        raise Unreadable("holds a number that is too long") from None


def plain(value: object, depth: int = 0) -> Json:
    """A decoded value in the types that can be stored."""
    if depth > MAX_NESTING:
        raise Unreadable(_TOO_DEEP)
    match value:
        case str():
            return value if value.isascii() else value.encode(errors="replace").decode()  # half an emoji
        case None | int():
            return value
        case Decimal():
            return json_number(value)
        case float() if math.isfinite(value):
            return json_number(Decimal(repr(value)))
        case float():
            return None if math.isnan(value) else str(value)
        case dict():
            return {str(plain(name)): plain(item, depth + 1) for name, item in value.items()}
        case list() | tuple():
            return [plain(item, depth + 1) for item in value]
        case date() | time():
            return value.isoformat()
        case bytes():
            return value.decode(errors="backslashreplace")
    return str(value)


def as_cell(value: object) -> str:
    if isinstance(value, str) and value.isascii():
        return tidy(value)
    stored = plain(value)
    if not isinstance(stored, str):
        return "" if stored is None else FromJson(canonical(stored).decode())
    return FromJson(stored) if isinstance(value, Decimal) else tidy(stored)


def parse_cell(cell: str) -> Json:
    return plain(load(cell))
