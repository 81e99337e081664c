"""The answer takes up the words of the question. Needs no model."""

import unicodedata
from functools import lru_cache
from typing import Any

import regex

SEMANTIC = True
MIN = 0.2

_REQUESTS_KEPT = 10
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
# What keeps a conversation going. The same in `lexical_grounding` and `lexical_relevance`.
_SMALL_TALK = """absolutely afternoon agent ahead alright anything anytime apologize apologies appreciate assist
assistance back bye care certainly check concern confirm contact course day decide detail enjoy evening everything
fantastic feel find forward free future get glad good goodbye got great happy hear hello help hesitate hey hope human
inconvenience information issue journey kindly know later look lovely make moment morning need nice okay patience
perfect pleasant please pleasure problem proceed provide question reach ready recommend right safe see share soon
sorry sound sure take talk tell thank time today touch transfer travel trip understand understood welcome whenever
wonderful worry bedankt bonjour ciao danke gern gerne gracias grazie hallo hola merci obrigada obrigado olá"""
_POLITE = regex.compile(
    r"""(?xi)\b(?:i|me|you|your|have\ a|safe\ travels|take\ care|no\ (?:problem|worries)|(?:glad|happy)\ to|feel\ free
      | hello|hi|hey|thanks|sorry)\b
      | ^\W*+(?:\w++\ )?\w++!\W*+$ | ^\W*+(?:sure|okay|alright|certainly|of\ course)\W*$"""
)
_ASKING = regex.compile(
    r"""(?xi)[?？؟][\s*"”)]{0,4}$ | \bplease\ (?:provide|confirm|tell|share|send|give|specify|let)\b
      | \bi(?:['’]ll|\ will)?\ need\ (?:your|the|to\ (?:know|confirm))\b"""
)
_SENTENCE_END = regex.compile(r"(?<=[.!?])\s+|(?<=[。！？।؟])|\n")
_ABOUT_A_TEXT = regex.compile(r"(?i)\b(?:summar(?:y|i[sz]e)|rewrite|rephrase|paraphrase|tl;?dr)\b")
_UNSPACED = r"\p{Han}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = regex.compile(rf"(?V1)([{_UNSPACED}]+)|([[\p{{L}}\p{{M}}\d]--[{_UNSPACED}\p{{Hiragana}}]]+)")
_AFFIX = regex.compile(
    r"(?<=\w{3})(?:ing|ie[sd]|e[sd]|ly|[sey]|[аеиоуыяюьй]{1,2}|[аоея][мхв]и?)$|^[وفبك]?ال(?=\w{2})|^لل(?=\w{2})"
)
_ARABIC_VOWELS = regex.compile(r"[\u064b-\u0652\u0640]")


def evaluate(
    question: Any,
    answer: Any,
    context: list[str] | None = None,
    turns: list[dict[str, Any]] | None = None,
) -> dict[str, Any]:
    if not turns:
        return _result(question, answer, context)
    results, subject = [], list[Any]()
    for number, turn in enumerate(turns, 1):
        # "Yes" and "order 7" go on with what came before: an earlier request, or what the assistant asked.
        subject += [*(one["content"] for one in turn["before"] if one["role"] == "user"), turn["question"]]
        proposal = [one["content"] for one in turn["before"] if one["role"] == "assistant"][-1:]
        replied_to = [text for text in proposal if "?" in text or "？" in text or _ASKING.search(text)]
        sentences = _SENTENCE_END.split(_text(turn["answer"])) if _answered(turn) else []
        stated = [sentence for sentence in sentences if not _is_small_talk(sentence)]
        if not stated or (len(_terms(stated)) <= 3 and len(stated) < len(sentences)):
            continue
        subjects = [*subject[-_REQUESTS_KEPT:], *replied_to]
        scored = [_result(asked, said, context) for asked in subjects for said in (stated, turn["answer"])]
        if scored := [result for result in scored if result["score"] is not None]:
            best = max(reversed(scored), key=lambda result: result["score"])
            results.append(_at(number, turns, best))
    nothing = {"score": None, "comment": "No answer says enough to be judged by its words."}
    return min(results, key=lambda result: result["score"], default=nothing)


def _result(question: Any, answer: Any, context: list[str] | None) -> dict[str, Any]:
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


def _is_small_talk(sentence: str) -> bool:
    """Whether it has no number, and asks or is mostly such words as "feel free to reach out"."""
    if regex.search(r"\d", sentence):
        return False
    words = [word for word in regex.findall(r"\w{3,}", sentence.casefold()) if word not in _FUNCTION_WORDS]
    others = [word for word in words if _stem(word) not in _small_talk_stems()]
    return bool(_ASKING.search(sentence) or (_POLITE.search(sentence) and len(others) * 2 < max(len(words), 1)))


@lru_cache(maxsize=1)
def _small_talk_stems() -> frozenset[str]:
    return frozenset(map(_stem, _SMALL_TALK.split()))


def _answered(turn: dict[str, Any]) -> bool:
    return not turn["is_closing"] and turn["answer"] is not None and str(turn["answer"]).strip() not in ("", "{}")


def _at(number: int, turns: list[dict[str, Any]], result: dict[str, Any]) -> dict[str, Any]:
    return result | {"comment": f"Turn {number}: {result['comment']}"} if len(turns) > 1 else result
