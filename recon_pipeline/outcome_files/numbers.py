"""Amounts as people and accounting systems write them, read exactly."""

import re
import unicodedata
from decimal import MAX_PREC, Context, Decimal
from functools import reduce

from recon_pipeline.outcome_files.cells import Typed, Unreadable, choose_format, first_lines, parse_each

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
_NO_CENTS = re.compile(r"(?<=\d)([.,])--?(?!\d)")
_MARKS = str.maketrans("−–—‐‑’‘`´", "-----''''")
_WHOLE = re.compile(r"-?[0-9]+$")


def _pattern(point: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<mark>[{thousands}' ])\d{{3}}(?:(?P=mark)\d{{3}})*"
    indian = rf"[1-9]\d?(?:{re.escape(thousands)}\d\d)+{re.escape(thousands)}\d{{3}}"
    return re.compile(
        rf"(?=\D?\d)(?P<whole>\d*|{grouped}|{indian})(?:[{point}](?P<part>\d*))?(?P<power>[eE].+)?"
    )


_BY_POINT = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = re.compile(r"-?[0-9]{1,30}\.[0-9]{1,2}")


def readings(cell: str) -> dict[str, Decimal]:
    """What a cell means under each decimal mark that fits it."""
    if _PLAIN.fullmatch(cell):
        return {".": Decimal(cell)}
    if len(cell) > _MAX_DIGITS:
        return {}
    text = _CURRENCY.sub(" ", unicodedata.normalize("NFKC", cell.translate(_MARKS)), count=1)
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
) -> list[Decimal | Unreadable | None]:
    texts = first_lines(lines, cells, skip=_WHOLE)
    meanings = {text: readings(text) for text in texts}
    advice = 'Set the source\'s decimal mark: `decimal: "."` or `decimal: ","`'
    point = choose_format(
        zip(texts.values(), meanings.values(), strict=True), column, "decimal", setting, advice
    )

    def parse(cell: str) -> Decimal:
        found = meanings.get(cell) or readings(cell)
        if not found:
            raise Unreadable("is not a number")
        mark = "." if isinstance(cell, Typed) else point
        return found[mark] if mark in found else next(iter(found.values()))

    return parse_each(cells, parse)


def exact_sum(numbers: list[Decimal]) -> Decimal:
    return reduce(_EXACT.add, numbers, Decimal(0))


def json_number(number: Decimal) -> int | float | str:
    """An int or a float if that is the very same number, else its digits as text."""
    if abs(number.adjusted()) > _MAX_DIGITS:
        return str(number)
    if number == (whole := int(number)):
        return whole
    nearest = float(number)
    return nearest if Decimal(repr(nearest)) == number else f"{_EXACT.normalize(number):f}"
