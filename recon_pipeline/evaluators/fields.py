"""Every field of the reference has the same value in the answer, compared as an accountant would."""

import json
import re
import unicodedata
from collections import deque
from collections.abc import Callable, Iterator
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from typing import Any, NamedTuple

import msgspec

MIN = 1.0

_SHOWN = 10
_WIDE = Context(prec=100, Emax=MAX_EMAX, Emin=MIN_EMIN)
# No leading zeros and no exponent: "007" and "12E3" are ids.
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_TOLERANCE = re.compile(r"[0-9]*\.?[0-9]+(?:e-?[0-9]+)? ?%?")
_ISO_DAY = re.compile(r"([0-9]{4})-([0-9]{2})-([0-9]{2})")
_DATE_FILLER = re.compile(
    r"(?:(?<=\d)t|\s)\d\d?:\d\d[\d:.+\- z]*(?:[ap]m)?$|(?<=\d)(?:st|nd|rd|th)\b|[年月日년월일]"
    r"|\b(?:of|the|de|(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?)\b"
)
_LOOK_ALIKES = str.maketrans("\u00a0\u202f\u2019", "  '")
_MONTHS = "january february march april may june july august september october november december"

_DECODER = msgspec.json.Decoder(float_hook=Decimal)
_NO_JSON = object()
_FENCED_VALUE = re.compile(r"```(?:(?i:json)|\w*+(?=\n))?([^`]*+)```")
_OPENING = re.compile(r"""\{(?=\s*+(?:["'}/]|\w++\s*:|\Z))|\[(?=[\s\d.,eE+-]*+(?:[][{"']|true|false|null|\Z))""")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[][{}]', re.DOTALL)
_KEY = re.compile(r'"([^"\n]{1,100})"\s*:')
_LIKE_A_MARK = re.compile(r"\[\[?\d{1,3}(?:, ?\d{1,3})*\]\]?|\[\s*\]|\{\s*\}")
_LEAD_IN = re.compile(r"(?i)(?:\n|(?<!source)(?<!sources)(?<!references)(?<!citations)(?:[:=]|\bis|\bare))[ *`]*\Z")
_LINE_END = re.compile(r"[ *`]*(?:\.\s|\.?\r?\n|\.?\Z)")


class Rules(NamedTuple):
    tolerance: dict[str, float | str]
    ignore_case: bool | list[str]
    ignore_spacing: bool | list[str]
    any_order: bool | list[str]
    as_text: bool | list[str]


class Place(NamedTuple):
    field: str
    """Dotted, without list indices: how settings and `differs` name it."""
    shown: str

    def key(self, name: str) -> "Place":
        return Place(f"{self.field}.{name}", f"{self.shown}.{name}")

    def item(self, position: int) -> "Place":
        return Place(self.field, f"{self.shown}[{position}]")


class Difference(NamedTuple):
    place: Place
    found: Any
    expected: Any
    note: str = ""
    certain: bool = True

    def __str__(self) -> str:
        note = f" ({self.note})" if self.note else ""
        return f"{self.place.shown} is {_show(self.found)}, expected {_show(self.expected)}{note}"


def evaluate(
    answer: Any,
    reference_outputs: dict[str, Any],
    *,
    tolerance: dict[str, float | str] | None = None,
    ignore_case: bool | list[str] = False,
    ignore_spacing: bool | list[str] = False,
    any_order: bool | list[str] = False,
    as_text: bool | list[str] = False,
) -> dict[str, Any]:
    if _is_plainly_equal(answer, reference_outputs):
        return {"score": 1.0, "differs": []}
    reference = {"answer": _opened(reference_outputs["answer"])} if _is_lone(reference_outputs) else reference_outputs
    readings = _readings(answer, reference)
    if len(readings) > 1:
        return {"score": None, "comment": "It is unclear which part of the text is its JSON."}
    found, reference = _aligned(readings[0], reference)
    if _is_other_shape(found, reference):
        comment = f"The answer is {_show(readings[0])}, of another shape than the reference. Set `map.answer`."
        return {"score": None, "comment": comment}
    if not isinstance(found, dict):
        # Otherwise "Sorry, I cannot" would match a reference whose fields are all null.
        comment = f"The answer is {_show(answer)}, not an object with fields."
        return {"score": 0.0, "comment": comment, "differs": sorted(reference)}
    rules = Rules(tolerance or {}, ignore_case, ignore_spacing, any_order, as_text)
    differences: list[Difference] = []
    right = 0
    for name, expected in reference.items():
        of_field = list(_compare(found.get(name), expected, Place(name, name), rules))
        differences += of_field
        right += not of_field
    if not differences:
        return {"score": 1.0, "differs": []}
    more = f"; and {len(differences) - _SHOWN} more" if len(differences) > _SHOWN else ""
    differs = sorted({difference.place.field for difference in differences if difference.certain})
    return {
        "score": right / len(reference) if differs else None,
        "comment": "; ".join(map(str, differences[:_SHOWN])) + more,
        "differs": differs,
    }


def validate_settings(tolerance: dict[str, float | str] | None, **_: Any) -> None:
    for field, allowed in (tolerance or {}).items():
        if not _TOLERANCE.fullmatch(str(allowed)):
            raise ValueError(f'the tolerance of `{field}` must be an amount such as 0.01, or a share as "1%"')


def _is_plainly_equal(answer: Any, reference: dict[str, Any]) -> bool:
    """Most answers are, and under any settings."""
    if type(answer) is not dict or not reference or "answer" in reference:
        return False
    for name, expected in reference.items():
        found = answer.get(name)
        if type(found) is not type(expected) or type(found) not in (str, int, float, bool) or found != expected:
            return False
    return True


def _is_lone(reference: dict[str, Any]) -> bool:
    """A reference that is no object arrives as {"answer": value}."""
    return reference.keys() == {"answer"}


def _opened(value: Any) -> Any:
    """The object or list that a text is as a whole, fenced or not; else the value as it is."""
    if not isinstance(value, str):
        return value
    fenced = _FENCED_VALUE.fullmatch(value.strip())
    parsed = _parse(fenced[1] if fenced else value)
    return parsed if isinstance(parsed, dict | list) else value


def _readings(answer: Any, reference: dict[str, Any]) -> list[Any]:
    """What the answer may be: the JSON in it, if it is a text that has some."""
    expected = reference.get("answer")
    if not isinstance(answer, str) or (isinstance(expected, str) and answer.strip() == expected.strip()):
        return [answer]
    candidates = _json_candidates(answer)
    if any(_objects(value) for value in candidates if value or len(candidates) == 1):
        return candidates
    if any(isinstance(value, list) for value in candidates):
        return candidates if any(isinstance(value, list) for value in reference.values()) else [answer]
    # Bare digits stay text, since version 1.10 is not 1.1.
    is_marked = "```" in answer or answer.lstrip().startswith('"') or (candidates == [None] and expected is None)
    return candidates if is_marked and _NO_JSON not in candidates else [answer]


def _aligned(found: Any, reference: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Both sides with or both without the wrapping {"answer": value}."""
    if not isinstance(found, dict):
        if "answer" not in reference:
            return found, reference
        found = {"answer": found}
    elif _is_lone(reference) and isinstance(inner := reference["answer"], dict):
        is_wrapped = "answer" in found and ("answer" not in inner or isinstance(_opened(found["answer"]), dict))
        return (found, reference) if is_wrapped else (found, inner)
    return found, reference


def _is_other_shape(found: Any, reference: dict[str, Any]) -> bool:
    """Whether one side looks like an envelope, so that a match or a difference would be an accident."""
    if isinstance(found, list):
        return bool(_objects(found)) or [type(value) for value in reference.values()] == [list]
    if not isinstance(found, dict) or not found:
        return False
    if _is_lone(reference):
        if "answer" not in found:
            return True
        value, expected = _opened(found["answer"]), reference["answer"]
        if isinstance(expected, dict):
            return _is_other_shape(value, expected)
        keys, wanted = ({key for item in _objects(side) for key in item} for side in (value, expected))
        # Finding items where there are none is a wrong answer, not another shape.
        return bool(keys) and keys.isdisjoint(wanted) and (isinstance(value, dict) or expected not in ([], None))
    shared = len(found.keys() & reference.keys())
    if shared == len(reference) > 0:
        return False
    if not shared and (_inner_objects(found) or _is_all_null(reference)):
        return True
    return any(
        len(inner.keys() & other.keys()) > shared
        for side, other in ((found, reference), (reference, found))
        for inner in _inner_objects({name: side[name] for name in side.keys() - other.keys()})
    )


def _objects(value: Any) -> list[dict[str, Any]]:
    if isinstance(value, list):
        return [found for item in value for found in _objects(item)]
    return [value] if isinstance(value, dict) else []


def _inner_objects(outer: dict[str, Any]) -> list[dict[str, Any]]:
    children = _objects(list(map(_opened, outer.values())))
    return children + [inner for child in children for inner in _inner_objects(child)]


def _is_all_null(value: Any) -> bool:
    return all(map(_is_all_null, value.values())) if isinstance(value, dict) else value is None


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


def _compare(found: Any, expected: Any, place: Place, rules: Rules) -> Iterator[Difference]:
    if isinstance(found, dict | list) or isinstance(expected, dict | list):
        found, expected = _opened(found), _opened(expected)
    if isinstance(expected, dict) and (found is None or isinstance(found, dict)):
        for name, value in expected.items():
            yield from _compare(found.get(name) if found else None, value, place.key(name), rules)
    elif isinstance(expected, list) and isinstance(found, list):
        yield from _compare_lists(found, expected, place, rules)
    elif type(found) is not type(expected) or found != expected:
        difference = _compare_values(found, expected, place, rules)
        if difference:
            yield difference


def _compare_values(found: Any, expected: Any, place: Place, rules: Rules) -> Difference | None:
    # Two texts may be versions or codes, where 1.10 is not 1.1. A tolerance says that they are amounts.
    are_texts = isinstance(found, str) and isinstance(expected, str) and place.field not in rules.tolerance
    if not are_texts and not _asked(rules.as_text, place):
        found_number, expected_number = _number(found), _number(expected)
        if found_number is not None and expected_number is not None:
            gap = _WIDE.subtract(found_number, expected_number)
            allowed = rules.tolerance.get(place.field, 0)
            if gap.copy_abs() <= _allowance(allowed, expected_number):
                return None
            note = f"off by {gap:+}" + (f", tolerance {allowed}" if allowed else "")
            return Difference(place, found, expected, note)
    found_text, expected_text = _text(found, place, rules), _text(expected, place, rules)
    if found_text is None or expected_text is None:
        return Difference(place, found, expected)
    if isinstance(found, bool) or isinstance(expected, bool):
        found_text, expected_text = found_text.lower(), expected_text.lower()
    if found_text == expected_text:
        return None
    day = _ISO_DAY.fullmatch(expected_text)
    if day and not _asked(rules.as_text, place):
        readings = _days(str(found))
        if tuple(map(int, day.groups())) in readings:
            doubt = Difference(place, found, expected, "it could also mean another day", certain=False)
            return doubt if len(readings) > 1 else None
    return Difference(place, found, expected)


def _asked(setting: bool | list[str], place: Place) -> bool:
    return setting if isinstance(setting, bool) else place.field in setting


def _number(value: Any) -> Decimal | None:
    if isinstance(value, str):
        return Decimal(value) if _PLAIN_NUMBER.fullmatch(value.strip()) else None
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return None
    number = Decimal(str(value))
    return number if number.is_finite() else None


def _allowance(allowed: float | str, expected: Decimal) -> Decimal:
    text = str(allowed)
    if text.endswith("%"):
        return _WIDE.multiply(expected.copy_abs(), Decimal(text[:-1]).scaleb(-2))
    return Decimal(text)


def _text(value: Any, place: Place, rules: Rules) -> str | None:
    if value is None or isinstance(value, dict | list):
        return None
    text = unicodedata.normalize("NFC", str(value)).translate(_LOOK_ALIKES).strip()
    if _asked(rules.ignore_spacing, place):
        text = "".join(text.split())
    return text.casefold() if _asked(rules.ignore_case, place) else text


def _days(text: str) -> set[tuple[int, int, int]]:
    """Every year, month and day that a text could mean."""
    if len(text) > 60:
        return set()
    parts = re.findall(r"\d+|[^\W\d]+", _DATE_FILLER.sub(" ", text.casefold().strip()))
    if len(parts) == 1 and len(parts[0]) == 8:
        parts = [parts[0][:4], parts[0][4:6], parts[0][6:]]
    if len(parts) != 3:
        return set()
    first, second, third = parts
    return {
        (int(year) if len(year) == 4 else 2000 + int(year), number, int(day))
        for year, month, day in ((first, second, third), (third, second, first), (third, first, second))
        if year.isdecimal() and len(year) in (2, 4) and day.isdecimal() and len(day) <= 2 and int(day) <= 31
        for number in _months(month)
    }


def _months(text: str) -> list[int]:
    """The months that a text could mean: all of them, for a name in another language."""
    if text.isdecimal():
        return [int(text)] if len(text) <= 2 and 1 <= int(text) <= 12 else []
    named = [number for number, name in enumerate(_MONTHS.split(), 1) if name.startswith(text)]
    return named or list(range(1, 13))


def _compare_lists(found: list[Any], expected: list[Any], place: Place, rules: Rules) -> Iterator[Difference]:
    if len(found) != len(expected):
        yield Difference(place, found, expected, f"length {len(found)}, not {len(expected)}")
    elif _asked(rules.any_order, place) or any(isinstance(item, dict) for item in expected):
        yield from _compare_in_any_order(found, expected, place, rules)
    else:
        # Plain values keep their order, which is the point of a ranking or a pair of coordinates.
        for position, (item, wanted) in enumerate(zip(found, expected, strict=True)):
            yield from _compare(item, wanted, place.item(position), rules)


def _compare_in_any_order(found: list[Any], expected: list[Any], place: Place, rules: Rules) -> Iterator[Difference]:
    def between(wanted: int, item: int) -> Iterator[Difference]:
        return _compare(found[item], expected[wanted], place.item(item), rules)

    def fits(wanted: int, item: int) -> bool:
        return next(between(wanted, item), None) is None

    def distance(differences: list[Difference]) -> tuple[int, int]:
        return sum(difference.certain for difference in differences), len(differences)

    # Sorted alike, most items meet their partner at the first try.
    names = list(expected[0]) if expected and isinstance(expected[0], dict) else []
    free = _sorted_positions(found, names)
    owners: dict[int, int] = {}
    unmatched = [wanted for wanted in _sorted_positions(expected, names) if not _seat(wanted, free, owners, fits)]
    for wanted in unmatched:
        nearest = min(free[:50], key=lambda item: distance(list(between(wanted, item))))
        free.remove(nearest)
        yield from between(wanted, nearest)


def _sorted_positions(items: list[Any], names: list[str]) -> list[int]:
    def order(position: int) -> list[str]:
        item = items[position]
        values = map(item.get, names) if isinstance(item, dict) else [item]
        return [str(value).casefold() for value in values]

    return sorted(range(len(items)), key=order)


def _seat(wanted: int, free: list[int], owners: dict[int, int], fits: Callable[[int, int], bool]) -> bool:
    """Give an expected item a free partner, moving earlier pairs along an augmenting path if need be.

    Under a tolerance, the first item that fits may be the only one that fits another.
    """
    gives_up: dict[int, tuple[int, int]] = {}
    queue = deque([wanted])
    while queue:
        seeker = queue.popleft()
        item = next((item for item in free if fits(seeker, item)), None)
        if item is not None:
            free.remove(item)
            owners[item] = seeker
            while seeker != wanted:
                item, seeker = gives_up[seeker]
                owners[item] = seeker
            return True
        for taken, owner in owners.items():
            if owner not in gives_up and fits(seeker, taken):
                gives_up[owner] = taken, seeker
                queue.append(owner)
    return False


def _show(value: Any) -> str:
    text = str(value) if isinstance(value, Decimal) else json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 80 else text[:79] + "…"
