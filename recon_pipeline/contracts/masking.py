"""Replacing personal data with placeholders, the same way wherever it appears."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec

from recon_pipeline.contracts.personal_data import FINDERS, Stretch, names_a_phone, plain
from recon_pipeline.contracts.snapshot import Mask
from recon_pipeline.core.keys import key_text
from recon_pipeline.core.records import Json, JsonObject, canonical, parse_json

RULES = 3
"""Raised when masking finds more than it did, so that examples are masked anew."""
MIN_SEARCHED = 3
_NUMBER = re.compile(r"\+?[\d ()./-]{7,}")


def mask_example(example: JsonObject, mask: Mask | None, known: Sequence[Json] = ()) -> JsonObject:
    """Its `inputs`, `outputs` and `metadata`. What is masked already stays as it is.

    `known` is where else masked fields have values that its text may repeat.
    """
    if mask is None:
        return example
    content = {part: example[part] for part in ("inputs", "outputs", "metadata") if part in example}
    masker = Masker(mask, [content, *known])
    return example | {part: masker.apply(value, part) for part, value in content.items()}


class Masker:
    """Placeholders are numbered within one masker, so they say nothing about what they stand for.

    The values of masked fields in `known` are also replaced in running text, such as the document they came from.
    Spellings of one value share a placeholder, unless `exact`.
    """

    def __init__(self, mask: Mask, known: Json, *, exact: bool = False) -> None:
        self.originals: dict[str, Json] = {}
        self._exact = exact
        self._fields = {field.casefold() for field in mask.fields}
        self._kinds = [kind for kind in FINDERS if kind in mask.kinds]
        self._patterns = [re.compile(pattern) for pattern in mask.patterns]
        names = "|".join(map(re.escape, [*FINDERS, "masked", *mask.fields]))
        self._placeholder_shape = re.compile(rf"(\[(?:{names})-\d{{1,4}}\])", re.IGNORECASE)
        self._taken = set(self._placeholder_shape.findall(canonical(known).decode()))
        self._placeholders: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._field_of: dict[str, str] = {}
        for field, text in self.field_values(known) if self._fields else ():
            if not self._placeholder_shape.fullmatch(text):
                self._field_of.setdefault(text, field)
        self._values = [(field, _as_words(text)) for text, field in self._field_of.items() if len(text) >= MIN_SEARCHED]

    def field_values(self, value: Json, field: str | None = None) -> Iterator[tuple[str, str]]:
        """The name and text of each masked field in it."""
        if isinstance(value, dict):
            for name, item in value.items():
                yield from self.field_values(item, name if name.casefold() in self._fields else field)
        elif isinstance(value, list):
            for item in value:
                yield from self.field_values(item, field)
        elif field and (text := key_text(value)):
            yield field, text
        elif isinstance(value, str) and (start := value.find("{")) >= 0:
            with suppress(msgspec.DecodeError):  # a model's answer is often JSON in a string
                yield from self.field_values(parse_json(value[start : value.rfind("}") + 1]), None)

    def apply(self, value: Json, name: str = "", field: str | None = None) -> Json:
        """`name` is the value's own, and `field` that of a masked field which it lies in."""
        field = name if name.casefold() in self._fields else field
        if isinstance(value, dict):
            return {self.in_text(key): self.apply(item, key, field) for key, item in value.items()}
        if isinstance(value, list):
            return [self.apply(item, name, field) for item in value]
        if (text := key_text(value)) is None or self._placeholder_shape.fullmatch(text):
            return value
        if field:
            return self._placeholder(field, value)
        if "phone" in self._kinds and _NUMBER.fullmatch(plain(text)) and names_a_phone(name):
            return self._placeholder("phone", value)
        if isinstance(value, str):
            return self.in_text(value)
        # A bare number is an amount sooner than a phone.
        kinds = [kind for _, kind in self._hits(text) if kind != "phone"] if text.lstrip("-").isdigit() else []
        return self._placeholder(kinds[0], value) if kinds else value

    def in_text(self, text: str) -> str:
        pieces = self._placeholder_shape.split(text)
        pieces[::2] = map(self._between_placeholders, pieces[::2])
        return "".join(pieces)

    def in_key(self, part: str) -> str:
        """A part of a join key, which may be a masked field's value that is too short to search text for."""
        field = self._field_of.get(part)
        return self._placeholder(field, part) if field else self.in_text(part)

    def in_path(self, path: str) -> str:
        """A dotted field name. The names within a masked field are part of its value."""
        steps = path.split(".")
        last = next((place for place, step in enumerate(steps) if step.casefold() in self._fields), len(steps))
        return self.in_text(".".join(steps[: last + 1]))

    def _between_placeholders(self, text: str) -> str:
        pieces, done = [], 0
        merged: list[tuple[int, int, str]] = []
        for (start, end), kind in sorted(self._hits(text), key=lambda hit: (hit[0][0], -hit[0][1])):
            if merged and start < merged[-1][1]:
                merged[-1] = merged[-1][0], max(end, merged[-1][1]), merged[-1][2]
            elif start < end:
                merged.append((start, end, kind))
        for start, end, kind in merged:
            pieces += [text[done:start], self._placeholder(kind, text[start:end])]
            done = end
        return "".join([*pieces, text[done:]])

    def _hits(self, text: str) -> Iterator[tuple[Stretch, str]]:
        simple = plain(text)
        for kind in self._kinds:
            yield from ((stretch, kind) for stretch in FINDERS[kind](simple))
        for pattern in self._patterns:
            yield from ((found.span(), "masked") for one in {text, simple} for found in pattern.finditer(one))
        for field, pattern in self._values:
            yield from ((found.span(), field) for found in pattern.finditer(simple))

    def _placeholder(self, kind: str, value: Json) -> str:
        identity = repr(value) if self._exact else _spelling_aside(key_text(value) or "")
        while identity not in self._placeholders:
            self._counts[kind] += 1
            if (placeholder := f"[{kind}-{self._counts[kind]}]") not in self._taken:
                self._placeholders[identity], self.originals[placeholder] = placeholder, value
        return self._placeholders[identity]


def _as_words(text: str) -> re.Pattern[str]:
    words = r"\s+".join(map(re.escape, plain(text).split()))
    return re.compile(rf"(?<![A-Za-z0-9]){words}(?![A-Za-z0-9])", re.IGNORECASE)


def _spelling_aside(text: str) -> str:
    """Punctuation is only spelling in a phone, card or account number. Elsewhere it tells 1.5 from 15 and -15."""
    text = " ".join(plain(text).split())
    is_amount = re.fullmatch(r"-?\d+(\.\d+)?", text)
    if not is_amount and any((0, len(text)) in FINDERS[kind](text) for kind in ("iban", "card", "phone")):
        return re.sub(r"[ ()./_-]", "", text).casefold()
    return text.casefold()
