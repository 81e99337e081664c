"""One field's value as text that a person can edit, and that text as a value again."""

import json
import re
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Literal

from recon_pipeline.core.records import Json
from recon_pipeline.formats.tables import numbers, times
from recon_pipeline.formats.tables.cells import SHEET_ERROR, Typed, Unreadable
from recon_pipeline.formats.tables.words import BOOLEANS, parse_boolean, word
from recon_pipeline.formats.traces.spans import parse_run_json

Kind = Literal["text", "decimal", "date", "boolean", "json", "unknown"]
"""As the types of a source's value."""

_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_CODE = re.compile(r"0\d+")
_AMOUNT = re.compile(r"-?(0|[1-9][\d.,]*)([.,]\d+)?")
_SCIENTIFIC = re.compile(r"-?\d([.,]\d+)?e[-+]\d+", re.IGNORECASE)
_QUOTED = re.compile(r'["“„](.*)["”“]', re.DOTALL)
_AS_TEXT = "Put it in double quotes if it is meant as text"


def kind_of(value: Json) -> Kind:
    match value:
        case None:
            return "unknown"
        case bool():
            return "boolean"
        case int() | float():
            return "decimal"
        case str():
            return "date" if _ISO_DAY.fullmatch(value) else "text"
    return "json"


def text_of(value: Json) -> str:
    if isinstance(value, str | None):
        return value or ""
    has_parts = isinstance(value, dict) or (isinstance(value, list) and "json" in map(kind_of, value))
    return json.dumps(value, indent=1 if has_parts else None, ensure_ascii=False)


def value_of(text: str, kind: Kind, old: Json) -> Json:
    """What a text that was put in the place of `old` means. Raises Unreadable, which never quotes it."""
    if not text or text.casefold() == "null":
        return None
    if SHEET_ERROR.fullmatch(text):
        raise Unreadable("holds a spreadsheet error")
    # In a text field, quotes around words are part of the text.
    if (quoted := _QUOTED.fullmatch(text)) and (kind not in ("text", "unknown") or _needs_quotes(quoted[1])):
        return quoted[1]
    return _READERS[kind](text, old)


def _needs_quotes(text: str) -> bool:
    is_special = word(text) in ("", "null", *BOOLEANS) or SHEET_ERROR.fullmatch(text) or text.startswith("=")
    return bool(is_special or re.search(r"\d", text))


def _text(text: str, old: Json) -> Json:
    # Where the answer has a number and the truth has text, the two compare as numbers unless zeros lead.
    if kind_of(old) == "decimal" and not _CODE.fullmatch(text) and numbers.readings(text):
        return _number(text, old)
    return str(text)


def _number(text: str, old: Json) -> Json:
    if _CODE.fullmatch(text):
        raise Unreadable(f"has a number with leading zeros. {_AS_TEXT}")
    if not (meanings := numbers.readings(text)):
        raise Unreadable(f"is not a number. {_AS_TEXT}")
    # Beside 1.235, the point of 1.234 is a decimal point.
    is_like_old = isinstance(old, float) and "." in text and re.search(r"\.\d{3}", repr(old))
    if len(set(meanings.values())) > 1 and not (isinstance(text, Typed) or is_like_old):
        raise Unreadable("has a mark that may stand before thousands or decimals. Write it like 1234 or 1.2340")
    number = numbers.json_number(meanings.get(".", next(iter(meanings.values()))))
    return float(number) if isinstance(old, float) and isinstance(number, int) and abs(number) < 2**53 else number


def _day(text: str, _: Json) -> str:
    # A bare count would be taken for a spreadsheet's days, whatever was meant.
    meanings = set(times.readings(text).values()) if isinstance(text, Typed) or not _is_count(text) else set()
    if len(meanings) > 1:
        raise Unreadable("is a date whose day and month could be swapped. Write it like 2026-11-25")
    if not meanings or (isinstance(moment := meanings.pop(), datetime) and moment.time() != time.min):
        raise Unreadable(f"is not a day such as 2026-11-25. {_AS_TEXT}")
    return moment.isoformat()[:10]


def _is_count(text: str) -> bool:
    return bool(re.fullmatch(r"\d+([.,]\d+)?", text)) and len(text) != len("20261125")


def _json(text: str, old: Json) -> Json:
    try:
        value = parse_run_json(text)
    except ValueError as error:
        raise Unreadable(f"is {error}") from None
    if isinstance(old, dict | list) and not isinstance(value, dict | list):
        raise Unreadable("was a list or an object, and is none now. Write it as JSON, with its brackets")
    if left_out := fields_left_out(old, value):
        raise Unreadable(f"leaves out {left_out} of the fields that it had. Give null for one that should be empty")
    return value


def _by_its_look(text: str, old: Json) -> Json:
    if text[0] in "[{":
        return _json(text, old)
    if text.casefold() in ("true", "false"):
        return parse_boolean(text)
    return _number(text, old) if _AMOUNT.fullmatch(text) and numbers.readings(text) else str(text)


_READERS: dict[Kind, Callable[[str, Json], Json]] = {
    "text": _text,
    "decimal": _number,
    "date": _day,
    "boolean": lambda text, _: parse_boolean(text),
    "json": _json,
    "unknown": _by_its_look,
}


def fields_left_out(answer: Json, correction: Json) -> int:
    if isinstance(answer, dict) and isinstance(correction, dict):
        return sum(fields_left_out(answer[name], correction[name]) if name in correction else 1 for name in answer)
    if isinstance(answer, list) and isinstance(correction, list) and answer:
        # Items may be added, dropped or reordered, so each is measured against the one that it is most like.
        return sum(min(fields_left_out(given, item) for given in answer) for item in correction)
    return 0


def may_be_converted(old: Json, shown: str, cell: str, *, is_csv: bool) -> bool:
    """Whether a spreadsheet program could have made the cell out of the text that was shown, with nobody typing."""
    if not cell or not shown:
        return False
    may_be_number = is_csv or isinstance(cell, Typed)
    return bool(
        (may_be_number and (shown.startswith("=") or (_is_same_number(shown, cell) and not _CODE.fullmatch(cell))))
        or (shown[0] in "=+-@" and SHEET_ERROR.fullmatch(cell))
        or (shown.isalpha() and isinstance(old, str) and _is_same_boolean(shown, cell))
        or _is_made_a_time(shown, cell)
        or (is_csv and _has_lost_letters(shown, cell))
    )


def has_lost_digits(old: Json, cell: str) -> bool:
    """Whether a new id may have lost its leading zeros or its last digits on becoming a number."""
    if not isinstance(old, str):
        return bool(isinstance(old, int) and _SCIENTIFIC.fullmatch(cell))
    return bool(_SCIENTIFIC.fullmatch(cell) or (_CODE.fullmatch(old) and cell.isdecimal() and len(cell) < len(old)))


def _is_same_number(shown: str, cell: str) -> bool:
    def meanings(text: str) -> list[Decimal]:
        scale = -2 if text.endswith("%") else 0
        return [number.scaleb(scale) for number in numbers.readings(text.removesuffix("%")).values()]

    def is_rounded(before: Decimal, after: Decimal) -> bool:
        _, digits, last = after.as_tuple()
        is_cut_short = _SCIENTIFIC.fullmatch(cell) or (len(digits) >= 8 and int(last) < 0)
        return bool(is_cut_short) and 2 * abs(before - after) <= Decimal(1).scaleb(int(last))

    return any(before == after or is_rounded(before, after) for before in meanings(shown) for after in meanings(cell))


def _is_same_boolean(shown: str, cell: str) -> bool:
    return word(shown) in ("true", "false", "wahr", "falsch") and BOOLEANS.get(word(cell)) == BOOLEANS[word(shown)]


def _is_made_a_time(shown: str, cell: str) -> bool:
    """A program respells a date, and takes 1-2, 3/4 or 12.5 for one. A person keeps to the shape that is there."""
    if re.sub(r"\d", "0", shown) == re.sub(r"\d", "0", cell):
        return False
    is_number = bool(numbers.readings(cell))
    if not numbers.readings(shown) and (before := _minutes(shown)):
        return not before.isdisjoint(_minutes(cell))
    if not (short := re.fullmatch(r"(\d{1,4})[-/.:](\d{1,4})(:\d\d)?", shown)) or is_number:
        return False
    is_time = times.readings(cell) or re.fullmatch(r"\d+[-. ]+[^\W\d]{3}|[^\W\d]{3}[- ]\d+|\d+:\d\d:\d\d.{0,3}", cell)
    kept = {int(digits) % 100 for digits in re.findall(r"\d{1,4}", cell)}
    return bool(is_time) and not kept.isdisjoint(int(digits) % 100 for digits in short.groups()[:2])


def _minutes(text: str) -> set[str]:
    def to_the_minute(moment: date) -> str:
        return f"{moment:%Y-%m-%d %H:%M}"

    return set(map(to_the_minute, times.readings(text).values()))


def _has_lost_letters(shown: str, cell: str) -> bool:
    """A CSV file in an old encoding has a question mark for each letter that it lacks."""
    if len(shown) != len(cell):
        return False
    changed = [(before, after) for before, after in zip(shown, cell, strict=True) if before != after]
    return any(after in "?\ufffd" for _, after in changed) and not any(before.isascii() for before, _ in changed)
