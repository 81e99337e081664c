"""Join keys: their text, which of them identify nothing, and the digests by which they are matched."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from recon_pipeline.core.records import digest

MAX_INPUTS_OF_A_KEY = 10
"""A value is the truth about one input. Retries may differ a little, and a placeholder is on any number."""

_ODD_SPELLING = re.compile(r"[^0-9a-z-]|(?<!\d)0\d")
_TO_LOOSE_FORM: list[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]] = [
    (re.compile(r"""^[\s#'"`=]+|[\s'"`]+$|[\u200b-\u200f\u2060\ufeff]"""), ""),
    (re.compile(r"^(\d{1,3})([.,'\u2019 ])(\d{3}(?:\2\d{3})*)(?=$|[.,]0+$)"), lambda n: n[1] + n[3].replace(n[2], "")),
    (re.compile(r"(?<=\d)[.,]0+$"), ""),
    (re.compile(r"[\s_/\u2010-\u2015\u2212-]+"), "-"),
    (re.compile(r"(?<!\d)0+(?=\d)"), ""),
]


def loose_digest(key: Sequence[str] | None) -> str | None:
    """Equal for `4711`, `4711.0`, `004711`, `4,711` and `#4711`. None where it is the folded digest."""
    folded = [part.casefold() for part in key or ()]
    if not any(map(_ODD_SPELLING.search, folded)):
        return None
    loose = [unicodedata.normalize("NFKC", part) for part in folded]
    for pattern, replacement in _TO_LOOSE_FORM:
        loose = [pattern.sub(replacement, part) for part in loose]
    return digest(loose)
