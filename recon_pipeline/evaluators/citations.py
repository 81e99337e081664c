"""The answer cites its sources, and every citation points at a retrieved document."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

SEMANTIC = False

_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_URL = re.compile(r"https?://(?:[^\s<>\"()\[\]。、，【】]|\([^\s()]{0,100}\))+")
_LINK = re.compile(r"\[[^\[\]\n]{0,200}\]\(([^\s()]{1,300})\)")
_LABEL = r"(?:source|doc|document|passage|ref|reference|cite|citation|chunk)s?"
_BRACKETED = re.compile(
    rf"[\[【]\^?([^\[\]【】\n]{{1,200}})[\]】]|\(({_LABEL}(?::| ?#?\d)[^()\n]{{0,200}})\)", re.IGNORECASE
)
_LABELLED = re.compile(rf"{_LABEL}(?:: ?|[ _-]?#?(?=\d)| )(.+)", re.IGNORECASE)
_NUMBERED = re.compile(r"\b(?:source|document|passage)s? #?(\d{1,3})\b", re.IGNORECASE)
# OpenAI's marks count the provider's own results, in an order that the trace does not keep.
_PROVIDER_MARK = re.compile(r"[\[【]\d+(?::\d+)?†([^\[\]【】\n]{0,200})[\]】]|turn\d{1,4}[a-z]{3,12}\d{1,4}")
_FILE_NAME = re.compile(r".+\.[a-z]{2,4}")
# Not after a digit or a short word, where it is a power, as in 10³ and km².
_SUPERSCRIPT = re.compile(r"(?:(?<=[^\W\d]{4})|(?<=[.,;!?。”\"]))(?:<sup>(\d{1,3}(?:, ?\d{1,3})*)</sup>|([⁰¹²³⁴-⁹]+))")
_RANGE = re.compile(r"(\d{1,3}) ?[-–] ?(\d{1,3})")
_PAGE = re.compile(r"(?:pp?\.|pages?|section|§) ?[\d.–-]+")
_LIKE_AN_ID = re.compile(r"(?!(?:19|20)\d\d$)(?=.*(?:\d|\.[a-z]))[\w./#:-]+")
_NAMING_KEY = re.compile(r"(?:^|_)id$|[a-z]Id$|(?i:source|url|uri|link|title|name|path|file)")
_CITATION_FIELDS = ("citations", "sources", "references")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_LONG_WORD = re.compile(r"\w{5,}|\d+")


def evaluate(
    answer: Any,
    documents: list[dict[str, Any]],
    turns: list[dict[str, Any]] | None = None,
    *,
    pattern: str | None = None,
    required: bool = True,
) -> dict[str, Any]:
    if turns and len(turns) > 1:
        result = _of_conversation(turns, documents, pattern, required)
    else:
        result = _of_answer(answer, _names(documents), len(documents), pattern)
    return result or {"score": float(not required), "comment": "The answer cites nothing."}


def _of_conversation(
    turns: list[dict[str, Any]], documents: list[dict[str, Any]], pattern: str | None, required: bool
) -> dict[str, Any] | None:
    """The worst answer's result. A number counts through what was retrieved last; a name may be of any turn so far."""
    by_text = {document["text"]: document for document in documents}
    results, names, count = [], set[str](), 0
    for number, turn in enumerate(turns, 1):
        if turn["context"]:
            names |= _names([by_text[text] for text in turn["context"]], with_positions=False)
            count = len(turn["context"])
        result = _of_answer(turn["answer"], names | set(map(str, range(1, count + 1))), count, pattern)
        if not result and required and not turn["is_closing"] and _draws_on(turn["answer"], turn["context"]):
            result = {"score": 0.0, "comment": "The answer draws on a document and cites nothing."}
        if result:
            results.append(result | {"comment": f"Turn {number}: {result['comment']}"})
    return min(results, key=lambda result: 0.5 if result["score"] is None else result["score"], default=None)


def _draws_on(answer: Any, context: list[str]) -> bool:
    """Whether one document has at least half of the long words and numbers that the answer states."""
    statements = [
        one for one in _SENTENCE_END.split(_text(answer).casefold()) if not one.rstrip().endswith(("?", "？"))
    ]
    words = set(_LONG_WORD.findall(" ".join(statements)))
    return any(
        len(words.intersection(_LONG_WORD.findall(text.casefold()))) >= max(2, len(words) / 2) for text in context
    )


def _of_answer(answer: Any, names: set[str], count: int, pattern: str | None) -> dict[str, Any] | None:
    """None if it cites nothing."""
    text = _text(answer) if pattern else _SUPERSCRIPT.sub(lambda mark: f"[{mark[1] or mark[2]}]", _text(answer))
    text = unicodedata.normalize("NFKC", text)
    labels = [] if pattern else list(map(_key, _PROVIDER_MARK.findall(_CODE.sub(" ", text))))
    files = [label for label in labels if _FILE_NAME.fullmatch(label) or label in names]
    found = re.findall(pattern, text) if pattern else [*_listed(answer), *files, *_in_text(text, names)]
    cited = list(dict.fromkeys(map(_key, found)))
    if not cited and not labels:
        return None
    unknown = [citation for citation in cited if citation not in names]
    if unknown:
        listed = ", ".join(citation[:100] for citation in unknown[:10])
        return {"score": 0.0, "comment": f"Cited, but not among the {count} retrieved: {listed}"}
    if len(files) < len(labels):
        return {"score": None, "comment": "The answer has citation marks that do not say which document they mean."}
    return {
        "score": 1.0,
        "comment": f"Every citation points at a retrieved document: {', '.join(cited[:10])}",
    }


def validate_settings(pattern: str | None, **_: Any) -> None:
    try:
        groups = re.compile(pattern or "").groups
    except re.error as error:
        raise ValueError(f"`pattern` is not a regular expression: {error}") from None
    if groups > 1:
        raise ValueError("`pattern` may have one group, for the document's number or name; write others as (?:…)")


def _names(documents: list[dict[str, Any]], with_positions: bool = True) -> set[str]:
    """All that a citation may call a document: position, id, file, title, or an address in it."""
    names: list[Any] = [*range(1, len(documents) + 1)] if with_positions else []
    for document in documents:
        labels = _labels(document) + _labels(document.get("metadata") or {})
        names += [*labels, *(str(label).rstrip("/").rpartition("/")[2] for label in labels)]
        names += _URL.findall(document.get("text") or "")
    return set(map(_key, names))


def _labels(record: dict[str, Any]) -> list[str | int]:
    return [value for key, value in record.items() if isinstance(value, str | int) and _NAMING_KEY.search(key)]


def _listed(answer: Any) -> Iterator[str | int]:
    """The entries of a structured answer's own list of sources."""
    for field in _CITATION_FIELDS if isinstance(answer, dict) else ():
        entries = answer.get(field) or []
        for entry in entries if isinstance(entries, list) else [entries]:
            yield from _labels(entry)[:1] if isinstance(entry, dict) else [str(entry).strip("[]")]


def _in_text(text: str, names: set[str]) -> Iterator[str]:
    text = _PROVIDER_MARK.sub(" ", _CODE.sub(" ", text))
    yield from _LINK.findall(text)
    text = _LINK.sub(" ", text)
    yield from _URL.findall(text)
    text = _URL.sub(" ", text)
    for square, round_ in _BRACKETED.findall(text):
        whole = _key(square or round_)
        for part in [whole] if _unlabelled(whole) in names else re.split(r"[,;、]| and ", whole):
            yield from _in_brackets(part.strip(), names)
    yield from _NUMBERED.findall(_BRACKETED.sub(" ", text))


def _in_brackets(part: str, names: set[str]) -> list[str]:
    """The citations in one bracketed item. Asides such as [sic] hold none."""
    if part in names:
        return [part]
    name = _unlabelled(part)
    if name not in names and (span := _RANGE.fullmatch(name)):
        return list(span.groups())
    is_citation = name in names or name != part or _LIKE_AN_ID.fullmatch(name)
    return [name] if is_citation and not _PAGE.fullmatch(name) else []


def _unlabelled(part: str) -> str:
    labelled = _LABELLED.fullmatch(part)
    return labelled[1] if labelled else part


def _key(name: Any) -> str:
    key = unicodedata.normalize("NFKC", str(name)).casefold().strip()
    return (key.partition("#")[0] if "://" in key else key).rstrip("/.,;:!?*'")


def _text(value: Any) -> str:
    """The values in any JSON, one to a line."""
    if isinstance(value, dict | list):
        return "\n".join(map(_text, value.values() if isinstance(value, dict) else value))
    return "" if value is None or isinstance(value, bool) else str(value)
