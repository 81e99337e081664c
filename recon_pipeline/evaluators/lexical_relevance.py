"""The answer takes up the words of the question. Needs no model."""

import unicodedata
from functools import lru_cache
from typing import Any

import regex

SEMANTIC = True
MIN = 0.2

_FUNCTION_WORDS = frozenset(
    regex.findall(
        r"\w+",
        """about above after again against all also although among and another any are aren because been
        before being below between both but can cannot could did didn does doesn doing don done down due
        during each either else etc even ever every few for from further had has have having her here hers
        herself him himself his how however into isn its itself just let like may might more most much must
        neither nor not now off once one only onto other others our out over own per same several shall she
        should since some still such than that the their them themselves then there therefore these they
        this those though through thus too under until upon very via was wasn well were what when where
        whereas whether which while who whom whose why will with within without would yes yet you your""",
    )
)
_REQUEST_WORDS = frozenset(
    regex.findall(r"\w+", "describe explain give hello help know many need please tell thank thanks want")
)
_ABOUT_A_TEXT = regex.compile(r"(?i)\b(?:summar(?:y|i[sz]e)|rewrite|rephrase|paraphrase|tl;?dr)\b")
_UNSPACED = r"\p{Han}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = regex.compile(rf"(?V1)([{_UNSPACED}]+)|([[\p{{L}}\p{{M}}\d]--[{_UNSPACED}\p{{Hiragana}}]]+)")
_AFFIX = regex.compile(
    r"(?<=\w{3})(?:ing|ie[sd]|e[sd]|ly|[sey]|[аеиоуыяюьй]{1,2}|[аоея][мхв]и?)$|^[وفبك]?ال(?=\w{2})|^لل(?=\w{2})"
)
_ARABIC_VOWELS = regex.compile(r"[\u064b-\u0652\u0640]")


def evaluate(question: Any, answer: Any, context: list[str] | None = None) -> dict[str, Any]:
    asked, said = _terms(question), _terms(answer)
    if len(asked) <= 8 and _ABOUT_A_TEXT.search(_text(question)):
        # "Summarize the report" names no subject: the report does.
        asked = _terms(context)
    if not asked:
        return {"score": None, "comment": "The question has no words that name a subject."}
    shared = [word for key, word in asked.items() if key in said]
    if not shared and len(said) <= 3:
        # "Paris" answers "What is the capital of France?" without one word of it.
        return {"score": None, "comment": "The answer is too short to be judged by its words."}
    left_out = [word for key, word in asked.items() if key not in said]
    comment = f"The answer takes up {len(shared)} of the {len(asked)} terms asked about."
    if left_out:
        comment += f" Left out: {', '.join(left_out[:12])}."
    return {"score": len(shared) / min(len(asked), len(said)), "comment": comment}


def _terms(value: Any) -> dict[str, str]:
    """Content words by stem. In scripts without spaces, pairs of characters stand in for words."""
    text = _ARABIC_VOWELS.sub("", unicodedata.normalize("NFKC", _text(value)))
    terms = {}
    for unspaced, word in _TOKEN.findall(text.casefold()):
        if unspaced:
            letters = regex.findall(r"\X", unspaced)
            terms.update({pair: pair for pair in list(map(str.__add__, letters, letters[1:])) or letters})
        elif _is_content(word):
            terms[_stem(word)] = word
    return terms


def _is_content(word: str) -> bool:
    is_long = len(word) > 2 or word.isdecimal() or "가" <= word[0] <= "힣"
    return is_long and word not in _FUNCTION_WORDS and word not in _REQUEST_WORDS


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    """The start of a word, which in most languages survives inflection."""
    word = _AFFIX.sub("", word.casefold())
    return word[: 2 if "가" <= word[0] <= "힣" else 6]


def _text(value: Any) -> str:
    """The values in any JSON, one to a line."""
    if isinstance(value, dict | list):
        return "\n".join(map(_text, value.values() if isinstance(value, dict) else value))
    return "" if value is None or isinstance(value, bool) else str(value)
