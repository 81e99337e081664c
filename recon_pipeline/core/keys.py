"""Join keys: their text, which of them identify nothing, and the digests by which they are matched."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from recon_pipeline.core.records import Json, digest

MAX_INPUTS_OF_A_KEY = 10
"""A value is the truth about one input. Retries may differ a little, and a placeholder is on any number."""

# What word processors and spreadsheets put in place of a space or an apostrophe.
_LOOK_ALIKES = str.maketrans("\u00a0\u202f\u2019", "  '")
_NO_KEY = re.compile(
    r"[\s\-\u2010-\u2015_?.*/#]*|[(<\[]?(#?n[/.] ?a\.?|k\. ?a\.?|null|\\n|none|undefined|unknown|missing|empty|blank"
    r"|tb[acd]|not[ _-](available|applicable|found|set|provided|specified|known)|unspecified)[)>\]]?"
    r"|<(na|nil|nan)>|#(ref|value|null)!|#name\?",
    re.IGNORECASE,
)
_ODD_SPELLING = re.compile(r"[^0-9a-z-]|(?<!\d)0\d")
_TO_LOOSE_FORM: list[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]] = [
    (re.compile(r"""^[\s#'"`=]+|[\s'"`]+$|[\u200b-\u200f\u2060\ufeff]"""), ""),
    (re.compile(r"^(\d{1,3})([.,'\u2019 ])(\d{3}(?:\2\d{3})*)(?=$|[.,]0+$)"), lambda n: n[1] + n[3].replace(n[2], "")),
    (re.compile(r"(?<=\d)[.,]0+$"), ""),
    (re.compile(r"[\s_/\u2010-\u2015\u2212-]+"), "-"),
    (re.compile(r"(?<!\d)0+(?=\d)"), ""),
]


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
    # Beside another part, these are a region, a country or a stock.
    if len(key) == 1 and key[0].casefold() in ("na", "nil", "nan"):
        return True
    return any(_NO_KEY.fullmatch(part.strip()) for part in key)


def key_digests(key: Sequence[str] | None) -> tuple[str | None, str | None]:
    """A join key as it is matched: exactly, and without regard to letter case."""
    if not key:
        return None, None
    parts = [part if part.isascii() else unicodedata.normalize("NFC", part).translate(_LOOK_ALIKES) for part in key]
    folded = [part.casefold() for part in parts]
    exact = digest(parts)
    return exact, exact if folded == parts else digest(folded)


def loose_digest(key: Sequence[str] | None) -> str | None:
    """Equal for `4711`, `4711.0`, `004711`, `4,711` and `#4711`. None where it is the folded digest."""
    folded = [part.casefold() for part in key or ()]
    if not any(map(_ODD_SPELLING.search, folded)):
        return None
    loose = [unicodedata.normalize("NFKC", part) for part in folded]
    for pattern, replacement in _TO_LOOSE_FORM:
        loose = [pattern.sub(replacement, part) for part in loose]
    return digest(loose)
