"""Every extracted value appears in the source document. Needs no model."""

import json
import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

import msgspec
import regex

SEMANTIC = True
MIN = 1.0

_PLAIN_NUMBER = regex.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_DIGITS = regex.compile(r"\.?[0-9]+(?:[.,'’·٫٬][0-9]+)*")
_SPACED_DIGITS = regex.compile(r"(?<![0-9.,])[0-9]{1,3}(?: [0-9]{3}){1,5}(?:[.,][0-9]+)?(?![0-9])")
_POINT_STYLE = regex.compile(r"(?:[0-9]+|[1-9][0-9]{0,2}(?:,[0-9]{2,3}){0,9},[0-9]{3})(?:\.[0-9]+)?")
_MARKS = str.maketrans("·٫٬", "..,", "'’ ")
_SWAP_MARKS = str.maketrans(".,", ",.")
_ISO_DAY = regex.compile(r"([0-9]{4})-(0[1-9]|1[0-2])-([0-9]{2})")
_SPACED_LETTER = r"[\p{Latin}\p{Cyrillic}\p{Greek}]"
_NUMBER_WORDS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen seventeen eighteen nineteen twenty"""
# How each month begins in English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTHS = """jan|ene|gen feb|f[eé]v m[aä]r|maa a[pbv]r ma[yi]|mag|mei jun|juin|giu jul|juil|lug a[ug][go]|aoû
se[pt] o[cktu]t nov d[eéi][cz]"""
_NO_VALUE: dict[str, Any] = {"score": None, "comment": "The answer has no value to look up."}
_CURRENCY_SIGNS = {"eur": "€", "usd": "$", "gbp": "£", "jpy": "¥", "inr": "₹"}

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

_DECODER = msgspec.json.Decoder()
_NO_JSON = object()
_FENCED_VALUE = re.compile(r"```(?:(?i:json)|\w*+(?=\n))?([^`]*+)```")
_OPENING = re.compile(r"""\{(?=\s*+(?:["'}/]|\w++\s*:|\Z))|\[(?=[\s\d.,eE+-]*+(?:[][{"']|true|false|null|\Z))""")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[][{}]', re.DOTALL)
_KEY = re.compile(r'"([^"\n]{1,100})"\s*:')
_LIKE_A_MARK = re.compile(r"\[\[?\d{1,3}(?:, ?\d{1,3})*\]\]?|\[\s*\]|\{\s*\}")
_LEAD_IN = re.compile(r"(?i)(?:\n|(?<!source)(?<!sources)(?<!references)(?<!citations)(?:[:=]|\bis|\bare))[ *`]*\Z")
_LINE_END = re.compile(r"[ *`]*(?:\.\s|\.?\r?\n|\.?\Z)")


def evaluate(
    answer: Any,
    context: list[str] | None = None,
    inputs: Any = None,
    turns: list[dict[str, Any]] | None = None,
    messages: list[dict[str, Any]] | None = None,
    *,
    source: Literal["context", "inputs"] = "context",
    ignore: list[str] | None = None,
) -> dict[str, Any]:
    texts = [str(text) for _, text in _values(context if source == "context" else inputs, "", [])]
    if not turns:
        return _result(answer, texts, source, ignore)
    if source == "inputs":
        # They may hold the history, with the assistant's own words and what the user said only later.
        spoken = {one["content"] for one in messages or () if one["role"] in ("user", "assistant")}
        texts = [text for text in texts if text not in spoken]
    extracted = [number for number, turn in enumerate(turns, 1) if _answered(turn) and _has_json(turn["answer"])]
    wanted = extracted or [number for number, turn in enumerate(turns, 1) if _answered(turn)][-1:]
    results = []
    for number, turn in enumerate(turns, 1):
        said = [*(one["content"] for one in turn["before"] if one["role"] == "user"), turn["question"]]
        texts += [str(text) for _, text in _values(said, "", [])]
        if number in wanted:
            result = _result(turn["answer"], texts, f"{source} or the user's messages", ignore)
            if result is not _NO_VALUE:
                results.append(_at(number, turns, result))
    # A failure stands, and an unclear answer keeps the others from passing for it.
    return min(results, key=lambda one: (one["score"] == 1, one["score"] is None, one["score"] or 0), default=_NO_VALUE)


def _has_json(answer: Any) -> bool:
    values = _json_candidates(answer) if isinstance(answer, str) else [answer]
    return any(isinstance(value, dict | list) and not _LIKE_A_MARK.fullmatch(json.dumps(value)) for value in values)


def _result(answer: Any, texts: list[str], source: str, ignore: list[str] | None) -> dict[str, Any]:
    if isinstance(answer, str):
        candidates = _json_candidates(answer)
        structured = [value for value in candidates if isinstance(value, dict | list)]
        if len(candidates) == 1:
            answer = candidates[0] if structured or ("```" in answer and candidates != [_NO_JSON]) else answer
        elif not all(_LIKE_A_MARK.fullmatch(json.dumps(value)) for value in structured):
            return {"score": None, "comment": "It is unclear which part of the text is its JSON."}
    found = _values(_without_source_numbers(answer), "", ignore or [])
    values = [(path, value) for path, value in found if str(_unmarked(value)).strip()]
    if not values:
        return _NO_VALUE
    document = Document("\n".join(texts))
    missing = [
        f"{path or 'answer'} = {str(value)[:80]}"
        for path, value in values
        if not document.has(value) and not document.has(_unmarked(value))
    ]
    if not missing:
        return {"score": 1.0, "comment": f"Every value is in the {source} ({len(values)} looked up)."}
    comment = f"{len(missing)} of {len(values)} values are not in the {source}: {'; '.join(missing[:10])}"
    return {"score": 1 - len(missing) / len(values), "comment": comment}


def further_needs(source: str, **_: Any) -> list[str]:
    return [source]


class Document:
    def __init__(self, text: str) -> None:
        self.text = _fold(text)

    def has(self, value: str | float) -> bool:
        text = _fold(str(value))
        if not isinstance(value, str) or _PLAIN_NUMBER.fullmatch(text):
            # Documents mark a negative in too many ways (brackets, "credit", "fell by") to hold them to it.
            return Decimal(text).copy_abs() in self.numbers
        if text in _CURRENCY_SIGNS and _CURRENCY_SIGNS[text] in self.text:
            return True
        day = _ISO_DAY.fullmatch(text)
        return self._has_day(*map(int, day.groups())) if day else self._has_text(text)

    @cached_property
    def numbers(self) -> set[Decimal]:
        spellings = {*_DIGITS.findall(self.text), *_SPACED_DIGITS.findall(self.text)}
        words = set(regex.findall(r"[a-z]+", self.text))
        spelt_out = {Decimal(number) for number, word in enumerate(_NUMBER_WORDS.split()) if word in words}
        return spelt_out | {number for spelling in spellings for number in _readings(spelling)}

    def _has_text(self, text: str) -> bool:
        # "Ann" is not in "Annual", nor "INV-1" in "INV-12". Other scripts join words, so they get no edges.
        pattern = " ?".join(map(regex.escape, text.split()))
        for kind in (_SPACED_LETTER, "[0-9]"):
            if regex.match(kind, text[0]):
                pattern = f"(?<!{kind}){pattern}"
            if regex.match(kind, text[-1]):
                pattern = f"{pattern}(?!{kind})"
        return bool(regex.search(pattern, self.text))

    def _has_day(self, year: int, month: int, day: int) -> bool:
        y = f"(?:{year // 100})?{year % 100:02}"
        m = rf"(?:0?{month}|(?<!\p{{L}})(?:{_MONTHS.split()[month - 1]})\p{{L}}{{0,8}})"
        d = f"0?{day}(?:st|nd|rd|th|er)?"
        gap = "(?:[-/., 年月년월]{1,3}(?:(?:of|de) )?)"
        orders = "|".join(gap.join(order) for order in ((y, m, d), (d, m, y), (m, d, y)))
        return bool(regex.search(f"(?<![0-9])(?:{orders}|{year}{month:02}{day:02})(?![0-9])", self.text))


def _readings(spelling: str) -> list[Decimal]:
    """What digits and marks can mean: a number with a decimal point or comma, or else a list of numbers."""
    marked = spelling.translate(_MARKS)
    if marked.startswith("."):
        return _readings("0" + marked) + _readings(marked[1:])
    styles = [text for text in (marked, marked.translate(_SWAP_MARKS)) if _POINT_STYLE.fullmatch(text)]
    pieces = [text.replace(",", "") for text in styles] or marked.split(",")
    return [Decimal(piece) for piece in pieces if piece.count(".") <= 1]


def _fold(text: str) -> str:
    text = _BEFORE_SUPERSCRIPT.sub(" ", text)
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())
    return regex.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), text)


def _unmarked(value: str | float) -> str | float:
    return _CITATION_MARK.sub(" ", value) if isinstance(value, str) else value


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


def _json_candidates(text: str) -> list[Any]:
    """The different values that a text may be giving as its JSON. `_NO_JSON` stands for giving none that is valid.

    The same in `fields`, `json_schema` and `values_in_source`.
    """
    if (whole := _parse(text)) is not _NO_JSON:
        return [whole]
    fenced, loose, set_off, marks = (list[str]() for _ in range(4))
    for start, end in _bracketed(text):
        stretch, before = text[start:end], ("\n" if start <= 40 else "") + text[max(start - 40, 0) : start]
        if re.search(r"```\w*\s*\Z", before) and (before.rstrip()[-1] != "`" or text.count("```", 0, start) % 2):
            fenced.append(stretch)
        elif _LIKE_A_MARK.fullmatch(stretch):
            is_set_off = _LEAD_IN.search(before) and _LINE_END.match(text, end)
            if not stretch[1:-1].strip():
                ends_text = re.search(r"[.!]\s+\Z", before) and not text[end:].strip()
                (loose if is_set_off or ends_text else marks).append(stretch)
            else:
                (set_off if is_set_off else marks).append(stretch)
        elif _KEY.search(stretch) or (_parse(stretch) is not _NO_JSON and not re.search(r"\w\Z", before, re.ASCII)):
            loose.append(stretch)
    if fenced:
        # A fence marks the answer, unless the prose gives one of its fields again, or another list.
        keys = set(_KEY.findall("".join(fenced)))
        stretches = fenced + [s for s in loose if keys.intersection(_KEY.findall(s)) or s[0] == fenced[0][0] == "["]
    else:
        stretches = [block for block in _FENCED_VALUE.findall(text) if _parse(block) is not _NO_JSON] + loose
        if not any('"' in stretch for stretch in stretches):
            stretches += set_off
    # In mid-sentence, [1] may be a list, or a citation in a text that has no JSON.
    values = map(_parse, stretches or [*marks, ""])
    return list({json.dumps(value, sort_keys=True, default=repr): value for value in values}.values())


def _bracketed(text: str) -> Iterator[tuple[int, int]]:
    """The outermost stretches that open as JSON does. A piece of one that is broken or cut off is not an answer."""
    end = 0
    while opening := _OPENING.search(text, end):
        depth, end = 0, len(text)
        for token in _STRING_OR_BRACKET.finditer(text, opening.start()):
            depth += (token[0] in "[{") - (token[0] in "]}")
            if not depth:
                end = token.end()
                break
        yield opening.start(), end


def _parse(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return _NO_JSON


def _values(value: Any, field: str, ignore: list[str]) -> Iterator[tuple[str, str | float]]:
    if field in ignore:
        return
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _values(item, f"{field}.{name}" if field else name, ignore)
    elif isinstance(value, list):
        for item in value:
            yield from _values(item, field, ignore)
    elif value is not None and not isinstance(value, bool) and str(value).strip():
        yield field, value


def _answered(turn: dict[str, Any]) -> bool:
    return not turn["is_closing"] and turn["answer"] is not None and str(turn["answer"]).strip() not in ("", "{}")


def _at(number: int, turns: list[dict[str, Any]], result: dict[str, Any]) -> dict[str, Any]:
    return result | {"comment": f"Turn {number}: {result['comment']}"} if len(turns) > 1 else result
