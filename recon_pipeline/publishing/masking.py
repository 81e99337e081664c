"""Replacing personal data in an example, the same way wherever it appears."""

import re
from collections import Counter
from collections.abc import Iterator

from recon_pipeline.contracts.snapshot import Mask
from recon_pipeline.core.records import Json, key_text

# Not \w, which would run on into the sentence in a script that has no spaces.
_LETTERS = r"0-9A-Za-z_\u00c0-\u052f"
_KINDS = {
    "email": rf"[{_LETTERS}.+-]{{1,64}}@[{_LETTERS}-]{{1,63}}(?:\.[{_LETTERS}-]{{1,63}}){{1,8}}",
    "iban": r"(?<![A-Za-z0-9])[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?(?![A-Za-z0-9])",
    "card": r"(?<![\d.,])(?:\d{4}[ -]?){3}\d{4}(?!\d)|(?<![\d.,])3[47]\d{2}[ -]?\d{6}[ -]?\d{5}(?!\d)",
    "phone": r"(?<![\d+])\+\d(?:[ ./()-]{0,3}\d){6,14}|(?<![\d+.,-])(?:\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}"
    r"|\(?0\d{2,4}\)?[ /-]\d{3,8}(?: \d{2,4}){0,2})(?![\d-])",
}
MIN_SEARCHED = 3


def mask_example(example: Json, mask: Mask) -> Json:
    """Placeholders are numbered within the example, so they say nothing about what they stand for."""
    return _Masker(example, mask).apply(example)


class _Masker:
    def __init__(self, example: Json, mask: Mask) -> None:
        self._fields = {field.casefold() for field in mask.fields}
        self._placeholders: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._patterns = [(kind, re.compile(pattern)) for kind, pattern in _KINDS.items() if kind in mask.kinds]
        self._patterns += [("masked", re.compile(pattern)) for pattern in mask.patterns]
        # A field's value is also replaced where it appears in running text, such as the document it came from.
        for field, text in self._field_values(example, None):
            if len(text) >= MIN_SEARCHED:
                words = r"\s+".join(map(re.escape, text.split()))
                self._patterns.append((field, re.compile(rf"(?<![A-Za-z0-9]){words}(?![A-Za-z0-9])", re.IGNORECASE)))

    def _field_values(self, value: Json, field: str | None) -> Iterator[tuple[str, str]]:
        if isinstance(value, dict):
            for name, item in value.items():
                yield from self._field_values(item, name if name.casefold() in self._fields else field)
        elif isinstance(value, list):
            for item in value:
                yield from self._field_values(item, field)
        elif field and (text := key_text(value)):
            yield field, text

    def apply(self, value: Json, field: str | None = None) -> Json:
        if isinstance(value, dict):
            return {
                self._in_text(name): self.apply(item, name if name.casefold() in self._fields else field)
                for name, item in value.items()
            }
        if isinstance(value, list):
            return [self.apply(item, field) for item in value]
        if (text := key_text(value)) is None:
            return value
        if field:
            return self._placeholder(field, text)
        if isinstance(value, str):
            return self._in_text(value)
        return masked if isinstance(value, int) and (masked := self._in_text(text)) != text else value

    def _in_text(self, text: str) -> str:
        found = [(match, kind) for kind, pattern in self._patterns for match in pattern.finditer(text) if match[0]]
        pieces, done = [], 0
        for match, kind in sorted(found, key=lambda hit: (hit[0].start(), -hit[0].end())):
            if match.start() >= done:
                pieces += [text[done : match.start()], self._placeholder(kind, match[0])]
            done = max(done, match.end())
        return "".join([*pieces, text[done:]])

    def _placeholder(self, kind: str, text: str) -> str:
        spelling_aside = re.sub(r"[\s()./-]", "", text.casefold())
        if spelling_aside not in self._placeholders:
            self._counts[kind] += 1
            self._placeholders[spelling_aside] = f"[{kind}-{self._counts[kind]}]"
        return self._placeholders[spelling_aside]
