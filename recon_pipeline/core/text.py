"""The bytes of a file that a person saved, as text."""

import unicodedata
from typing import NamedTuple

import chardet

from recon_pipeline.core.errors import ReconError

# Offered every encoding that it knows, chardet takes a lone euro sign for Hebrew from the days of DOS.
_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
    "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874",
    "cp932", "shift_jis", "euc-jp", "gb18030", "big5", "cp949", "mac-roman", "cp850",
)  # fmt: skip
# On a table, chardet's confidence is tiny even when it is right, so only its lead over the next guess says anything.
_CLOSE = 0.7
# These fit almost any bytes and are almost never used, so it takes a tie.
_CLOSE_IF_RARE = {"MacRoman": 0.99, "cp850": 0.99}


class Decoded(NamedTuple):
    text: str
    encoding: str
    rivals: list[str]
    """Other encodings that chardet finds about as likely."""


def decode(data: bytes, named: str | None = None) -> Decoded:
    """`named` gives way to Unicode, which is known for sure, so that a file that was saved again still reads."""
    best, *others = chardet.detect_all(
        data, ignore_threshold=True, max_bytes=len(data) + 1, prefer_superset=True, include_encodings=_ENCODINGS
    )
    encoding = best["encoding"] or "utf-8"
    is_known = (best["encoding"] or "").lower().startswith("utf") or (data.isascii() and b"\x1b" not in data)
    rivals = [
        name
        for other in others
        if (name := other["encoding"]) and other["confidence"] >= best["confidence"] * _CLOSE_IF_RARE.get(name, _CLOSE)
    ]
    if named and not is_known:
        encoding = named
    try:
        return Decoded(data.decode(encoding), encoding, [] if named or is_known else rivals)
    except UnicodeError:
        raise ReconError(f"the file is not text in {encoding} throughout; save it as UTF-8") from None


def decode_text(data: bytes) -> str:
    return decode(data).text


def as_typed(text: str) -> str:
    """Without what copying from a web page or a Mac adds unseen: no-break spaces, and accents stored apart."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").replace("\u202f", " ")
