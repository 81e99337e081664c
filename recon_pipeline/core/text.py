"""The bytes of a file that a person saved, as text."""

import unicodedata

import chardet

from recon_pipeline.core.errors import ReconError

# Offered every encoding that it knows, chardet takes a lone euro sign for Hebrew from the days of DOS.
_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
    "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874",
    "cp932", "shift_jis", "euc-jp", "gb18030", "big5", "cp949", "mac-roman", "cp850",
)  # fmt: skip


def decode_text(data: bytes) -> str:
    found = chardet.detect(data, max_bytes=len(data) + 1, prefer_superset=True, include_encodings=_ENCODINGS)
    encoding = found["encoding"] or "utf-8"
    try:
        return data.decode(encoding)
    except UnicodeError:
        raise ReconError(f"the file is not text in {encoding} throughout; save it as UTF-8") from None


def as_typed(text: str) -> str:
    """Without what copying from a web page or a Mac adds unseen: no-break spaces, and accents stored apart."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").replace("\u202f", " ")
