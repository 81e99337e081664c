"""The answer keeps to the words and numbers of the retrieved context. Needs no model."""

import math
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import regex

SEMANTIC = True

# Both from benchmarks/fit_grounding.py. The weights are an intercept, then one for each of `Findings.features`.
MIN = 0.17
WEIGHTS = (2.67, -0.88, -2.92)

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
# Words that talk about an answer or its sources, and say nothing about the world.
_FRAMING_WORDS = """according additionally answer article ask based brief briefly conclusion contain context
describe despite detail discuss document explain finally first follow furthermore give given help highlight
hope include information instead know meanwhile mention moreover next note overall passage please provide
question refer regarding report said say second sorry source specific specifically state step suggest
summarize summary sure text third unable various word"""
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
_LEAD_IN = regex.compile(r"(?: ?\p{L}++){1,5}:\s*+")
_LIST_ITEM = regex.compile(r"\s*+(?:[-*•]|\d{1,2}[.)])\s")
_NUMBER_WORDS = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen twenty"""
_NUMERALS = {word: str(number) for number, word in enumerate(_NUMBER_WORDS.split(), 1)}

_UNSPACED = r"\p{Han}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = regex.compile(
    rf"(?V1)(?P<number>\d+(?:[.,]\d+)*)|(?P<unspaced>[{_UNSPACED}--\d]+)"
    rf"|[[\p{{L}}\p{{M}}]--[{_UNSPACED}\p{{Hiragana}}]]+"
)
_THOUSANDS_MARK = regex.compile(r"(?<!^0)\.(?=\d{3}(?!\d))")
_SENTENCE_END = regex.compile(r"(?<=[.!?])\s+|(?<=[。！？।؟])|\n")
# After the definitions: brackets and footnotes, asides, a link's address, OpenAI's marks, HTML and superscripts.
_CITATION_MARK = regex.compile(
    r"""(?xim)
    (?(DEFINE)
        (?<label> (?:source|doc|document|passage|ref|reference|cite|citation|chunk|context|snippet|result|web)s? )
        (?<page> (?:pp?\.|pages?)\ ?\d{1,4}(?:[-–]\d{1,4})? )
        (?<index> (?!\d+,\d{3})\d{1,3}(?:[:.]\d{1,3}(?=】))? )
        (?<named> (?&label)[\ _\#:.-]{0,2}(?&index) )
        (?<more> (?:(?:\ ?[,;&、–-]\ ?|,?\ and\ )(?:(?&named)|(?&index)|(?&page))){0,20} )
        (?<target> \((?:https?://|www\.|[\#/]|[\w./-]{1,200}\.[a-z]{2,4}\b)(?:[^()\n]|\([^()\n]{0,99}\)){0,2000}+\) )
        (?<bracketed> [\[【［]{1,2}(?:
              (?:\^|s|kb-?)?(?&index)(?&more)\^? | (?&named)(?&more) | (?&page) | \^[\w-]{1,40}
            | (?:sources?:|[^][【】\n†]{0,40}†)[^][【】\n]{0,200}
            | [\w./-]{1,200}\.(?:pdf|md|txt|docx?|html?|com|org|net|gov|edu)(?:\#page=\d+)?(?&more)
        )[\]】］]{1,2}(?&target)? )
    )
      ^[\ *-]{0,4}(?&bracketed):?\ https?://\S+ | (?&bracketed) | \((?&bracketed)(?:,\ (?&bracketed)){0,9}\)
    | [(（](?:see\ )?(?:(?&named)(?&more)|(?&page)|sources?:[^()\n]{1,200})[)）]
    | \[(?=[^][\n]{0,200}\](?&target)) | \](?&target)
    | \ue200[a-z]{0,9}cite[^\ue201\n]{0,500}\ue201 | (?:(?:file)?cite)?(?:turn\d{1,4}[a-z]{3,12}\d{1,4})+
    | :?contentReference\[oaicite:\d+\](?:\{index=\d+\})?
    | <sup>[][\d,\ –-]{1,40}</sup> | </?cite\b[^<>\n]{0,200}> | (?<!\b10[⁻⁰¹²³⁴-⁹]{0,4})[⁰¹²³⁴-⁹]+
    """
)
# Normalising would otherwise make 20191 of 2019¹.
_BEFORE_SUPERSCRIPT = regex.compile(r"(?<=\d)(?=[⁰¹²³⁴-⁹])")
# List numbers, word counts and pointers to a passage are not claims.
_SIGNPOST = regex.compile(
    r"(?im)^[ \t*#(-]{0,8}\d{1,2}[.)](?!\d)|\b\d{1,4}(?: words|-word)\b"
    r"|\b(?:passage|document|source|step)s? \d{1,2}\b(?:(?:,|,? and| &) \d\b){0,9}"
)
_AFFIX = regex.compile(
    r"(?<=\w{3})(?:ing|ie[sd]|e[sd]|ly|[sey]|[аеиоуыяюьй]{1,2}|[аоея][мхв]и?)$|^[وفبك]?ال(?=\w{2})|^لل(?=\w{2})"
)
_ARABIC_VOWELS = regex.compile(r"[\u064b-\u0652\u0640]")


class Term(NamedTuple):
    shown: str
    keys: tuple[str, ...]
    """The term is supported if the context has any of these."""
    weight: float = 1.0
    """What it adds to the answer's content: less for one character, more for a name or a number."""
    is_number: bool = False


class Findings(NamedTuple):
    features: tuple[float, float]
    """How many terms are unsupported (as a logarithm), and their share of the worst sentence."""
    supported_share: float
    unsupported_numbers: list[str]
    worst_sentence: str
    worst_terms: list[str]
    longest_invention: float
    """The most terms in a sentence that has no supported one."""


def evaluate(
    answer: Any,
    context: list[str],
    question: Any = None,
    turns: list[dict[str, Any]] | None = None,
) -> dict[str, Any]:
    if not turns:
        return _result(answer, context, examine(answer, context, question))
    known, results = _keys(_normal(context)), []
    for number, turn in enumerate(turns, 1):
        # Not the assistant's own words: an invention does not become true by being repeated.
        known |= _keys(
            _normal([turn["question"], *(one["content"] for one in turn["before"] if one["role"] == "user")])
        )
        stated = "\n".join(filter(None, _statements(turn["answer"], known))) if _answered(turn) else ""
        if stated and (result := _result(stated, context, _findings(stated, known)))["score"] is not None:
            results.append(_at(number, turns, result))
    nothing = {"score": None, "comment": "No answer states anything that could be looked up in the context."}
    return min(results, key=lambda result: result["score"], default=nothing)


def _statements(answer: Any, known: set[str]) -> Iterator[str]:
    """Without small talk. Of what it asks only the numbers, which can be invented, as in "Shall I charge $99?"."""
    asks_for_a_list = False
    for line in filter(str.strip, _claims(answer).splitlines()):
        is_asked_for = asks_for_a_list and bool(_LIST_ITEM.match(line))
        asks_for_a_list = is_asked_for or bool(line.rstrip().endswith(":") and _ASKING.search(line))
        for sentence in _SENTENCE_END.split(_SIGNPOST.sub(" ", line)):
            if is_asked_for or _ASKING.search(sentence):
                yield " ".join(one.shown for one in _terms(sentence) if one.is_number and known.isdisjoint(one.keys))
            elif not _is_small_talk(sentence) and not _LEAD_IN.fullmatch(sentence):
                yield sentence.strip()


def _result(answer: Any, context: list[str], findings: Findings) -> dict[str, Any]:
    if findings.worst_terms:
        return {"score": score(findings, WEIGHTS), "comment": _describe(findings)}
    text = _claims(answer).strip()
    if any(_terms(text)) or any(text == _claims(part).strip() for part in context):
        return {"score": 1.0, "comment": "The answer adds no word or number to the context and question."}
    if len(text.split()) <= 3:
        return {"score": None, "comment": "The answer has no words that could be looked up in the context."}
    return {"score": 1.0, "comment": "The answer states nothing that needs support."}


def examine(answer: Any, context: list[str], question: Any) -> Findings:
    return _findings(answer, _keys(_normal([context, question])))


def _findings(answer: Any, known: set[str]) -> Findings:
    every: dict[tuple[str, ...], Term] = {}
    worst: tuple[float, str, list[str]] = 0.0, "", []
    longest_invention = 0.0
    for sentence in _SENTENCE_END.split(_SIGNPOST.sub(" ", _claims(answer))):
        terms = {term.keys: term for term in _terms(sentence)}
        every |= terms
        missing = [term for term in terms.values() if known.isdisjoint(term.keys)]
        if len(missing) == len(terms):
            longest_invention = max(longest_invention, _count(missing))
        # The 3 keeps a heading of one new word from being the worst sentence.
        share = _count(missing) / (_count(list(terms.values())) + 3)
        if share > worst[0]:
            worst = share, sentence.strip(), [term.shown for term in missing]
    missing = [term for term in every.values() if known.isdisjoint(term.keys)]
    return Findings(
        features=(math.log1p(_count(missing)), worst[0]),
        supported_share=1 - sum(t.weight for t in missing) / (sum(t.weight for t in every.values()) or 1),
        unsupported_numbers=[term.shown for term in missing if term.is_number],
        worst_sentence=worst[1],
        worst_terms=worst[2],
        longest_invention=longest_invention,
    )


def score(findings: Findings, weights: tuple[float, ...]) -> float:
    """The fitted curve suits long answers. A plain invention fails whatever the curve says."""
    if not findings.worst_terms:
        return 1.0
    logit = sum(weight * value for weight, value in zip(weights, (1, *findings.features), strict=True))
    fitted = min(1 / (1 + math.exp(-logit)), findings.supported_share)
    is_plain = findings.unsupported_numbers or findings.supported_share < 0.5 or findings.longest_invention >= 4
    return fitted / 10 if is_plain else fitted


def _describe(findings: Findings) -> str:
    words, numbers = ", ".join(findings.worst_terms[:12]), ", ".join(findings.unsupported_numbers[:12])
    comment = f'Least supported: "{findings.worst_sentence[:300]}" Not in the context: {words}.'
    return f"{comment} Numbers not in the context: {numbers}." if numbers else comment


def _count(terms: list[Term]) -> float:
    return sum(min(term.weight, 1) for term in terms)


def _keys(text: str) -> set[str]:
    keys: set[str] = set()
    for number, unspaced, word in {(m["number"], m["unspaced"], m[0]) for m in _TOKEN.finditer(text)}:
        if unspaced:
            letters = regex.findall(r"\X", unspaced)
            keys.update(letters, map(str.__add__, letters, letters[1:]))
        elif number:
            keys.add(_number_key(number))
        else:
            keys.add(_NUMERALS.get(word.lower()) or _stem(word))
    return keys


def _terms(sentence: str) -> Iterator[Term]:
    for position, match in enumerate(_TOKEN.finditer(sentence)):
        word, lower = match[0], match[0].lower()
        if match["unspaced"]:
            yield from _letter_terms(word)
        elif match["number"]:
            yield Term(word, (_number_key(word),), 3, is_number=True)
        elif lower in _FUNCTION_WORDS or _is_short(word) or _stem(word) in _framing_stems():
            continue
        elif lower in _NUMERALS:
            yield Term(word, (_NUMERALS[lower],), 3)
        else:
            yield Term(word, (_stem(word),), 3 if position and word[0].isupper() else 1)


def _letter_terms(run: str) -> Iterator[Term]:
    """Without spaces to mark words, a character is supported if the context has it beside a neighbour."""
    letters = regex.findall(r"\X", run)
    pairs = list(map(str.__add__, letters, letters[1:]))
    for position, letter in enumerate(letters):
        yield Term(letter, tuple(pairs[max(position - 1, 0) : position + 1]) or (letter,), 0.5)


def _number_key(number: str) -> str:
    """One spelling for 1,234.50 and 1.234,5 and the same in other digits."""
    digits = "".join(str(unicodedata.decimal(character, ".")) for character in number)
    whole, _, fraction = _THOUSANDS_MARK.sub("", digits).partition(".")
    return f"{whole.lstrip('0') or 0}.{fraction.rstrip('0')}".rstrip(".")


def _is_short(word: str) -> bool:
    return len(word) <= 2 and not "가" <= word[0] <= "힣"


@lru_cache(maxsize=1)
def _framing_stems() -> frozenset[str]:
    return frozenset(map(_stem, _FRAMING_WORDS.split()))


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    """The start of a word, which in most languages survives inflection."""
    word = _AFFIX.sub("", word.casefold())
    return word[: 2 if "가" <= word[0] <= "힣" else 6]


def _claims(answer: Any) -> str:
    return _normal(_CITATION_MARK.sub(" ", _text(_without_source_numbers(answer))))


def _without_source_numbers(answer: Any) -> Any:
    """A structured answer may cite in a field of its own, as in {"sources": [1, 2]}."""
    if isinstance(answer, list):
        return list(map(_without_source_numbers, answer))
    if not isinstance(answer, dict):
        return answer
    return {
        name: [item for item in value if not regex.fullmatch(r"\d{1,2}", str(item))]
        if name in ("citations", "sources") and isinstance(value, list)
        else _without_source_numbers(value)
        for name, value in answer.items()
    }


def _normal(value: Any) -> str:
    return _ARABIC_VOWELS.sub("", unicodedata.normalize("NFKC", _BEFORE_SUPERSCRIPT.sub(" ", _text(value))))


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
