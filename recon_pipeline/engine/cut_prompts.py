"""Whether a server read all of a prompt. Local ones cut it to their context window, and answer as if they had not."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from regex import Pattern

MIN_SHARE = 0.75
MIN_MISSING = 500


@cache
def _pieces() -> "Pattern[str]":
    """Stretches that are a token or more for any usual tokenizer. Spaces and signs merge too freely to count."""
    import regex

    return regex.compile(
        r"(\w)\1{3,}+|\d{1,3}|[\p{Han}\p{Hiragana}\p{Katakana}ー]{1,4}"
        r"|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]{1,10}|[\p{L}\p{M}]{1,16}"
    )


def fewest_tokens(text: str) -> int:
    return len(_pieces().findall(text))


def was_cut(prompt: str, tokens_read: int) -> bool:
    """A count of 0 is one that was not reported."""
    fewest = fewest_tokens(prompt)
    return 0 < tokens_read < min(MIN_SHARE * fewest, fewest - MIN_MISSING)
