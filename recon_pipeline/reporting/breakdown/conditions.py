"""What can be said of a run before its truth is known, as conditions that a weak spot is made of."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from enum import IntEnum, auto
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from recon_pipeline.contracts.masking import Masker
from recon_pipeline.contracts.snapshot import Mask, Terms
from recon_pipeline.core.keys import key_text
from recon_pipeline.core.records import Json, hash_json
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.formats.traces.messages import find_messages
from recon_pipeline.stats.weak_spots import MIN_GROUPS

MAX_CHARACTERS = 20_000
"""Of an input, in which words are looked for."""
MAX_VALUE = 80
MAX_WORDS = 20_000
_DOCUMENT = 200
_FEW_VALUES = 12
"""A number with more is cut at its quantiles."""
_QUANTILES = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_LETTERS = re.compile(rf"[^\W\d_{_UNSPACED}]{{3,30}}")
_UNSPACED_TEXT = re.compile(f"[{_UNSPACED}]{{2,}}")
_SEPARATORS = re.compile(r"""[\s,;()\[\]{}<>"|=]+|:(?!//)""")
_NO_WORD = re.compile(r"[\d@]|://")
_NAME_BREAK = re.compile(r"\W+|(?<=[a-z])(?=[A-Z])")
_PERSON = "user|customer|client|patient|employee|contact|person|author|first|last|full|given|family|sur|nick"
_ID_FIELD = re.compile(rf"_(ids?|uuid|guid|({_PERSON})_?name)$")
_ID_LABEL = re.compile(r"_(user|login|session|thread|ip|(ip|remote)_addr(ess)?|phone|api_key|token)$")
"""Ids only in metadata. In an input, `user` or `thread` is sooner what was said."""
_ID_VALUE = re.compile(
    r"""[0-9a-f]{8}-[0-9a-f]{4}- | [0-9a-f]{16} | \d{7} | \S@\S+\. | ^[a-z]+[-_\#]?\d{5,}$
    | (?<![a-z\d]) (?=[a-z\d]{14}) [a-z\d]* [a-z]\d+[a-z]  # random letters and digits""",
    re.IGNORECASE | re.VERBOSE,
)
_DATE = re.compile(r"(?<=[-_@])20\d\d[01]\d[0-3]\d(?!\d)")
"""As in a model's name."""
_FUNCTION_WORDS = frozenset(
    _LETTERS.findall(
        """the and for are was were been has have had with from this that these those not but you your our its their
        they there which who can will would could should into than then also all any please"""
    )
)


class Kind(IntEnum):
    """Of conditions that hold for the same runs, the earlier kind says most about the cause."""

    RELEASE = auto()
    VALUE = auto()
    TAG = auto()
    TOOL = auto()
    NO_TOOL = auto()
    WORD = auto()
    AT_LEAST = auto()
    UNDER = auto()
    CHECK = auto()


class Condition(NamedTuple):
    kind: Kind
    subject: str
    value: str = ""

    @property
    def is_symptom(self) -> bool:
        return self.kind is Kind.CHECK or self.subject == _INPUT

    def __str__(self) -> str:
        subject, value = self.subject, self.value
        unit = " characters" * (subject == _INPUT)
        text = {
            Kind.RELEASE: f"the release is {subject}",
            Kind.VALUE: f"{subject} is {value}",
            Kind.TAG: f"it is tagged {subject}",
            Kind.TOOL: f"it calls {subject}",
            Kind.NO_TOOL: f"it does not call {subject}",
            Kind.WORD: f'the input has "{subject}"',
            Kind.AT_LEAST: f"{subject} is at least {value}{unit}",
            Kind.UNDER: f"{subject} is under {value}{unit}",
            Kind.CHECK: f"the check {subject} fails",
        }[self.kind]
        # A line break or a change of direction would rearrange the figures that follow.
        return "".join(one if one.isprintable() else repr(one)[1:-1] for one in text)


_INPUT = "the input"


class Conditions:
    """Collects the conditions of runs, each of which becomes a row."""

    def __init__(self, terms: Terms, mask: Mask | None) -> None:
        self.documents: list[str | None] = []
        """For each row, the hash of the long text that its input has."""
        self._mask, self._rows = mask, 0
        self._rows_of: dict[Condition, list[int]] = defaultdict(list)
        self._words: dict[str, list[int]] = defaultdict(list)
        self._numbers: dict[str, dict[int, float]] = defaultdict(dict)
        self._shows_tools: list[int] = []
        self._masked: set[str] = set()
        # A part of a longer key, such as a vendor beside an invoice number, is no id by itself.
        keys = [outcome.key[0] for outcome in terms.outcomes if len(outcome.key) == 1]
        groups = [*terms.map.get("case", ()), *(terms.conversation.by if terms.conversation else ())]
        self._left_out = {path.replace('"', "") for path in (*keys, *groups, *terms.map.get("release", ()))}

    def add(self, run: Evidence, release: str | None, failed_checks: Iterable[str]) -> None:
        row, self._rows = self._rows, self._rows + 1
        found = {Condition(Kind.CHECK, check) for check in failed_checks}
        found |= {Condition(Kind.TOOL, str(call["name"])) for call in run.tool_calls or ()}
        found |= {Condition(Kind.TAG, tag) for root in run.roots for _, tag in _texts(root.get("tags"))}
        found |= {Condition(Kind.RELEASE, release)} if release else set()
        for path, value in (("name", run.roots[0].get("name")), *_leaves(run.metadata, "metadata")):
            if path not in self._left_out and (text := key_text(value)) and not _is_id(path, value):
                found.add(Condition(Kind.VALUE, path, text))
                if isinstance(value, int | float) and abs(value) < 1e6:
                    self._numbers[path][row] = value
        for condition in found:
            self._rows_of[condition].append(row)
        if run.tool_calls is not None:
            self._shows_tools.append(row)

        texts = _input_texts(run)
        longest, text = max(texts, key=len, default=""), "\n".join(texts)
        self.documents.append(hash_json(longest) if len(longest) >= _DOCUMENT else None)
        self._numbers[_INPUT][row], text = len(text), text[:MAX_CHARACTERS]
        if self._mask:
            self.hide(run.recorded)
            text = Masker(self._mask, []).in_text(text)
        for word in _words(text):
            self._words[word].append(row)

    def hide(self, content: Json) -> None:
        """The values of its masked fields, wherever else they stand."""
        if self._mask:
            self._masked.update(value for _, value in Masker(self._mask, []).field_values(content))

    def quotes_hidden(self, name: str) -> bool:
        folded = name.casefold()
        if not (self._mask and (values := [value for value in self._masked if value.casefold() in folded])):
            return False
        return Masker(self._mask, {self._mask.fields[0]: values}).in_text(name) != name

    def matrix(self) -> tuple[list[Condition], Any]:
        """The conditions that enough runs meet and that may be shown, and a sparse matrix of which runs do."""
        from scipy import sparse

        hidden = {word for value in self._masked for word in _words(value)}
        common = Counter({word: len(rows) for word, rows in self._words.items() if word not in hidden})
        rows_of = {Condition(Kind.WORD, word): self._words[word] for word, _ in common.most_common(MAX_WORDS)}
        for condition, rows in (*self._rows_of.items(), *self._cuts()):
            if len(rows) >= 2 * MIN_GROUPS and self._may_show(condition, hidden):
                rows_of[condition] = rows
                if condition.kind is Kind.TOOL:
                    rows_of[Condition(Kind.NO_TOOL, condition.subject)] = sorted({*self._shows_tools} - {*rows})
        columns = sorted(one for one, rows in rows_of.items() if 2 * MIN_GROUPS <= len(rows) < self._rows)
        places = np.array([row for one in columns for row in rows_of[one]], int)
        starts = np.cumsum([0, *(len(rows_of[one]) for one in columns)])
        return columns, sparse.csc_array((np.ones(len(places)), places, starts), (self._rows, len(columns))).tocsr()

    def _cuts(self) -> Iterator[tuple[Condition, list[int]]]:
        for path, by_row in self._numbers.items():
            rows, values = np.array(list(by_row)), np.array(list(by_row.values()), float)
            if len(np.unique(values)) > (1 if path == _INPUT else _FEW_VALUES):
                for cut in {float(f"{value:.2g}") for value in np.quantile(values, _QUANTILES)}:
                    yield Condition(Kind.AT_LEAST, path, f"{cut:,.10g}"), rows[values >= cut].tolist()
                    yield Condition(Kind.UNDER, path, f"{cut:,.10g}"), rows[values < cut].tolist()

    def _may_show(self, condition: Condition, hidden: Collection[str]) -> bool:
        kind, subject, value = condition
        if kind in (Kind.RELEASE, Kind.CHECK) or subject == _INPUT:
            return True
        text = value if kind is Kind.VALUE else subject
        steps = subject.split(".")
        if any(len(one) > MAX_VALUE or _ID_VALUE.search(_DATE.sub("", one)) for one in (text, subject, *steps)):
            return False
        if not self._mask:
            return True
        masker = Masker(self._mask, [])
        is_in_field = any(masker.apply("any", step) != "any" for step in steps)
        is_changed = masker.apply(text, steps[-1]) != text or masker.in_text(subject) != subject
        is_hidden = text in self._masked or any(word in hidden for word in _words(text)) or self.quotes_hidden(subject)
        return not (is_in_field or is_changed or is_hidden)


@lru_cache(4_096)
def _snake_case(path: str) -> str:
    return _NAME_BREAK.sub("_", path).lower()


def _is_id(path: str, value: Json) -> bool:
    name = _snake_case(path)
    return not isinstance(value, bool) and bool(_ID_FIELD.search(name) or _ID_LABEL.search(name))


def _leaves(value: Json, path: str, depth: int = 4) -> Iterator[tuple[str, Json]]:
    if not isinstance(value, dict | list):
        yield path, value
    elif depth and isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(item, f"{path}.{name}", depth - 1)
    elif depth:
        for item in value:
            yield from _leaves(item, path, depth - 1)


def _texts(value: Json) -> Iterator[tuple[str, str]]:
    return ((path, text) for path, text in _leaves(value, "", depth=8) if isinstance(text, str))


def _input_texts(run: Evidence) -> list[str]:
    """What the user gave, without the system prompt or the application's own earlier answers."""
    if isinstance(run, Conversation):
        given = [turn.question for turn in run.parts if not turn.is_closing]
    else:
        inputs = run.example_inputs
        messages = find_messages(inputs)
        given = [one.text for one in messages if one.is_question] if messages else [inputs]
    return [
        text for path, text in _texts(given) if not (_ID_FIELD.search(_snake_case(path)) or text.startswith("data:"))
    ]


def _words(text: str) -> set[str]:
    """Not the parts of ids, numbers and addresses. Where a script has no spaces, each two characters are a word."""
    pieces = set(_SEPARATORS.split(text.casefold()))
    words = set(_LETTERS.findall(" ".join(piece for piece in pieces if not _NO_WORD.search(piece))))
    pairs = (first + second for run in _UNSPACED_TEXT.findall(text) for first, second in pairwise(run))
    return words.union(pairs) - _FUNCTION_WORDS
