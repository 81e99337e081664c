"""Every extracted value appears in the source document. Needs no model."""

import json
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

import regex

SEMANTIC = True
MIN = 1.0

_PLAIN_NUMBER = regex.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_DIGITS = regex.compile(r"\.?[0-9]+(?:[.,'’·٫٬][0-9]+)*")
_SPACED_DIGITS = regex.compile(r"(?<![0-9.,])[0-9]{1,3}(?: [0-9]{3}){1,5}(?:[.,][0-9]+)?(?![0-9])")
_POINT_STYLE = regex.compile(r"(?:[0-9]+|[1-9][0-9]{0,2}(?:,[0-9]{2,3}){0,9},[0-9]{3})(?:\.[0-9]+)?")
_MARKS = str.maketrans("·٫٬", "..,", "'’ ")
_SWAP_MARKS = str.maketrans(".,", ",.")
_ISO_DAY = regex.compile(r"([0-9]{4})-(0[1-9]|1[0-2])-([0-9]{2})")
_SPACED_LETTER = r"[\p{Latin}\p{Cyrillic}\p{Greek}]"
_NUMBER_WORDS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen seventeen eighteen nineteen twenty"""
# How each month begins in English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTHS = """jan|ene|gen feb|f[eé]v m[aä]r|maa a[pbv]r ma[yi]|mag|mei jun|juin|giu jul|juil|lug a[ug][go]|aoû
se[pt] o[cktu]t nov d[eéi][cz]"""
_CURRENCY_SIGNS = {"eur": "€", "usd": "$", "gbp": "£", "jpy": "¥", "inr": "₹"}


def evaluate(
    answer: Any,
    context: list[str] | None = None,
    inputs: Any = None,
    *,
    source: Literal["context", "inputs"] = "context",
    ignore: list[str] | None = None,
) -> dict[str, Any]:
    values = list(_values(_parsed(answer), "", ignore or []))
    if not values:
        return {"score": None, "comment": "The answer has no value to look up."}
    texts = _values(context if source == "context" else inputs, "", [])
    document = Document("\n".join(str(text) for _, text in texts))
    missing = [f"{path or 'answer'} = {str(value)[:80]}" for path, value in values if not document.has(value)]
    if not missing:
        return {"score": 1.0, "comment": f"Every value is in the {source} ({len(values)} looked up)."}
    comment = f"{len(missing)} of {len(values)} values are not in the {source}: {'; '.join(missing[:10])}"
    return {"score": 1 - len(missing) / len(values), "comment": comment}


def further_needs(source: str, **_: Any) -> list[str]:
    return [source]


class Document:
    def __init__(self, text: str) -> None:
        self.text = _fold(text)

    def has(self, value: str | float) -> bool:
        text = _fold(str(value))
        if not isinstance(value, str) or _PLAIN_NUMBER.fullmatch(text):
            # Documents mark a negative in too many ways (brackets, "credit", "fell by") to hold them to it.
            return Decimal(text).copy_abs() in self.numbers
        if text in _CURRENCY_SIGNS and _CURRENCY_SIGNS[text] in self.text:
            return True
        day = _ISO_DAY.fullmatch(text)
        return self._has_day(*map(int, day.groups())) if day else self._has_text(text)

    @cached_property
    def numbers(self) -> set[Decimal]:
        spellings = {*_DIGITS.findall(self.text), *_SPACED_DIGITS.findall(self.text)}
        words = set(regex.findall(r"[a-z]+", self.text))
        spelt_out = {Decimal(number) for number, word in enumerate(_NUMBER_WORDS.split()) if word in words}
        return spelt_out | {number for spelling in spellings for number in _readings(spelling)}

    def _has_text(self, text: str) -> bool:
        # "Ann" is not in "Annual", nor "INV-1" in "INV-12". Other scripts join words, so they get no edges.
        pattern = " ?".join(map(regex.escape, text.split()))
        for kind in (_SPACED_LETTER, "[0-9]"):
            if regex.match(kind, text[0]):
                pattern = f"(?<!{kind}){pattern}"
            if regex.match(kind, text[-1]):
                pattern = f"{pattern}(?!{kind})"
        return bool(regex.search(pattern, self.text))

    def _has_day(self, year: int, month: int, day: int) -> bool:
        y = f"(?:{year // 100})?{year % 100:02}"
        m = rf"(?:0?{month}|(?<!\p{{L}})(?:{_MONTHS.split()[month - 1]})\p{{L}}{{0,8}})"
        d = f"0?{day}(?:st|nd|rd|th|er)?"
        gap = "(?:[-/., 年月년월]{1,3}(?:(?:of|de) )?)"
        orders = "|".join(gap.join(order) for order in ((y, m, d), (d, m, y), (m, d, y)))
        return bool(regex.search(f"(?<![0-9])(?:{orders}|{year}{month:02}{day:02})(?![0-9])", self.text))


def _readings(spelling: str) -> list[Decimal]:
    """What digits and marks can mean: a number with a decimal point or comma, or else a list of numbers."""
    marked = spelling.translate(_MARKS)
    if marked.startswith("."):
        return _readings("0" + marked) + _readings(marked[1:])
    styles = [text for text in (marked, marked.translate(_SWAP_MARKS)) if _POINT_STYLE.fullmatch(text)]
    pieces = [text.replace(",", "") for text in styles] or marked.split(",")
    return [Decimal(piece) for piece in pieces if piece.count(".") <= 1]


def _fold(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())
    return regex.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), text)


def _parsed(answer: Any) -> Any:
    if isinstance(answer, str):
        with suppress(ValueError):
            return json.loads(answer[answer.find("{") : answer.rfind("}") + 1])
    return answer


def _values(value: Any, field: str, ignore: list[str]) -> Iterator[tuple[str, str | float]]:
    if field in ignore:
        return
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _values(item, f"{field}.{name}" if field else name, ignore)
    elif isinstance(value, list):
        for item in value:
            yield from _values(item, field, ignore)
    elif value is not None and not isinstance(value, bool) and str(value).strip():
        yield field, value
