"""Join keys: their text, which of them identify nothing, and the digests by which they are matched."""

import re
import unicodedata
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress

from recon_pipeline.core.records import Json, digest

THREAD_NAMES = ("thread_id", "session_id", "conversation_id")
MAX_INPUTS_OF_A_KEY = 10
"""A value is the truth about one input. Retries may differ a little, and a placeholder is on any number."""

# What word processors and spreadsheets put in place of a space or an apostrophe.
_LOOK_ALIKES = str.maketrans("\u00a0\u202f\u2019", "  '")
_NO_KEY = re.compile(
    r"[\s\-\u2010-\u2015_?.*/#]*|[(<\[]?(#?n[/.] ?a\.?|k\. ?a\.?|null|\\n|none|undefined|unknown|missing|empty|blank"
    r"|tb[acd]|not[ _-](available|applicable|found|set|provided|specified|known)|unspecified)[)>\]]?"
    r"|<(na|nil|nan)>|#(ref|value|null)!|#name\?|\[object object\]|x{3,}|0{8}(-0{4}){3}-0{12}",
    re.IGNORECASE,
)
_NO_PLACEHOLDER_ENDS_IN = frozenset("123456789")
_USUAL = re.compile(r"([a-z]+-)*([a-z]+|[1-9]\d{0,14})|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.ASCII)
_THOUSANDS = re.compile(r"^(\d{1,3})([.,'\u2019 ])(\d{3}(?:\2\d{3})*)(?=$|[.,]0+$)")
_DECIMALS = re.compile(r"^(\d+)[.,](\d*?)0*$")
_WORD = re.compile(r"\d+|[^\W\d_]+")
_FLOAT_DIGITS = 15


def key_text(value: Json) -> str | None:
    """A value as part of a join key: trimmed text, or None if it can identify nothing."""
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, int | float) else None


def is_blank_key(key: Sequence[str]) -> bool:
    """Whether a part of the key is what people and programs write where they have none."""
    if len(key) == 1 and key[0][-1:] in _NO_PLACEHOLDER_ENDS_IN:
        return False
    # Beside another part, these are a region, a country, a stock or a tenant.
    if len(key) == 1 and key[0].casefold() in ("na", "nil", "nan", "default"):
        return True
    return any(_NO_KEY.fullmatch(part.strip()) for part in key)


def thread_text(value: Json) -> str | None:
    """None for a placeholder."""
    thread = key_text(value)
    return None if thread and is_blank_key([thread]) else thread


def shown_keys(by_source: Mapping[str, Sequence[str] | None]) -> list[str]:
    """Each different one, with commas between its parts."""
    return list(dict.fromkeys(", ".join(key) for key in by_source.values() if key))


def key_digests(key: Sequence[str] | None) -> tuple[str | None, str | None]:
    """A join key as it is matched: exactly, and without regard to letter case."""
    if not key:
        return None, None
    parts = [part if part.isascii() else unicodedata.normalize("NFC", part).translate(_LOOK_ALIKES) for part in key]
    folded = list(map(str.casefold, parts))
    exact = digest(parts)
    return exact, exact if folded == parts else digest(folded)


def loose_digest(key: Sequence[str] | None, *, of_row: bool = False) -> str | None:
    """Equal for `4711`, `4711.0`, `004711`, `4,711` and `#4711`. None where it is the folded digest."""
    folded = list(map(str.casefold, key or ()))
    if all(map(_USUAL.fullmatch, folded)):
        return None
    loose = [_loose_form(unicodedata.normalize("NFKC", part), of_row) for part in folded]
    return None if loose == folded else digest(loose)


def _loose_form(part: str, of_row: bool) -> str:
    with suppress(ValueError):
        return str(uuid.UUID(part))
    number = _THOUSANDS.sub(lambda found: found[1] + found[3].replace(found[2], ""), part)
    form = "-".join(word.lstrip("0") or "0" for word in _WORD.findall(_DECIMALS.sub(r"\1.\2", number))) or part
    # A float rounds a long number to zeros. A row without them is another id, however close.
    is_whole = of_row and form == part and not form.endswith("0" * max(1, len(form) - 17))
    if form.isdecimal() and len(form) > _FLOAT_DIGITS and not is_whole:
        return form[:_FLOAT_DIGITS].ljust(len(form), "0")
    return form
