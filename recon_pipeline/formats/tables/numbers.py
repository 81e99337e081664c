"""Amounts as people and accounting systems write them, read exactly."""

import re
import unicodedata
from decimal import MAX_PREC, Context, Decimal
from functools import reduce

from recon_pipeline.formats.tables.cells import Typed, Unreadable, choose_format, first_lines, parse_each

Number = int | float | str

_MAX_DIGITS = 400
_EXACT = Context(prec=MAX_PREC)
_CURRENCY = re.compile(
    r"(?<![a-z])(?:(?:us|ca|au|nz|hk|mx|nt|cn|jp|[acrs])?[$£¤¥֏฿₠-⃀元円원]"
    r"|aed|ars|aud|bdt|bgn|brl|cad|chf|clp|cny|cop|czk|dkk|egp|euros?|eur|gbp|hkd|huf|idr|ils|inr|isk|jpy|kes"
    r"|krw|kwd|mad|mxn|myr|ngn|nok|nzd|pen|php|pkr|pln|qar|rmb|ron|rsd|rub|sar|sek|sgd|thb|try|twd|uah|usd"
    r"|vnd|zar|(?:kr|s?fr|rs|rp|руб)\.?|zł|kč|ft|lei|rm|tl)(?![a-z])",
    re.IGNORECASE,
)
_SIGNED = re.compile(
    r"(?P<before>[-+(]?) *(?P<digits>[\d.,](?:[\d.,' ]*[\d.,])?(?:[eE][-+]?\d{1,3})?) *(?P<after>[-+)]?)"
)
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
_DIGIT = re.compile(r"\d")
_NO_CENTS = re.compile(r"(?<=\d)([.,])--?(?!\d)")
_MARKS = str.maketrans("−–—‐‑’‘`´", "-----''''")


def _pattern(point: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<mark>[{thousands}' ])\d{{3}}(?:(?P=mark)\d{{3}})*"
    indian = rf"[1-9]\d?(?:{re.escape(thousands)}\d\d)+{re.escape(thousands)}\d{{3}}"
    return re.compile(rf"(?=\D?\d)(?P<whole>\d*|{grouped}|{indian})(?:[{point}](?P<part>\d*))?(?P<power>[eE].+)?")


_BY_POINT = {".": _pattern(".", ","), ",": _pattern(",", ".")}
# Most amounts look like this: they read one way only, and have so few digits that a float holds them.
_PLAIN = re.compile(r"-?[0-9]{1,13}(?:\.[0-9][0-9]?)?")


def readings(cell: str) -> dict[str, Decimal]:
    """What a cell means under each decimal mark that fits it."""
    if _PLAIN.fullmatch(cell):
        return dict.fromkeys("." if "." in cell else ".,", Decimal(cell))
    if len(cell) > _MAX_DIGITS:
        return {}
    before, *after = _CURRENCY.split(unicodedata.normalize("NFKC", cell.translate(_MARKS)), maxsplit=1)
    if after and _DIGIT.search(before) and _DIGIT.search(after[0]):
        return {}
    text = " ".join([before, *after])
    signed = _SIGNED.fullmatch(_NO_CENTS.sub(r"\g<1>00", text).strip())
    if not signed or (sign := _SIGNS.get(signed["before"] + signed["after"])) is None:
        return {}
    meanings = {}
    for point, pattern in _BY_POINT.items():
        if (found := pattern.fullmatch(signed["digits"])) and not (found["mark"] and found["power"]):
            whole = re.sub(r"\D", "", found["whole"])
            meanings[point] = Decimal(f"{sign}{whole}.{found['part'] or ''}{found['power'] or ''}")
    return meanings


def parse_numbers(
    column: str, lines: list[int], cells: list[str], setting: str | None
) -> list[Number | Unreadable | None]:
    if all(map(_PLAIN.fullmatch, filter(None, cells))):
        return [_plain_number(cell) if cell else None for cell in cells]
    texts = first_lines(lines, cells)
    meanings = {text: readings(text) for text in texts}
    advice = 'Set the source\'s decimal mark: `decimal: "."` or `decimal: ","`'
    by_line = zip(texts.values(), meanings.values(), strict=True)
    point = choose_format(by_line, column, "decimal", setting, advice)

    def parse(cell: str) -> Number:
        if not (found := meanings.get(cell) or readings(cell)):
            raise Unreadable("is not a number")
        mark = "." if isinstance(cell, Typed) else point
        return json_number(found[mark] if mark in found else next(iter(found.values())))

    return parse_each(cells, parse)


def _plain_number(cell: str) -> Number:
    number = float(cell)
    return int(number) if number.is_integer() else number


def exact_sum(numbers: list[Decimal]) -> Decimal:
    return reduce(_EXACT.add, numbers, Decimal(0))


def json_number(number: Decimal) -> Number:
    """An int or a float if that is the very same number, else its digits as text."""
    if abs(number.adjusted()) > _MAX_DIGITS:
        return str(number)
    if number == (whole := int(number)):
        return whole
    nearest = float(number)
    return nearest if Decimal(repr(nearest)) == number else f"{_EXACT.normalize(number):f}"
