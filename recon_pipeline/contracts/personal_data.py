"""Finding mail addresses, phone numbers, IBANs and card numbers in text.

What has the usual shape is taken even if it is invalid, since a mistyped number still identifies someone. Looser
spellings are taken where phonenumbers or python-stdnum calls them valid.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

Stretch = tuple[int, int]

_LOOK_ALIKES = (
    dict.fromkeys([0x09, 0xA0, *range(0x2000, 0x200C), 0x202F, 0x205F, 0x2060, 0x3000, 0xFEFF], " ")
    | dict.fromkeys([0xAD, *range(0x2010, 0x2016), 0x2212], "-")
    | {wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)}
)
_FOREIGN_DIGIT = re.compile(r"[^\D0-9]")
_GROUP = re.compile(r"[A-Za-z0-9]+")

# Not \w, which would run on into the sentence in a script that has no spaces.
_LETTERS = r"0-9A-Za-z_\u00c0-\u052f"
_EMAIL = re.compile(
    rf"(?:[{_LETTERS}]{{1,32}}['’])?[{_LETTERS}.+%-]{{1,64}}+@[{_LETTERS}-]{{1,63}}(?:\.[{_LETTERS}-]{{1,63}}){{1,8}}"
)

_IBAN_SHAPE = re.compile(r"(?<![A-Za-z0-9])[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?(?![A-Za-z0-9])")
_LOOSE_IBAN = re.compile(r"(?i)(?:(?<![a-z0-9])|(?<=iban))(?=([a-z]{2} ?\d\d(?:[\s.-]{0,3}[a-z0-9]){11,31}))", re.ASCII)

# Digits straight after "0." are a fraction, but after a word, a comma or a field's number they are not.
_CARD_SHAPE = re.compile(
    r"""(?x)(?=\d)(?<!\d)(?:(?<!\d\.)(?<!\b0,)|(?=\d{4}[ -]))
    (?: (?:\d{4}[ -]?){3}\d{4} | (?:\d{4}\.){3}\d{4} | 3[47]\d{2}[ -]?\d{6}[ -]?\d{5} )(?!\d)"""
)
_LOOSE_CARD = re.compile(
    r"(?=[2-6])(?<!\d)(?<!\b0\.)(?=(\d{13,19}(?!\d)|\d{4}(?:[\s./_-]{1,3}\d{4,6}){2,3}(?:[\s./_-]{1,3}\d{1,3})?(?!\d)))"
)

_MONEY = r"(?:[$€£¥]|(?:EUR|USD|GBP|CHF)\b)"
_DATE_OR_AMOUNT = re.compile(
    rf"""(?x)(?=[\d+$€£¥])(?<!\d)(?<!\d[./-])(?:
        (?:19|20)\d\d([./-])[01]?\d\1[0-3]?\d | [0-3]?\d([./-])[0-3]?\d\2(?:19|20)\d\d | [0-2]?\d:[0-5]\d
      | [1-9]\d{{0,2}}(?:,\d{{3}})*\.\d\d | \+\d+\.\d\d? | \+?[1-9]\d{{0,2}}(?:\.\d{{3}})+,\d\d
      | (?<![\d)]\ )(?<![+)])(?: [1-9]\d{{0,2}}(?:\ \d{{3}})+[.,]\d\d | [1-9]\d*(?:\ \d{{3}})*(?=\ ?{_MONEY}) )
      | [$€£¥]\ ?[1-9]\d*+(?!\ \d)
    )(?![./-]?\d)"""
)
_PHONE_SHAPES = [
    re.compile(r"(?<![\d+])\+ ?\(?\d(?:[ ./()-]{0,3}\d){6,14}"),
    re.compile(r"(?<![\d+])(?<!\d-)(?:1[.-]|1 ?(?=\())?(?:\(\d{3}\)[ .-]?|\d{3}\)?[ .-])\d{3}[ .-]\d{4}(?!-?\d)"),
    re.compile(r"(?<![\d+-])(?<!\d[.,])\(?0\d{2,4}(?:\)[ /-]?|[ /-])\d{3,8}(?: \d{2,4}){0,2}(?!-?\d)"),
]
_LOOSE_PHONE = re.compile(
    r"(?=[\d(])(?<![\d+])(?<!\d[./-])(?<![A-Z]{2}-)(?<![A-Za-z_])"
    r"(?=(\(?0\d(?:[ ./()-]{0,3}\d){7,14}|(?:1 ?)?\(?[2-9]\d\d[ )/-]{0,3}\d{3}[ -]{0,3}\d{4}(?![.]?\d)))"
)
_PHONE_WORD = r"(?i:(?<![a-z])(?:tel|tele[fp]h?one?|phone|mobile?|cell|fax|handy|whatsapp|call(?: me| us)?))"
_AFTER_PHONE_WORD = re.compile(
    rf"{_PHONE_WORD}(?i:[ _]?(?:number|no|nr|at|on|is)){{0,2}}[ .:#=\"'-]{{0,5}}(\(?\d(?:[ ./()-]{{0,3}}\d){{6,14}})"
)
_TRUNK_ZERO_CODES = (49, 44, 33, 31, 32, 41, 43, 46, 61, 81, 91)
"""Countries whose national numbers begin with a 0. Between them, their plans cover most others."""


def plain(text: str) -> str:
    """With ordinary spaces, dashes and digits, and every character in its place."""
    if text.isascii():
        return text.replace("\t", " ")
    return _FOREIGN_DIGIT.sub(lambda digit: str(int(digit[0])), text.translate(_LOOK_ALIKES))


def _emails(text: str) -> Iterator[Stretch]:
    # Searching only around each @ keeps long texts quick.
    done = 0
    for at in re.finditer("@", text):
        if found := _EMAIL.search(text, max(done, at.start() - 97), at.end() + 256):
            done = found.end()
            yield found.span()


def _ibans(text: str) -> Iterator[Stretch]:
    valid = dict(_valid_beginnings(_LOOSE_IBAN, text, _is_iban))
    yield from valid.items()
    yield from (found.span() for found in _IBAN_SHAPE.finditer(text) if found.start() not in valid)


def _cards(text: str) -> Iterator[Stretch]:
    yield from (found.span() for found in _CARD_SHAPE.finditer(text))
    yield from _valid_beginnings(_LOOSE_CARD, text, _is_card)


def _phones(text: str) -> Iterator[Stretch]:
    text = _DATE_OR_AMOUNT.sub(lambda found: "\0" * len(found[0]), text)
    yield from (found.span() for shape in _PHONE_SHAPES for found in shape.finditer(text))
    yield from (found.span(1) for found in _AFTER_PHONE_WORD.finditer(text))
    yield from _valid_beginnings(_LOOSE_PHONE, text, _is_phone)


def _valid_beginnings(candidates: re.Pattern[str], text: str, is_valid: Callable[[str], bool]) -> Iterator[Stretch]:
    """A candidate may run on into the next word or number, so groups are dropped from its end until it is valid."""
    done = 0
    for found in candidates.finditer(text):
        start, end = found.span(1)
        groups = list(_GROUP.finditer(text, start, end)) if start >= done else []
        while groups:
            if is_valid("".join(group[0] for group in groups)):
                yield start, (done := groups[-1].end())
                break
            groups.pop()


def _is_iban(compact: str) -> bool:
    from stdnum import iban

    return len(compact) >= 15 and iban.is_valid(compact, check_country=False)


def _is_card(digits: str) -> bool:
    from stdnum import luhn

    is_timestamp = digits.startswith("20")
    return 13 <= len(digits) <= 19 and not is_timestamp and luhn.is_valid(digits)


@lru_cache(maxsize=4096)
def _is_phone(digits: str) -> bool:
    from phonenumbers import NumberParseException, PhoneNumber, is_valid_number, parse

    if len(digits) < 9:
        return False
    if digits.startswith("00"):
        try:
            return is_valid_number(parse(f"+{digits[2:]}"))
        except NumberParseException:
            return False
    if digits.startswith("0"):
        return len(digits) <= 12 and any(is_valid_number(PhoneNumber(code, int(digits))) for code in _TRUNK_ZERO_CODES)
    return is_valid_number(PhoneNumber(1, int(digits.removeprefix("1"))))


def names_a_phone(field: str) -> bool:
    return bool(re.search(rf"{_PHONE_WORD}(?![a-z])|Phone", field))


FINDERS: dict[str, Callable[[str], Iterator[Stretch]]] = {
    "email": _emails,
    "iban": _ibans,
    "card": _cards,
    "phone": _phones,
}
"""Each takes `plain` text."""
